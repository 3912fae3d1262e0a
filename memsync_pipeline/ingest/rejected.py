"""Rows that could not be loaded, kept aside with their place and the reason."""

import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from memsync_pipeline.ingest.options import Kind
from memsync_pipeline.store import Db

MAX_RAW_LENGTH = 65_536


class Rejection(NamedTuple):
    tenant_id: str | None
    user_id: str | None
    source_id: str | None
    line: int
    reason: str
    raw: str
    unit: str = "line"
    """What `line` counts."""


def storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode().replace("\x00", "\\u0000")


def file_key(path: str | os.PathLike[str]) -> str:
    """The name under which a file's rejected rows are kept."""
    return storable(os.path.abspath(path))


def raw_text(row: object) -> str:
    try:
        text = row if isinstance(row, str) else json.dumps(row, ensure_ascii=False, default=str, skipkeys=True)
    except (ValueError, RecursionError):
        text = "(the row cannot be written as JSON)"
    return storable(text[:MAX_RAW_LENGTH])


def keep_rejected(db: Db, file: str, kind: Kind, rejections: Sequence[Rejection], *, may_repeat: bool) -> None:
    """`may_repeat` is for input that comes in instalments, whose earlier rejections are still there."""
    if may_repeat:
        raws = [rejection.raw for rejection in rejections]
        db.run("DELETE FROM rejected_rows WHERE file = :file AND raw IN :raws", file=file, raws=raws)
    db.insert("rejected_rows", ("file", "kind", *Rejection._fields), ((file, kind, *row) for row in rejections))


def clear_rejected(db: Db, file: str | None = None) -> int:
    where = "" if file is None else " WHERE file = :file"
    return db.run(f"DELETE FROM rejected_rows{where}", file=file).rowcount


def list_rejected(db: Db, file: str | None = None, limit: int = 100) -> list[dict[str, Any]]:
    where = "" if file is None else "WHERE file = :file"
    rows = db.all(f"SELECT * FROM rejected_rows {where} ORDER BY file, line LIMIT :limit", file=file, limit=limit)
    return [row._asdict() for row in rows]


def count_rejected(db: Db, file: str | None = None) -> int:
    where = "" if file is None else " WHERE file = :file"
    return int(db.value(f"SELECT count(*) FROM rejected_rows{where}", file=file))
