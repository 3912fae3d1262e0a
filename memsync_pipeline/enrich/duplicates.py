"""Equal texts of one user count once, for as long as any copy lives."""

from collections import Counter
from collections.abc import Mapping, Sequence
from operator import attrgetter

import polars as pl

from memsync_pipeline.enrich.rows import Edits, Enriched, rows_where
from memsync_pipeline.store import Db

_Group = tuple[int, int]
_group = attrgetter("scope_id", "text_hash")


def with_copies_counted(rows: Sequence[Enriched], unread: Mapping[_Group, int] | None = None) -> list[Enriched]:
    """Of each user's equal texts one holds their number, `unread` further ones included, and the others hold 0.

    That one is the most important; of equals the first, so that a repeat does not move a citation.
    """
    columns = {"scope_id": pl.Int64, "text_hash": pl.Int64, "importance": pl.Float64, "memory_id": pl.Int64}
    groups = (
        pl.LazyFrame(list(map(attrgetter(*columns), rows)), schema=columns, orient="row")
        .with_row_index()
        .sort("importance", "memory_id", descending=[True, False])
        .group_by("scope_id", "text_hash")
        .agg(pl.col("index").first(), pl.len())
        .collect()
    )
    copies = {place: size + (unread or {}).get((scope, text), 0) for scope, text, place, size in groups.iter_rows()}
    return [
        row if row.copies == copies.get(place, 0) else row._replace(copies=copies.get(place, 0))
        for place, row in enumerate(rows)
    ]


def settle_copies(db: Db, edits: Edits) -> list[Enriched]:
    """Choose each touched text's counted copy, adding to `edits`. Returns the memories that newly repeat another."""
    before, after = edits
    # Only the counted copy is read, unless it is the one that changed: a text may have been repeated very often.
    counted = rows_where(db, "text_hash", set(map(_group, (*before.values(), *after.values()))), "t.copies > 0")
    unseated = {_group(row) for row in counted if row.key in before and row.copies > 1}
    read = counted + rows_where(db, "text_hash", unseated, "t.copies = 0")
    untouched = {row.key: row for row in read if row.key not in before}
    unread = Counter({_group(row): row.copies for row in counted})
    unread.subtract(map(_group, (*before.values(), *untouched.values())))

    entering = sorted(row for key, row in after.items() if key not in before or before[key].text_hash != row.text_hash)
    known = {_group(row) for row in counted if row.key not in before or row.copies > 1}
    known |= {_group(row) for key, row in after.items() if key in before and before[key].text_hash == row.text_hash}
    repeats = []
    for row in entering:
        repeats += [row] * (_group(row) in known)
        known.add(_group(row))

    for row in with_copies_counted([*after.values(), *untouched.values()], +unread) if after or untouched else ():
        if row.key in after:
            after[row.key] = row
        elif row != untouched[row.key]:
            before[row.key], after[row.key] = untouched[row.key], row
    return repeats
