"""Files that must be whole, and on the disk, before anyone is told of them."""

from pathlib import Path

from memsync_pipeline.warehouse.layout import sync

RECEIPTS_FOLDER = "receipts"


def write_durably(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    draft = path.with_suffix(".partial")
    draft.write_text(text, encoding="utf-8")
    sync(draft)
    draft.replace(path)
    sync(path.parent)
