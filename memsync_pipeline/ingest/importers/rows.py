"""Ordinary rows. Two kinds of column keep a row from being a memory: a role in a chat, and a mark of deletion."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from memsync_pipeline.ingest.importers.chats import CONVERSATION_IDS, ROLE_KEYS, SPEAKERS, TYPE_KEYS, role_among, said
from memsync_pipeline.ingest.importers.conversion import ids_in, is_true, short_id, stored_time
from memsync_pipeline.ingest.normalize.columns import ColumnMap, checked_map, find_column, lay_out
from memsync_pipeline.ingest.normalize.values import is_blank
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import Numbered, Row, Source, Table, Turn, Unreadable, counted
from memsync_pipeline.model.why.records import Speaker

_ALSO_JOBS = {"model", "agent", "developer", "claude"}
_DELETION_MARKS = ("is_deleted", "deleted", "deleted_at")


class _Columns(NamedTuple):
    layout: ColumnMap
    text: str | None
    id: str | None
    roles: list[str]
    conversation: str | None
    deleted: str | None


def plain_source(table: Table, options: IngestOptions) -> Source:
    source = Source(table)
    if options.format == "rows" or options.kind not in (None, "memories"):
        return source

    first = table.peek(200)
    role_keys = (*ROLE_KEYS, *(key for key in TYPE_KEYS if _is_dialogue({role_among([row.get(key)]) for row in first})))

    @lru_cache(maxsize=256)
    def columns_of(names: tuple[str, ...]) -> _Columns | None:
        """None for the many rows that need no second look."""
        roles = [column for key in role_keys if (column := find_column(names, key))]
        chat, deleted = (_first_column(names, wanted) for wanted in (CONVERSATION_IDS, _DELETION_MARKS))
        if not (roles or deleted) or {"source_id", "type", "at", "query"}.intersection(options.map):
            return None
        layout = lay_out("memories", names, checked_map("memories", options.map))
        text, id = (next((name for name in names if layout.fields.get(name) == one), None) for one in ("text", "id"))
        return _Columns(layout, text, id, roles, chat, deleted) if "text" in layout.getters else None

    def rows(originals: Iterable[Numbered]) -> Iterator[Numbered]:
        marked = 0
        for line, row in originals:
            if isinstance(row, Unreadable) or not (columns := columns_of(tuple(row))):
                yield line, row
            elif columns.deleted and _is_set(row[columns.deleted]):
                source.retired.append(ids_in({field: get(row) for field, get in columns.layout.getters.items()}))
                marked += 1
            else:
                named = _with_whole_id(row, columns) if ids_restart else row
                turns = _turns(named, columns, speakers.get(_role(row, columns)))
                source.skipped += not turns
                yield from ((line, turn) for turn in turns)
        if marked:
            source.skipped += marked
            table.notes.append(f"Skipped {counted(marked)} marked as deleted.")

    sample = [(row, columns) for row in first if (columns := columns_of(tuple(row)))]
    speakers = _speakers({_role(*pair) for pair in sample}, any(columns.conversation for _, columns in sample))
    ids_restart = bool(speakers) and _ids_restart(sample)
    table.rows = rows(table.rows)
    return source


def _first_column(columns: tuple[str, ...], names: Iterable[str]) -> str | None:
    return next(filter(None, (find_column(columns, name) for name in names)), None)


def _is_set(mark: object) -> bool:
    return is_true(mark) or (len(str(mark)) > len("false") and stored_time(mark) is not None)


def _role(row: Row, columns: _Columns) -> str:
    return role_among(row[column] for column in columns.roles)


def _is_dialogue(roles: set[str]) -> bool:
    return {SPEAKERS.get(role) for role in roles - _ALSO_JOBS} >= {"user", "assistant"}


def _ids_restart(sample: list[tuple[Row, _Columns]]) -> bool:
    """Whether each conversation numbers its turns anew, so that one's turn would pass for an edit of another's."""
    turns = {
        (str(row[columns.conversation]), str(row[columns.id]))
        for row, columns in sample
        if columns.conversation and columns.id and _role(row, columns) and not is_blank(row[columns.id])
    }
    return len({number for _, number in turns}) < len(turns)


def _with_whole_id(row: Row, columns: _Columns) -> Row:
    if not (columns.conversation and columns.id) or is_blank(row[columns.id]):
        return row
    return {**row, columns.id: short_id(f"{row[columns.conversation]}/{row[columns.id]}")}


def _speakers(roles: set[str], has_conversations: bool) -> dict[str, Speaker]:
    """Who each role stands for; nobody if the roles are those of a table of staff."""
    has_person = any(SPEAKERS.get(role) == "user" for role in roles)
    is_chat = _is_dialogue(roles) or (has_conversations and (has_person or "assistant" in roles))
    if is_chat or roles <= {"", *SPEAKERS}:
        return {role: speaker for role, speaker in SPEAKERS.items() if has_person or role not in _ALSO_JOBS}
    return {}


def _turns(row: Row, columns: _Columns, speaker: Speaker | None) -> list[Row]:
    """The person's row stays as it is, unless its text is a list of blocks or a whole message."""
    turns = [(speaker, row)]
    if (
        speaker
        and (text := columns.text)
        and (isinstance(row[text], list | dict) or (speaker != "user" and is_blank(row[text])))
    ):
        calls = row.get("tool_calls") if isinstance(row.get("tool_calls"), list) else None
        content = row[text].get("content", row[text]) if isinstance(row[text], dict) else row[text]
        message = {"role": speaker, "content": content, "tool_calls": calls}
        turns = [(turn.speaker, {**row, text: turn.text}) for turn in said(message)]
    session = (columns.conversation and row[columns.conversation]) or "imported"
    return [turn if who is None or who == "user" else Turn(turn, who, session) for who, turn in turns]
