"""Load memories, events and recalls. Files, Python rows, the inbox and live sources all take this path."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from itertools import chain
from pathlib import Path
from typing import Any

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.deletes import Coverage, missing_memories, retired_memories
from memsync_pipeline.ingest.importers import cma, sources_of
from memsync_pipeline.ingest.normalize.columns import plain_name
from memsync_pipeline.ingest.normalize.dates import DateReader
from memsync_pipeline.ingest.normalize.fields import Columns, without
from memsync_pipeline.ingest.normalize.validation import CheckedRows
from memsync_pipeline.ingest.options import IngestOptions, IngestResult, Progress
from memsync_pipeline.ingest.readers.files import open_table
from memsync_pipeline.ingest.rejected import clear_rejected, file_key, keep_rejected
from memsync_pipeline.ingest.source import Numbered, Source, Unreadable, counted
from memsync_pipeline.ingest.turns import Turns
from memsync_pipeline.ingest.writing import delete_missing, write_activity, write_memories
from memsync_pipeline.model.scope import DEFAULT_ID, Scope, check_id
from memsync_pipeline.model.times import now, to_stored
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.erased import erased_rows, line_key

__all__ = ["IngestOptions", "IngestResult", "Progress", "ingest_file", "ingest_rows"]

Guard = Callable[[Iterable[Numbered]], Iterable[Numbered]]
"""Sees a file's rows on their way in, and may stop the load by raising."""

_DEFAULTS = IngestOptions()
_NOT_A_MAPPING = "the row is not a mapping of fields to values."


def ingest_file(
    store: Store,
    path: str | os.PathLike[str],
    options: IngestOptions = _DEFAULTS,
    progress: Progress | None = None,
    *,
    guard: Guard = iter,
) -> IngestResult:
    """Load a file in any known format. Bad rows are kept aside; an unreadable or ambiguous file is `InvalidInput`."""
    load = Load(store, file_key(path), options, progress)
    with open_table(store, Path(path), options, progress) as table:
        if isinstance(table, bytes):
            return cma.load(store, load.result, table, options)
        table.rows = guard(table.rows)
        for source in sources_of(store, load.result.file, table, options):
            load.run(source, whole=True)
    return load.result


def ingest_rows(
    store: Store, rows: Iterable[Mapping[str, Any]], options: IngestOptions = _DEFAULTS, *, name: str = "(rows)"
) -> IngestResult:
    """Load mappings as if they were the lines of a file. `name` stands for the file in rejected rows."""
    # Rows are parsed a batch at a time, by when the caller may have filled the same mapping with the next row.
    numbered = (
        (line, dict(row) if isinstance(row, Mapping) else Unreadable(_NOT_A_MAPPING, row))
        for line, row in enumerate(rows, 1)
    )
    load = Load(store, name, options)
    load.run(Source(numbered, "rows"), whole=False)
    return load.result


class Load:
    """The loading of one file or one pull."""

    def __init__(self, store: Store, name: str, options: IngestOptions, progress: Progress | None = None) -> None:
        for flag, value in (("tenant", options.tenant), ("user", options.user)):
            if value is not None:
                check_id(flag, value)
        if not 1 <= options.importance_scale < math.inf:
            raise InvalidInput("--importance-scale is the top of the file's scale. Give 1 or more, such as 10.")
        self.store = store
        self.options = options
        self.result = IngestResult(name)
        self._progress = progress
        self._turns = Turns(store)
        self._cleared = False

    def run(self, source: Source, *, whole: bool, coverage: Coverage = "named users") -> None:
        """`whole` says that this is all of the input, so that its rejections replace the earlier ones."""
        name = self.result.file
        # An importer has applied the map already.
        options = self.options if source.columns is None else replace(self.options, map={})
        with closing(CheckedRows(name, source, options, self.store.settings.home)) as checked:
            checked.check()
            self.result.format, self.result.kind = source.format, checked.kind
            self.result.columns |= checked.parser.columns if source.columns is None else source.columns
            with missing_memories(self.store, checked, source, options, coverage) as missing:
                counts = self._write_rows(checked, source)
                for keys in chain(missing, retired_memories(checked, source)):
                    with self._turns.transaction() as db:
                        counts["deleted"] += delete_missing(db, keys, source.origin)
            counts += self._write_rejections(checked, whole)
            self._report(counts, checked, source)

    def _write_rows(self, checked: CheckedRows, source: Source) -> Counter[str]:
        counts: Counter[str] = Counter()
        users: set[tuple[str, str]] = set()
        done, started_at = 0, to_stored(now())

        def write(db: Db, chunk: Columns) -> None:
            nonlocal done
            rows = _settle_repeats(checked, chunk, done, source, counts)
            done += len(chunk[0])
            if erased := erased_rows(db, zip(*rows[:3], strict=True), restore=self.options.restore_erased):
                rows = without(rows, erased)
                counts["erased"] += len(erased)
            if checked.kind == "memories":
                counts.update(write_memories(db, rows, source, started_at))
            else:
                counts.update(write_activity(db, checked.kind, rows))
            users.update(zip(rows[0], rows[1], strict=True))

        def report() -> None:
            if self._progress:
                self._progress("loading", done, checked.keys.size)

        self._turns.write_all(checked.chunks, write, report)
        self.result.scopes.update(Scope(*user) for user in users)
        return counts

    def _write_rejections(self, checked: CheckedRows, whole: bool) -> Counter[str]:
        counts: Counter[str] = Counter()
        tenant, user = self.options.tenant or DEFAULT_ID, self.options.user or DEFAULT_ID
        # Two loads of one file would otherwise both clear, and then both write.
        with self.store.lock("rejected", self.result.file):
            if whole and not self._cleared:
                self._cleared = True
                with self._turns.transaction() as db:
                    clear_rejected(db, self.result.file)
            for rejections in checked.rejections:
                owners = [(row.tenant_id or tenant, row.user_id or user, row.source_id) for row in rejections]
                with self._turns.transaction() as db:
                    erased = set() if self.options.restore_erased else erased_rows(db, owners)
                    lines = [line_key(row.raw) for row in rejections]
                    erased |= erased_rows(db, lines, restore=self.options.restore_erased)
                    kept = [rejection for index, rejection in enumerate(rejections) if index not in erased]
                    keep_rejected(db, self.result.file, checked.kind, kept, may_repeat=not whole)
                counts.update(rejected=len(kept), erased=len(erased))
        return counts

    def _report(self, counts: Counter[str], checked: CheckedRows, source: Source) -> None:
        result = self.result
        result.added += counts["added"]
        result.edited += counts["edited"]
        result.deleted += counts["deleted"]
        result.unchanged += counts["unchanged"]
        result.rejected += counts["rejected"]
        result.skipped += source.skipped + sum(counts[cause] for cause in _SKIPPED)
        notes = [*source.notes, *_owner_notes(checked, self.options, result.scopes)]
        notes += [f"Skipped {counted(counts[cause])} {why}" for cause, why in _SKIPPED.items() if counts[cause]]
        notes += _date_notes(checked.parser.dates, self.options)
        notes += [
            f"The column {column!r} is only kept as metadata: rows that it marks were loaded as live memories."
            for column, field in checked.parser.columns.items()
            if field == "metadata" and plain_name(column) in _DELETE_MARKS
        ]
        if not checked.keys.size and not checked.rejected and not source.skipped and source.origin == "rows":
            notes.append("There were no rows.")
        result.notes += [note for note in notes if note not in result.notes]


def _settle_repeats(checked: CheckedRows, chunk: Columns, start: int, source: Source, counts: Counter[str]) -> Columns:
    """Keep only the last row of each memory, and number equal events or recalls."""
    positions = range(start, start + len(chunk[0]))
    repeats = checked.keys.repeats(positions.start, positions.stop)
    if checked.kind != "memories":
        return [*chunk, [repeats.get(position, (1, 1))[0] for position in positions]]
    # Writing an id's earlier rows too would edit the memory back and forth at every reload.
    earlier = {position - start for position, (occurrence, copies) in repeats.items() if occurrence < copies}
    if earlier and not counts["repeated"]:
        source.notes.append(f"The id {chunk[2][min(earlier)]!r} is on more than one row.")
    counts["repeated"] += len(earlier)
    return without(chunk, earlier)


_DELETE_MARKS = ("deleted", "isdeleted", "deletedat")
_SKIPPED = {
    "repeated": "whose id, or without one whose whole content, comes again further down. The last row of each counts.",
    "deleted_earlier": "that a `deleted` event loaded earlier had already deleted.",
    "erased": "of erased tenants, users or memories. --restore-erased loads them again.",
}


def _date_notes(dates: DateReader, options: IngestOptions) -> Iterator[str]:
    if dates.order and not options.date_order:
        yield f"Dates were read with the {'day' if dates.order == 'dmy' else 'month'} first, as one of them shows."
    if dates.zoneless and options.timezone == "UTC":
        yield f"Read {counted(dates.zoneless, 'time')} without a zone as UTC. --timezone names another."
    if dates.placeholders:
        yield f"Read {counted(dates.placeholders, 'placeholder')} such as 0001-01-01 or 9999-12-31 as no date."
    if dates.latest > to_stored(now() + timedelta(days=2)):
        yield f"The latest date, {dates.latest[:10]}, is in the future, and its snapshots will be as of then. Check it."


def _owner_notes(checked: CheckedRows, options: IngestOptions, scopes: set[Scope]) -> Iterator[str]:
    for position, (owner, given) in enumerate((("tenant", options.tenant), ("user", options.user))):
        if given is None and (unnamed := checked.parser.unnamed[owner]):
            yield f"{counted(unnamed)} named no {owner} and went to {owner} {DEFAULT_ID!r}. --{owner} names another."
        elif given is not None and any(scope[position] != given for scope in scopes):
            yield f"Rows that name their own {owner} kept it: --{owner} is for rows that name none."
