"""Memories that a dump marks as deleted or, if it is complete, no longer holds."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Literal

import polars as pl

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.normalize.parser import RowParser
from memsync_pipeline.ingest.normalize.validation import BATCH_ROWS, ValidatedRows, key_frame, key_hashes
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import counted
from memsync_pipeline.model.scope import DEFAULT_ID, Scope
from memsync_pipeline.store import Store
from memsync_pipeline.store.bulk_load import Key, loaded_keys, loaded_users

Coverage = Literal["named users", "everyone"]
"""A dump is complete for the users that it names; a live source, for everyone that it ever delivered."""


class UnconfirmedDeletes(InvalidInput):
    """What is missing is more likely the mark of a listing that was cut short than the truth."""


def keys_to_delete(store: Store, rows: ValidatedRows, options: IngestOptions, coverage: Coverage) -> list[Key]:
    source, name = rows.source, rows.source.table.name
    retired = map(RowParser("memories", replace(options, map={})).ids_of, source.retired)
    keys = list(_unmentioned(rows, ((t, u, i) for t, u, i in retired if t and u and i)))
    if not (options.complete or source.always_complete) or (coverage == "everyone" and rows.kind != "memories"):
        return keys
    if rows.kind != "memories":
        raise InvalidInput(f"--complete is for listings of memories, and {name} holds {rows.kind}. Drop it.")
    if unknown := rows.counts["rejected without id"]:
        source.table.notes.append(
            f"No missing memory was deleted: {counted(unknown, 'rejected row')} without a readable id may stand for "
            "any of them. Correct the rows and load again."
        )
        return keys
    held: Counter[Scope] = Counter()

    def scope_of(key: Key) -> Scope:
        # A live source answers for whole tenants, where one user leaving is ordinary.
        return Scope(key[0], key[1] if coverage == "named users" else None)

    with store.read() as db:
        users = _named_users(rows, options) if coverage == "named users" else loaded_users(db, source.origin)

        def live() -> Iterator[Key]:
            for user in sorted(users):
                for key in loaded_keys(db, user, source.origin):
                    held[scope_of(key)] += 1
                    yield key

        missing = list(_unmentioned(rows, live()))
    # An edit to a short document replaces most of it, so only one that has become empty is in doubt.
    if missing and not options.confirm_deletes and not (source.always_complete and len(rows.keys)):
        lost = Counter(map(scope_of, missing))
        advice = "Nothing was deleted. Check that it was not cut short, then pass --confirm-deletes."
        if source.cap:
            raise UnconfirmedDeletes(
                f"{name} lacks {counted(len(missing), 'memory', 'memories')}, and has exactly {source.cap:,} rows (in "
                f"all, or of one user), where its store stops a listing. {advice}"
            )
        if emptied := [scope for scope in lost if lost[scope] * 2 > held[scope]]:
            first, others = emptied[0], f", and most of {counted(len(emptied) - 1, 'other scope')}" * (len(emptied) > 1)
            raise UnconfirmedDeletes(
                f"{name} lacks {lost[first]:,} of the {held[first]:,} memories of {first}{others}. {advice}"
            )
    return keys + missing


def _unmentioned(rows: ValidatedRows, keys: Iterable[Key]) -> Iterator[Key]:
    """Those of `keys` that no row has, valid or not."""
    keys, mentioned = iter(keys), None
    while batch := list(islice(keys, BATCH_ROWS)):
        if mentioned is None:
            mentioned = pl.concat([rows.keys, rows.rejected_keys], rechunk=True).sort()
        hashes = key_hashes(key_frame(batch))
        absent = mentioned.search_sorted(hashes, "left") == mentioned.search_sorted(hashes, "right")
        yield from (batch[index] for index in absent.arg_true())


def _named_users(rows: ValidatedRows, options: IngestOptions) -> set[Scope]:
    users = {Scope(*user) for frame in rows.frames for user in frame.select("tenant_id", "user_id").unique().rows()}
    # An empty dump can only be that of the user whom the flags name.
    return users or {Scope(options.tenant or DEFAULT_ID, options.user or DEFAULT_ID)}
