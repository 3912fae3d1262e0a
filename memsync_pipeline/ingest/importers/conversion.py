"""What the importers share."""

from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.normalize.columns import ColumnMap, checked_map, lay_out
from memsync_pipeline.ingest.normalize.dates import DateReader
from memsync_pipeline.ingest.normalize.parser import MAX_COLUMNS_REPORTED
from memsync_pipeline.ingest.normalize.values import as_object, is_blank, means_nothing
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import Numbered, RefusedFile, Row, Source, Unreadable, counted
from memsync_pipeline.model.digests import digest
from memsync_pipeline.model.scope import MAX_ID_LENGTH

Memory = dict[str, Any]
"""A row with our field names."""
Convert = Callable[[Row], Iterable[Memory]]


class Skip(Exception):
    """The row is valid but no live memory. The message continues "Skipped 3 rows"."""

    def __init__(self, why: str, memory: Row) -> None:
        super().__init__(why)
        self.memory = memory


def converted(
    source: Source, name: str, options: IngestOptions, convert: Convert, caps: Collection[int] = ()
) -> Source:
    """Pass each of the source's rows through `convert`, and then through `--map`.

    `name` is the format's, for people, and `caps` are the sizes at which its store cuts a listing short.
    """
    table, originals = source.table, source.table.rows
    mapped = checked_map("memories", options.map)
    is_listing = table.format not in ("SQL", "SQLite")

    def rows() -> Iterator[Numbered]:
        skipped, per_user, found = Counter[str](), Counter[str](), set[str]()
        for line, row in originals:
            if isinstance(row, Unreadable):
                yield line, row
                continue
            given: Memory = {field: None for field, column in mapped.items() if not column}
            try:
                for field, getter in _layout(tuple(row), tuple(mapped.items())).getters.items() if mapped else ():
                    if field in mapped and (value := getter(row)) is not None:
                        given[field] = value
                found.update(given)
                memories = list(convert(row))
            except Skip as why:
                skipped[str(why)] += 1
                source.retired.append(ids_in({**why.memory, **given}))
                per_user[str(why.memory.get("user_id"))] += 1
            except RefusedFile:
                raise
            except InvalidInput as error:
                yield line, Unreadable(str(error), row)
            except (AttributeError, LookupError, TypeError):
                yield line, Unreadable(f"the row lacks the shape of its format ({name}). Correct it.", row)
            else:
                for memory in memories:
                    memory.update(given)
                    per_user[str(memory.get("user_id"))] += 1
                    yield memory.pop("line", line), memory
        kept = {column: field for column, field in (source.columns or {}).items() if field not in mapped}
        source.columns = kept | {column: field for field, column in mapped.items() if column}
        source.skipped += skipped.total()
        table.notes += [f"Skipped {counted(n)} {why}" for why, n in skipped.items()]
        table.notes += [f"No row has {mapped[field]}, which --map names." for field in mapped if field not in found]
        if table.envelope.get("next") or table.envelope.get("next_cursor"):
            if options.complete:
                raise InvalidInput(f"{table.name} has a `next` page. Export all pages, or drop --complete.")
            table.notes.append("The listing has a `next` page. Export the other pages too.")
        elif is_listing and (capped := {*per_user.values(), per_user.total()}.intersection(caps)):
            source.cap = min(capped)
            table.notes.append(
                f"The dump, or one user in it, has exactly {source.cap:,} rows, where this store stops a listing. "
                "If there are more, export again with a higher limit."
            )

    table.rows, table.format = rows(), name if name == table.format else f"{name}, {table.format}"
    source.kind, source.columns = "memories", {} if source.columns is None else source.columns
    return source


@lru_cache(maxsize=256)
def _layout(columns: tuple[str, ...], mapped: tuple[tuple[str, str], ...] = ()) -> ColumnMap:
    return lay_out("memories", columns, dict(mapped))


def plain_fields(row: Row, columns: dict[str, str] | None = None, kept: Container[str] = ()) -> Memory:
    """The fields that the row has under our names or common ones. `columns` learns what becomes of each key."""
    layout = _layout(tuple(row))
    if columns is not None and len(columns) < MAX_COLUMNS_REPORTED and not row.keys() <= columns.keys():
        for key in row:
            columns.setdefault(key, layout.fields.get(key, "metadata" if key in kept else "ignored"))
    return {field: getter(row) for field, getter in layout.getters.items()}


def ids_in(memory: Row) -> Memory:
    return {field: memory.get(field) for field in ("tenant_id", "user_id", "id")}


def owner_of(row: Row) -> Memory:
    return {field: value for field, value in plain_fields(row).items() if field in ("tenant_id", "user_id")}


def first_of(row: Row, *keys: str) -> Any:
    return next((row[key] for key in keys if not is_blank(row.get(key))), None)


def short_id(name: str) -> str:
    return name if len(name) <= MAX_ID_LENGTH else digest(name).hex()


def metadata_of(row: Row, keys: Iterable[str]) -> dict[str, Any]:
    """The row's own metadata, with those of `keys` that it has."""
    try:
        metadata = {} if means_nothing(own := row.get("metadata")) else as_object(own)
    except InvalidInput as error:
        raise InvalidInput(f"metadata {error}") from None
    return {key: row[key] for key in keys if not is_blank(row.get(key))} | metadata


def stored_time(value: object) -> str | None:
    """A store's own timestamp as we write it, or None."""
    with suppress(InvalidInput):
        return DateReader().read(value)
    return None


def is_true(value: object) -> bool:
    return str(value).lower() in ("true", "t", "1")
