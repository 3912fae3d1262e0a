"""Letta's agent files, and its listings of memory blocks. Its passages load as ordinary rows."""

import re
from collections.abc import Iterator
from contextlib import suppress

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.importers.chats import Said, chat_rows, said
from memsync_pipeline.ingest.importers.conversion import (
    Memory,
    converted,
    first_of,
    owner_of,
    short_id,
)
from memsync_pipeline.ingest.importers.markdown import memories_in
from memsync_pipeline.ingest.normalize.values import as_object, as_prose
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.readers.markdown import blocks_of
from memsync_pipeline.ingest.source import Row, Source, Table, Turn
from memsync_pipeline.model.digests import digest
from memsync_pipeline.store import Store

_ABOUT_THE_PERSON = re.compile(r"(?<![a-z])(human|user|customer)", re.IGNORECASE)
_COLUMNS = {"blocks about the human": "text", "the person's turns": "text", "other blocks and turns": "journal"}


def matches(row: Row, table: Table) -> bool:
    return _is_agent_file(row) or (str(row.get("id")).startswith("block-") and row.keys() >= {"label", "value"})


def _is_agent_file(row: Row) -> bool:
    return row.keys() >= {"agents", "blocks"} or row.keys() >= {"core_memory", "messages"}


def sources(store: Store, table: Table, options: IngestOptions) -> Iterator[Source]:
    yield converted(Source(table, "letta", columns=dict(_COLUMNS)), "Letta", options, _memories)


def _memories(row: Row) -> Iterator[Memory]:
    owner = owner_of(row)
    if not _is_agent_file(row):
        yield from _block(row, owner)
        return
    for block in first_of(row, "blocks", "core_memory") or ():
        yield from _block(block, owner)
    # Older files hold one agent, at the top. A file numbers its messages anew each time, so their ids are no use.
    for agent in row.get("agents", [row]):
        turns = [_unpacked(turn._replace(id=None)) for message in agent.get("messages") or () for turn in said(message)]
        yield from chat_rows(turns, as_prose(first_of(agent, "name", "id") or "agent"), owner, {})


def _block(block: Row, owner: Row) -> Iterator[Memory]:
    """A block about the person gives a memory for each line. The others instruct the agent. None has a time."""
    label, text = as_prose(block.get("label") or "block"), as_prose(block.get("value") or "")
    if _ABOUT_THE_PERSON.search(label):
        # Letta's templates hold what is not known yet as "Last name: ?".
        lines = (line.strip() for line in text.split("\n") if not line.rstrip().endswith(": ?"))
        for memory in memories_in(blocks_of("\n\n".join(lines)), label):
            yield {
                **owner,
                "id": memory["id"],
                "text": memory["text"],
                "metadata": memory["metadata"] | {"block": label},
            }
    elif text.strip():
        name = short_id(f"{label}#{digest(text).hex()[:12]}")
        yield Turn({**owner, "id": name, "text": text, "metadata": {"block": label}}, "system", "blocks")


def _unpacked(turn: Said) -> Said:
    """Letta wraps what the person says in JSON, and sends heartbeats, logins and alerts in the same role."""
    if turn.speaker == "user" and turn.text.startswith("{"):
        with suppress(InvalidInput):
            packed = as_object(turn.text)
            if packed.get("type") == "user_message":
                return turn._replace(text=as_prose(packed.get("message")))
            if packed.keys() >= {"type", "time"}:
                return turn._replace(speaker="system")
    return turn
