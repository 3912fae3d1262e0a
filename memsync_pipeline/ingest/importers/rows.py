"""Ordinary rows. Two kinds of column keep a row from being a memory: a role in a chat, and a mark of deletion."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from memsync_pipeline.ingest.importers.chats import CONVERSATION_IDS, ROLE_KEYS, SPEAKERS, said
from memsync_pipeline.ingest.importers.conversion import ids_in, is_true, stored_time
from memsync_pipeline.ingest.normalize.columns import Layout, checked_map, find_column, lay_out
from memsync_pipeline.ingest.normalize.values import is_blank
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import Numbered, Row, Source, Table, Turn, Unreadable, counted
from memsync_pipeline.model.records import Speaker

_ALSO_JOBS = {"model", "agent", "developer"}
_DELETION_MARKS = ("is_deleted", "deleted", "deleted_at")


class _Columns(NamedTuple):
    layout: Layout
    text: str | None
    role: str | None
    conversation: str | None
    deleted: str | None


def plain_source(table: Table, options: IngestOptions) -> Source:
    source = Source(table)
    if options.format == "rows" or options.kind not in (None, "memories"):
        return source

    @lru_cache(maxsize=256)
    def columns_of(names: tuple[str, ...]) -> _Columns | None:
        """None for the many rows that need no second look."""
        role, chat, deleted = (
            _first_column(names, wanted) for wanted in (ROLE_KEYS, CONVERSATION_IDS, _DELETION_MARKS)
        )
        if not (role or deleted) or {"source_id", "type", "at", "query"}.intersection(options.map):
            return None
        layout = lay_out("memories", names, checked_map("memories", options.map))
        text = next((column for column in names if layout.fields.get(column) == "text"), None)
        return _Columns(layout, text, role, chat, deleted) if "text" in layout.getters else None

    def rows(originals: Iterable[Numbered]) -> Iterator[Numbered]:
        marked = 0
        for line, row in originals:
            if isinstance(row, Unreadable) or not (columns := columns_of(tuple(row))):
                yield line, row
            elif columns.deleted and _is_set(row[columns.deleted]):
                source.retired.append(ids_in({field: get(row) for field, get in columns.layout.getters.items()}))
                marked += 1
            else:
                turns = _turns(row, columns, speakers.get(_role(row, columns)))
                source.skipped += not turns
                yield from ((line, turn) for turn in turns)
        if marked:
            source.skipped += marked
            table.notes.append(f"Skipped {counted(marked)} marked as deleted.")

    sample = [(row, columns) for row in table.peek(200) if (columns := columns_of(tuple(row)))]
    speakers = _speakers({_role(*pair) for pair in sample}, any(columns.conversation for _, columns in sample))
    table.rows = rows(table.rows)
    return source


def _first_column(columns: tuple[str, ...], names: Iterable[str]) -> str | None:
    return next(filter(None, (find_column(columns, name) for name in names)), None)


def _is_set(mark: object) -> bool:
    return is_true(mark) or (len(str(mark)) > len("false") and stored_time(mark) is not None)


def _role(row: Row, columns: _Columns) -> str:
    return str(row[columns.role] or "").strip().lower() if columns.role else ""


def _speakers(roles: set[str], has_conversations: bool) -> dict[str, Speaker]:
    """Who each role stands for; nobody if the roles are those of a table of staff."""
    has_person = any(SPEAKERS.get(role) == "user" for role in roles)
    if roles <= {"", *SPEAKERS} or ("assistant" in roles and (has_person or has_conversations)):
        return {role: speaker for role, speaker in SPEAKERS.items() if has_person or role not in _ALSO_JOBS}
    return {}


def _turns(row: Row, columns: _Columns, speaker: Speaker | None) -> list[Row]:
    """The person's row stays as it is, unless its text is a list of blocks."""
    turns = [(speaker, row)]
    if (
        speaker
        and (text := columns.text)
        and (isinstance(row[text], list) or (speaker != "user" and is_blank(row[text])))
    ):
        calls = row.get("tool_calls") if isinstance(row.get("tool_calls"), list) else None
        message = {"role": speaker, "content": row[text], "tool_calls": calls}
        turns = [(turn.speaker, {**row, text: turn.text}) for turn in said(message)]
    session = (columns.conversation and row[columns.conversation]) or "imported"
    return [turn if who is None or who == "user" else Turn(turn, who, session) for who, turn in turns]
