"""What the importers share."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.normalize.columns import checked_map, lay_out, value_at
from memsync_pipeline.ingest.normalize.dates import DateReader, UnknownDateOrder
from memsync_pipeline.ingest.normalize.values import as_object, is_blank, means_nothing
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import Numbered, Source, Table, Unreadable, counted

_MAX_COLUMNS_REPORTED = 200

Row = Mapping[str, Any]
Convert = Callable[[Row], Iterable[dict[str, Any]]]
"""Turns one of a store's rows into memories with our field names."""


class Skip(Exception):
    """The row is valid but no live memory. The message continues "Skipped 3 rows"."""

    def __init__(self, why: str, memory: Row) -> None:
        super().__init__(why)
        self.memory = memory


def converted(
    table: Table, options: IngestOptions, convert: Convert, source: Source, caps: Iterable[int] = ()
) -> Source:
    """Give `source` the converted rows. `caps` are the sizes at which the store cuts a listing short by default."""
    mapped = checked_map("memories", options.map)
    paths = {field: column.split(".") for field, column in mapped.items() if column}
    unset = {field: None for field in mapped if field not in paths}
    source.kind, source.notes = "memories", table.notes

    def rows() -> Iterator[Numbered]:
        skipped: Counter[str] = Counter()
        per_user: Counter[str] = Counter()
        found: set[str] = set()
        for line, row in table.rows:
            if isinstance(row, Unreadable):
                yield line, row
                continue
            given = {field: value for field, path in paths.items() if (value := value_at(row, path)) is not None}
            found.update(given)
            try:
                memories = [memory | unset | given for memory in convert(row)]
            except Skip as why:
                skipped[str(why)] += 1
                retired = {**why.memory, **unset, **given}
                source.retired.append({field: retired.get(field) for field in ("tenant_id", "user_id", "id")})
                per_user[str(row.get("user_id"))] += 1
            except InvalidInput as error:
                yield line, Unreadable(str(error), row)
            else:
                per_user.update(str(memory.get("user_id")) for memory in memories)
                yield from ((line, memory) for memory in memories)
        kept = {column: field for column, field in (source.columns or {}).items() if field not in mapped}
        source.columns = kept | {mapped[field]: field for field in paths}
        source.skipped += skipped.total()
        source.notes += [f"Skipped {counted(n)} {why}" for why, n in skipped.items()]
        source.notes += [f"No row has {mapped[field]}, which --map names." for field in paths if field not in found]
        if table.envelope.get("next"):
            _warn_of_more_pages(source, options)
        elif capped := {*per_user.values(), per_user.total()}.intersection(caps):
            source.notes.append(
                f"The dump, or one user in it, has exactly {min(capped)} rows, where this store stops a listing by "
                "default. If there are more, export again with a higher limit."
            )

    source.rows = rows()
    return source


def _warn_of_more_pages(source: Source, options: IngestOptions) -> None:
    if options.complete:
        raise InvalidInput(
            "The listing has a `next` page, so it is not complete. Export all pages, or drop --complete."
        )
    source.notes.append("The listing has a `next` page. Export the other pages too.")


def plain_fields(row: Row, columns: dict[str, str], kept: Container[str]) -> dict[str, Any]:
    """The fields that the row has under our names or common ones. `columns` learns what becomes of each key."""
    found = _field_columns(tuple(row))
    if len(columns) < _MAX_COLUMNS_REPORTED and not row.keys() <= columns.keys():
        for key in row:
            columns.setdefault(key, found.get(key, "metadata" if key in kept else "ignored"))
    return {field: row[column] for column, field in found.items()}


@lru_cache(maxsize=256)
def _field_columns(columns: tuple[str, ...]) -> dict[str, str]:
    return {column: field for field, column, _ in lay_out("memories", columns, {}).fields}


def metadata_of(row: Row, keys: Iterable[str]) -> dict[str, Any]:
    """The row's own metadata, with those of `keys` that it has."""
    own = row.get("metadata")
    try:
        metadata = {} if is_blank(own) or means_nothing(own) else as_object(own)
    except InvalidInput as error:
        raise InvalidInput(f"metadata {error}") from None
    return {key: row[key] for key in keys if not is_blank(row.get(key))} | metadata


def stored_time(value: object) -> str | None:
    """A store's own timestamp as we write it, or None."""
    with suppress(InvalidInput, UnknownDateOrder):
        return DateReader().read(value)
    return None


def is_true(value: object) -> bool:
    return str(value).lower() in ("true", "t", "1")
