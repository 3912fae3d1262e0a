"""Graphiti's and Zep's edges, which are facts, and the episodes that they were drawn from."""

from collections.abc import Iterator
from functools import lru_cache

from pydantic.alias_generators import to_snake

from memsync_pipeline.ingest.importers.conversion import (
    Memory,
    Skip,
    converted,
    first_of,
    ids_in,
    owner_of,
    stored_time,
)
from memsync_pipeline.ingest.normalize.columns import has_field
from memsync_pipeline.ingest.normalize.values import as_list, load_json, means_nothing
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import Row, Source, Table, Turn
from memsync_pipeline.model.times import now, to_stored
from memsync_pipeline.store import Store

_COLUMNS = {"uuid": "id", "fact": "text", "group_id": "user_id", "valid_at": "created_at", "episodes": "meta"}
_VALIDITY = ("valid_at", "invalid_at", "expired_at")
_DEFAULT_CAPS = (50, 100)
_snake = lru_cache(maxsize=256)(to_snake)


def matches(row: Row, table: Table) -> bool:
    row = _in_snake_case(row)
    is_edge = "fact" in row and not row.keys().isdisjoint(("source_node_uuid", "valid_at", "invalid_at"))
    is_episode = row.keys() >= {"content", "source_description"} and ("uuid" in row or "uuid_" in row)
    return is_edge or is_episode or _is_node(row)


def _in_snake_case(row: Row) -> Row:
    """Zep's TypeScript client writes `validAt`."""
    return {_snake(str(key)): value for key, value in row.items()}


def _is_node(row: Row) -> bool:
    return row.keys() >= {"uuid", "name", "summary", "labels"} and not has_field(row, "text")


def sources(store: Store, table: Table, options: IngestOptions) -> Iterator[Source]:
    source, today = Source(table, "graphiti", columns=dict(_COLUMNS)), to_stored(now())

    def memories(row: Row) -> Iterator[Memory]:
        if _is_node(row := _in_snake_case(row)):
            raise Skip("of entities, whose summaries only repeat the facts.", {})
        times = {
            key: row[key] for key in ("created_at", "reference_time", *_VALIDITY) if not means_nothing(row.get(key))
        }
        memory = owner_of(row) | {
            "id": first_of(row, "uuid", "uuid_"),
            "text": first_of(row, "fact", "content"),
            "created_at": first_of(times, "valid_at", "reference_time", "created_at"),
        }
        # Zep 4 names the owner by a UUID alone, which --user replaces.
        opaque = options.user or first_of(row, "user_uuid", "graph_uuid")
        memory["user_id"] = memory.get("user_id") or first_of(row, "group_id") or opaque
        if "fact" not in row:
            yield Turn(memory, "user" if row.get("role_type", "user") == "user" else "assistant", "episodes")
            return
        memory["metadata"] = {"relation_type": row.get("name")} | {
            key: stored_time(times.get(key)) for key in _VALIDITY
        }
        # A fact with a known end also gets an `expired_at` at once, so the end decides where there is one.
        ended = first_of(times, "invalid_at", "expired_at")
        if ended is not None and (stored_time(ended) or "") <= today:
            source.retired.append(ids_in(memory))
            yield Turn(memory, "system", "retired facts")
            return
        if not means_nothing(episodes := first_of(row, "episodes", "episode_uuids")) and (ids := as_list(episodes)):
            edges = [{"relation": "derived_from", "target_id": episode} for episode in load_json(ids)[:100]]
            memory["meta"] = {"capture_status": "inferred", "context_edges": edges}
        yield memory

    yield converted(source, "Graphiti or Zep", options, memories, _DEFAULT_CAPS)
