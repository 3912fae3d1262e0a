"""Look through a slice: its memories by page, and the keys that it can be cut by."""

from collections import defaultdict

from typing_extensions import TypedDict

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.warehouse.slices.selection import KEYS_LISTED, VALUES, SliceRows, shown_key

MAX_PAGE = 500
VALUES_LISTED = 12
_UNDATED = -(2**62)


class MemoryPage(TypedDict):
    total: int
    withheld: int
    """Of `total`, those that a tenant's page may not quote: private or unread, or all of them under `min_users`."""
    memory_ids: list[int]
    next: str | None


class ValueCount(TypedDict):
    value: str
    memory_count: int


class KeyCount(TypedDict):
    key: str
    memory_count: int
    distinct_values: int
    numeric: bool
    values: list[ValueCount]


def page_of(selection: SliceRows, limit: int, before: str | None) -> MemoryPage:
    """Newest first, for `read_quotes`. `before` is the `next` of the page before."""
    if not 1 <= limit <= MAX_PAGE:
        raise InvalidInput(f"limit is {limit}. Use 1 to {MAX_PAGE}.")
    try:
        moment, memory_id = map(int, before[:50].split("_")) if before else (-_UNDATED, 0)
    except ValueError:
        raise InvalidInput("The page's cursor is not one of ours. Pass the `next` of the page before.") from None
    selection.load()
    shown = "false" if selection.min_users > 1 else "assessed AND NOT private" if selection.is_guarded else "true"
    [(total, users, quotable)] = selection.all(
        f"SELECT count(*), count(DISTINCT writer), count(*) FILTER ({shown}) FROM slice WHERE counted"
    )
    if users < selection.min_users:
        return MemoryPage(total=0, withheld=0, memory_ids=[], next=None)
    rows = selection.all(
        f"""SELECT coalesce(moment, {_UNDATED}) AS place, memory_id FROM slice
            WHERE counted AND {shown} AND (place < {moment} OR (place = {moment} AND memory_id < {memory_id}))
            ORDER BY place DESC, memory_id DESC LIMIT {limit + 1}"""
    )
    following = "{}_{}".format(*rows[limit - 1]) if len(rows) > limit else None
    return MemoryPage(
        total=total, withheld=total - quotable, memory_ids=[key for _, key in rows[:limit]], next=following
    )


def keys_of(selection: SliceRows) -> list[KeyCount]:
    """The commonest metadata keys, then `tag` and `content_type`, each with its commonest values."""
    counted = "copies > 0"
    if not selection.slice.is_whole:
        selection.load()
        counted = "memory_id IN (SELECT memory_id FROM slice WHERE counted)"
    shown = f"{selection.source} AND {counted}" + " AND NOT list_contains(signals, 'private')" * selection.is_guarded
    writer = "user_id" if selection.min_users > 1 else "0"
    rows = selection.all(
        f"""WITH alike AS (
                SELECT {writer} AS writer, metadata, tags, content_type,
                       count(*) AS size FROM {shown} GROUP BY ALL
            ), entries AS (
                SELECT writer, size, true AS is_metadata, name, {VALUES} AS items
                FROM (SELECT writer, size, unnest(json_keys(metadata)) AS name,
                             unnest(json_extract_string(metadata, '$.*')) AS found FROM alike)
                UNION ALL SELECT writer, size, false, 'tag', list_distinct(tags) FROM alike
                UNION ALL SELECT writer, size, false, 'content_type', [content_type] FROM alike
            ), counts AS (
                SELECT is_metadata, name, item, sum(size) AS n, sum(if(item = items[1], size, 0)) AS firsts
                FROM (SELECT *, unnest(items) AS item FROM entries)
                GROUP BY ALL HAVING count(DISTINCT writer) >= {selection.min_users}
            )
            SELECT is_metadata, name, sum(firsts) OVER own AS total, count(*) OVER own,
                   bool_and(TRY_CAST(item AS DOUBLE) IS NOT NULL) OVER own, item, n
            FROM counts WINDOW own AS (PARTITION BY is_metadata, name)
            QUALIFY row_number() OVER (own ORDER BY n DESC, item) <= {VALUES_LISTED}
            ORDER BY is_metadata, total DESC, name, n DESC, item LIMIT {VALUES_LISTED * KEYS_LISTED}"""
    )
    values = defaultdict(list)
    for row in rows:
        values[row[:5]].append(ValueCount(value=row[5], memory_count=row[6]))
    return [
        KeyCount(
            key=shown_key(name) if given else name, memory_count=n, distinct_values=kinds, numeric=numeric, values=own
        )
        for (given, name, n, kinds, numeric), own in sorted(values.items(), key=lambda entry: not entry[0][0])
    ]
