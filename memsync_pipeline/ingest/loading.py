"""Load memories, events and recalls. Files, Python rows, the inbox and live sources all take this path."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import polars as pl

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.deletes import Coverage, keys_to_delete
from memsync_pipeline.ingest.importers import cma, plain_source, sources_of
from memsync_pipeline.ingest.journal import write_turns
from memsync_pipeline.ingest.normalize.parser import Ids
from memsync_pipeline.ingest.normalize.schemas import FIELDS
from memsync_pipeline.ingest.normalize.validation import ValidatedRows
from memsync_pipeline.ingest.notes import SKIPPED, notes_on
from memsync_pipeline.ingest.options import COUNTS, IngestOptions, IngestResult, Progress
from memsync_pipeline.ingest.readers.files import open_table
from memsync_pipeline.ingest.rejected import clear_rejected, file_key, keep_rejected
from memsync_pipeline.ingest.source import Row, Source, Table, Unreadable
from memsync_pipeline.model.scope import DEFAULT_ID, Scope, check_id
from memsync_pipeline.model.times import now, to_stored
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.bulk_load import KEY, Key, LoadTransactions, delete_loaded, write_activity, write_memories
from memsync_pipeline.store.erased import erased_rows, line_key
from memsync_pipeline.store.sets import chunks

__all__ = ["IngestOptions", "IngestResult", "Load", "Progress", "ingest_file", "ingest_rows", "row_owners"]

_DEFAULTS = IngestOptions()
_NOT_A_MAPPING = "the row is not a mapping of fields to values."


def ingest_file(
    store: Store, path: str | os.PathLike[str], options: IngestOptions = _DEFAULTS, progress: Progress | None = None
) -> IngestResult:
    """Load a file or folder. Bad rows are kept aside; an unreadable or ambiguous file is `InvalidInput`."""
    return Load(store, file_key(path), options, progress).read(Path(path))


def ingest_rows(
    store: Store, rows: Iterable[Row], options: IngestOptions = _DEFAULTS, *, name: str = "(rows)"
) -> IngestResult:
    """Load mappings as if they were the lines of a file. `name` stands for the file in rejected rows."""
    # Rows are parsed a batch at a time, by when the caller may have filled the same mapping with the next row.
    copies = (dict(row) if isinstance(row, Mapping) else Unreadable(_NOT_A_MAPPING, row) for row in rows)
    load = Load(store, name, options)
    load.run(plain_source(Table(name, enumerate(copies, 1), "rows", "row"), options), whole=False)
    return load.result


def row_owners(store: Store, path: Path, options: IngestOptions) -> Iterator[tuple[int, Ids]]:
    """Each row's number, with the tenant, user and id that a load would give it. Nothing is written."""
    with open_table(path, options, store.settings.home) as table:
        if isinstance(table, bytes):
            yield from cma.owners(table, options)
            return
        for source in sources_of(store, table, options):
            with closing(_validated(store, source, options)) as rows:
                for frame in (frame for spool in (rows.frames, rows.turns) for frame in spool):
                    yield from zip(frame["line"], frame.select(KEY).iter_rows(), strict=True)
                yield from ((row.line, row[:3]) for batch in rows.rejections for row in batch)


def _validated(store: Store, source: Source, options: IngestOptions) -> ValidatedRows:
    # An importer has applied the map already.
    rows = ValidatedRows(source, options if source.columns is None else replace(options, map={}), store.settings.home)
    try:
        rows.validate()
    except BaseException:
        rows.close()
        raise
    return rows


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
        self.last_row: tuple[Key, int] | None = None
        """The key and the hash of the input's last memory."""
        self._progress = progress
        self._transactions = LoadTransactions(store)
        self._cleared = False

    def read(self, path: Path, prepare: Callable[[Source], None] = lambda _: None) -> IngestResult:
        with open_table(path, self.options, self.store.settings.home, self._progress) as table:
            if isinstance(table, bytes):
                return cma.load(self.store, self.result, table, self.options)
            for source in sources_of(self.store, table, self.options):
                prepare(source)
                self.run(source, whole=True)
        return self.result

    def run(self, source: Source, *, whole: bool, coverage: Coverage = "named users") -> None:
        """`whole` says that this is all of the input, so that its rejections replace the earlier ones."""
        result, counts = self.result, Counter[str]()
        with closing(_validated(self.store, source, self.options)) as rows:
            gone = keys_to_delete(self.store, rows, self.options, coverage)
            self._write_rows(rows, counts)
            for keys in chunks(gone):
                with self._transactions.begin() as db:
                    counts["deleted"] += delete_loaded(db, keys, source.origin)
            self._write_rejections(rows, whole, counts)
        counts["skipped"] = source.skipped + sum(counts[cause] for cause in SKIPPED)
        for name in COUNTS:
            setattr(result, name, getattr(result, name) + counts[name])
        result.format, result.kind = source.table.format, rows.kind
        result.columns |= rows.parser.columns if source.columns is None else source.columns
        result.notes += [
            note for note in notes_on(rows, self.options, counts, result.scopes) if note not in result.notes
        ]

    def _write_rows(self, rows: ValidatedRows, counts: Counter[str]) -> None:
        # Every batch is stored as of the load's start, by which the feed knows that one load is still arriving.
        source, started_at, done = rows.source, to_stored(now()), 0
        repeats = rows.keys.to_frame("key").select(
            is_last=pl.col("key").is_last_distinct(),
            occurrence=pl.lit(1) if rows.kind == "memories" else pl.int_range(1, pl.len() + 1).over("key"),
        )
        for frame in rows.turns:
            with self._transactions.begin() as db:
                counts.update(write_turns(db, self._not_erased(db, frame, counts)))
        for frame in rows.frames:
            frame = frame.hstack(repeats.slice(done, len(frame)))
            done += len(frame)
            if rows.kind == "memories":
                self.last_row = frame.select(KEY).row(-1), frame["row_hash"][-1]
                # Writing an id's earlier rows too would edit the memory back and forth at every reload.
                earlier, frame = frame.filter(~pl.col("is_last")), frame.filter("is_last")
                if len(earlier) and not counts["repeated"]:
                    source.table.notes.append(f"The id {earlier['source_id'][0]!r} is on more than one row.")
                counts["repeated"] += len(earlier)
            with self._transactions.begin() as db:
                if (frame := self._not_erased(db, frame, counts)).is_empty():
                    continue
                if rows.kind == "memories":
                    how = {"keeps_first_time": source.keeps_first_time, "amends": source.amends}
                    counts.update(write_memories(db, frame, source.origin, started_at, **how))
                else:
                    counts.update(write_activity(db, rows.kind, list(FIELDS[rows.kind]), frame))
            if self._progress:
                self._progress("loading", done, len(rows.keys))

    def _not_erased(self, db: Db, frame: pl.DataFrame, counts: Counter[str]) -> pl.DataFrame:
        if erased := erased_rows(db, frame.select(KEY).iter_rows(), restore=self.options.restore_erased):
            frame = frame.filter(~pl.int_range(pl.len()).is_in(erased))
            counts["erased"] += len(erased)
        self.result.scopes.update(Scope(*user) for user in frame.select(KEY[:2]).unique().rows())
        return frame

    def _write_rejections(self, rows: ValidatedRows, whole: bool, counts: Counter[str]) -> None:
        tenant, user = self.options.tenant or DEFAULT_ID, self.options.user or DEFAULT_ID
        # Two loads of one file would otherwise both clear, and then both write.
        with self.store.lock("rejected", self.result.file):
            if whole and not self._cleared:
                self._cleared = True
                with self._transactions.begin() as db:
                    clear_rejected(db, self.result.file)
            for rejections in (part for batch in rows.rejections for part in chunks(batch)):
                owners = [(row.tenant_id or tenant, row.user_id or user, row.source_id) for row in rejections]
                with self._transactions.begin() as db:
                    erased = set() if self.options.restore_erased else erased_rows(db, owners)
                    lines = [line_key(row.raw) for row in rejections]
                    erased |= erased_rows(db, lines, restore=self.options.restore_erased)
                    kept = [rejection for index, rejection in enumerate(rejections) if index not in erased]
                    keep_rejected(db, self.result.file, rows.kind, kept, may_repeat=not whole)
                counts.update(rejected=len(kept), erased=len(erased))
