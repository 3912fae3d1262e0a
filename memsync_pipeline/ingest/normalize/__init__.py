"""From rows as a source spells them to validated frames of our fields."""
