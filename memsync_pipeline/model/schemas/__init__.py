"""The pandera schemas of the warehouse's views."""
