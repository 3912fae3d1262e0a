"""What was erased, which loaders skip so that an old export cannot bring it back."""

from collections.abc import Iterable, Sequence
from typing import Any

from memsync_pipeline.model.digests import digest
from memsync_pipeline.store import MAX_LIST, Db

LOCK = "ingest"
"""Loaders hold this lock for each transaction. Hold it while erasing, or a chunk in flight may land afterwards."""


def line_key(raw: str) -> tuple[str, str, str]:
    """Stands for the ids of a broken line. No tenant has the empty id."""
    return "", "", raw


def erased_rows(db: Db, rows: Iterable[Sequence[Any]], *, restore: bool = False) -> set[int]:
    """The indexes of the rows, which start with tenant, user and id, that an erasure covers.

    With `restore`, those erasures are lifted instead.
    """
    if db.first("SELECT 1 FROM erasures LIMIT 1") is None:
        return set()
    covering = [
        ((tenant, None, None), (tenant, user, None), (tenant, None, source_id), (tenant, user, source_id))
        for tenant, user, source_id, *_ in rows
    ]
    by_digest = {digest(ids).hex(): ids for ids in {ids for candidates in covering for ids in candidates}}
    digests = list(by_digest)
    erased: set[object] = set()
    for start in range(0, len(digests), MAX_LIST):
        part = digests[start : start + MAX_LIST]
        if restore:
            db.run("DELETE FROM erasures WHERE digest IN :digests", digests=part)
        else:
            found = db.column("SELECT digest FROM erasures WHERE digest IN :digests", digests=part)
            erased.update(by_digest[match] for match in found)
    return {index for index, candidates in enumerate(covering) if not erased.isdisjoint(candidates)}
