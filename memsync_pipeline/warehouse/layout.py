"""Where the warehouse's files are. Kept light: every command checks that the views still point at them."""

import json
import os
from pathlib import Path

FORMAT = 3
"""Raise this when a stored table or a view changes; the warehouse is then published again from the store."""

MARKER = "published"
STORE_LOST = "This store did not publish the warehouse, so the one that did was lost or replaced."


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Layout:
    """Each publish is an immutable folder, `<number>-<first visible millisecond>`, that appears by one rename."""

    def __init__(self, home: Path) -> None:
        self.database = home / "warehouse.duckdb"
        self.root = home / "warehouse"
        self.publishes = self.root / "publishes"
        self.staging = self.root / "staging"
        self.stamp = self.root / "views.json"

    def folders(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.publishes.glob("[0-9]*-[0-9]*"))

    def expected_stamp(self) -> dict[str, object]:
        return {"format": FORMAT, "root": str(self.root)}

    def stored_stamp(self) -> dict[str, object]:
        try:
            stamp = json.loads(self.stamp.read_bytes())
        except (FileNotFoundError, ValueError):
            return {}
        return stamp if isinstance(stamp, dict) else {}

    def has_current_files(self) -> bool:
        return self.stored_stamp().get("format") == FORMAT and any(self.publishes.glob(f"*/{MARKER}"))

    def has_moved(self) -> bool:
        """The views hold absolute paths, so they must be written again. So too after an upgrade."""
        return self.stamp.exists() and not self.has_current_views()

    def has_current_views(self) -> bool:
        return self.stored_stamp() == self.expected_stamp() and self.database.exists()
