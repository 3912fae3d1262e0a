"""JSON Lines, and JSON documents of any size: an array of rows, or an envelope around one."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, repeat
from operator import itemgetter
from typing import Any

import ijson

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.normalize.columns import find_column, has_field
from memsync_pipeline.ingest.normalize.values import load_json, standard_json
from memsync_pipeline.ingest.readers.text import TextFile
from memsync_pipeline.ingest.source import MAX_ROW_BYTES, TOO_LONG, Numbered, Row, Table, Unreadable

MAX_VALUE_BYTES = 64 * 2**20
"""A whole conversation or agent file may stand where a row would."""

MAX_DEPTH = 250

_ROW_LISTS = frozenset(
    {"results", "memories", "items", "data", "rows", "records", "events", "recalls"}
    | {"entities", "relations", "edges", "entity_edges", "facts", "episodes", "passages"}
    | {"conversations", "chats", "sessions", "threads"}
)
_LOOKS_LIKE_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[]{"]|"\{)')
_JOINT = re.compile(r'(?<=\})[\s\ufeff]*(?=\{\s*")')
_LONG_NUMBER = re.compile(r'"(?<!\\"):\s?(\d{19,})(?![\d.eE])')
_FENCE = re.compile(r"^```.*", re.MULTILINE)
_LINE_WITH_A_BRACE = re.compile(r"\n(?=[^\n{]*+\{)")
_NEXT_ROW_BEGINS = re.compile(r"\s*\},\s*\{")
_DEPTHS = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_DEEPEST_ENVELOPE = 5
_PADDING = " \t\n\ufeff\x1a"
_PIECE = 2**16
_MOST_KEYS = 1_000
_PARSING = {"use_float": True, "multiple_values": True, "allow_comments": True}


class _Broken(InvalidInput):
    pass


def is_json(file: TextFile, suffix: str) -> bool:
    return suffix in (".json", ".jsonl", ".ndjson") or _LOOKS_LIKE_JSON.match(file.head) is not None


def read_json(file: TextFile) -> Table:
    lines = filter(None, map(_content, file.lines()))
    first = next(lines, "")
    second = next(lines, "") if len(first) < MAX_ROW_BYTES else ""
    table = Table(file.name, (), "JSON")
    whole = False
    with suppress(InvalidInput):
        value = load_json(first.removesuffix(",")) if len(first) < MAX_ROW_BYTES and first[:1] != "[" else None
        whole = isinstance(value, str) or (isinstance(value, dict) and not _row_lists(value))
    if whole or not first or (first[0] == second[:1] == "{" and not first.endswith(("[", ","))):
        table.format, table.rows = "JSON Lines", _line_rows(file, table.envelope)
    else:
        table.unit = "line" if second else "row"
        table.rows = _document_rows(file, table, is_array=first[0] == "[")
    return table


def _content(line: str) -> str:
    """Without the byte-order marks of joined files, comments, and the fence around JSON copied from a page."""
    return "" if line.startswith(("```", "//")) else line.strip(_PADDING)


def _line_rows(file: TextFile, envelope: dict[str, Any]) -> Iterator[Numbered]:
    for number, line in enumerate(file.lines(), 1):
        if len(line) > MAX_ROW_BYTES:
            yield number, Unreadable(TOO_LONG, line)
        elif text := _content(line).removesuffix(","):
            try:
                values = _values_on(text)
            except InvalidInput as error:
                yield number, Unreadable(f"the line {error}", text, cut_off=not line.endswith("\n"))
                continue
            for value in values:
                if type(value) is dict and _ROW_LISTS.isdisjoint(value):
                    yield number, value
                else:
                    yield from ((number, row) for row in _unwrapped(value, envelope))


def _values_on(line: str) -> list[Any]:
    try:
        return [load_json(line)]
    except InvalidInput:
        # Appending to a file that lacks its last line break puts two rows on a line.
        with suppress(InvalidInput):
            return list(map(load_json, _JOINT.split(line)))
        raise


def _row_lists(value: object, depth: int = 0) -> list[str]:
    """The keys under which an envelope holds rows, or another envelope. A row has none."""
    if not isinstance(value, dict) or _ROW_LISTS.isdisjoint(value) or depth > _DEEPEST_ENVELOPE:
        return []
    if has_field((key for key in value if key not in ("message", "note")), "text"):
        return []
    # Alone, `entities` is a field of a row. Beside Mem0's results, the graph is derived from them.
    is_graph = "entities" in value and "relations" in value and "results" not in value
    keys = _ROW_LISTS if is_graph else _ROW_LISTS - {"entities", "relations"}
    keys -= {"conversations"} if _is_chat(value.get("conversations")) else set()
    return [key for key in value if key in keys and (isinstance(value[key], list) or _row_lists(value[key], depth + 1))]


def _is_chat(value: object) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and ("role" in first or first.keys() >= {"from", "value"})


def _lists(page: Row, envelope: dict[str, Any], path: str = "") -> Iterator[tuple[str, list[Any], Row]]:
    """Each list of rows in an envelope, with its path and the tenant and user that its rows inherit."""
    envelope.update({key: item for key, item in page.items() if key not in _ROW_LISTS})
    owner = {field: page[key] for field in ("tenant_id", "user_id") if (key := find_column(page, field))}
    for key in _row_lists(page):
        envelope["rows"] = key
        if isinstance(page[key], list):
            yield f"{path}{key}", page[key], owner
        else:
            yield from ((at, rows, owner | {**own}) for at, rows, own in _lists(page[key], envelope, f"{path}{key}."))


def _unwrapped(value: Any, envelope: dict[str, Any], owner: Row | None = None) -> Iterator[Row | Unreadable]:
    """A row, or the rows of a page of results that stands where a row would."""
    if isinstance(value, str):  # JSON that was encoded twice, as Letta's exports are
        with suppress(InvalidInput):
            value = load_json(value)
    if _is_chat(value):
        value = {"messages": value}
    if not isinstance(value, dict):
        yield Unreadable('the row is not a JSON object. Write it like {"text": "..."}.', value)
        return
    if owner:
        value |= {field: name for field, name in owner.items() if not has_field(value, field)}
    if not _row_lists(value):
        yield value
        return
    for _, rows, inherited in _lists(value, envelope):
        for row in rows:
            yield from _unwrapped(row, envelope, inherited)


def _document_rows(file: TextFile, table: Table, *, is_array: bool) -> Iterator[Numbered]:
    # An envelope may name its user after the rows, so a first pass collects what is around them.
    try:
        page = _outline(file)
    except _Broken:
        for _ in _parsed(file.name, _pieces(file), ijson.basic_parse_coro):  # fails again, nearer to the fault
            pass
        raise
    places = [(f"{path}.item", owner) for path, _, owner in _lists(page, table.envelope)] if _row_lists(page) else []
    position = 0
    for prefix, owner in places or [("item" if is_array else "", {})]:
        opening = f'"{prefix.split(".")[-2]}"' if places else None
        start = None
        for line, piece, values in _parsed(file.name, _pieces(file), ijson.items_coro, prefix):
            # The parser tells no lines. A row begins at the first brace since its list began or the last row ended.
            start = start or (line if "{" in piece else None)
            if opening and opening in piece and piece.rstrip().endswith("["):
                start = opening = None
            for value in values:
                for row in _unwrapped(value, table.envelope, owner):
                    position += 1
                    yield (start or line) if table.unit == "line" else position, row
                start, opening = line if _NEXT_ROW_BEGINS.match(piece) else None, None


def _outline(file: TextFile) -> Row:
    """The file's one object, with only the keys that lead to rows opened and its lists left empty.

    Nothing for an array, or for objects that come one after another.
    """
    builder, kept, depth, skip_below, key = ijson.ObjectBuilder(), 0, 0, MAX_DEPTH, None
    for line, _, events in _parsed(file.name, _blocks(file), ijson.basic_parse_coro):
        steps = map(_DEPTHS.get, map(itemgetter(0), events), repeat(0))
        depths = list(accumulate(steps, initial=depth))
        if skip_below <= min(depths) and max(depths) <= MAX_DEPTH:  # all inside a list, as most of a file is
            depth = depths[-1]
            continue
        for event, value in events:
            depth += (step := _DEPTHS.get(event, 0))
            if depth > MAX_DEPTH:
                raise InvalidInput(f"{file.name}, line {line}: the JSON is nested over {MAX_DEPTH} deep. Flatten it.")
            if depth >= skip_below or kept > _MOST_KEYS:
                continue
            is_second = kept and step == depth == 1
            kept, skip_below = _MOST_KEYS + 1 if is_second else kept + 1, MAX_DEPTH
            if event == "start_array" or (event == "start_map" and depth > 1 and key not in _ROW_LISTS):
                skip_below = depth
            key = value if event == "map_key" else key
            builder.event(event, value)
    return builder.value if 0 < kept <= _MOST_KEYS and isinstance(builder.value, dict) else {}


def _blocks(file: TextFile) -> Iterator[tuple[int, str]]:
    """The text as the parser takes it, a block at a time, with the number of each block's first line."""
    text, line, rest = file.from_start(), 1, ""
    while block := rest + (more := text.read(_PIECE)):
        # Cut at the end of a line or at a comma, so that no word that is mended here is split.
        cut = (block.rfind("\n") + 1 or block.rfind(",") + 1 or len(block)) if more else len(block)
        block, rest = block[:cut], block[cut:]
        # The parser's integers end at 63 bits, so a longer one, which is an id, is passed as text.
        block = _LONG_NUMBER.sub(lambda n: n[0] if int(n[1][:20]) < 2**63 else f'":"{n[1]}"', standard_json(block))
        yield line, (_FENCE.sub("", block) if "```" in block else block).removesuffix("\x1a")
        line += block.count("\n")


def _pieces(file: TextFile) -> Iterator[tuple[int, str]]:
    """The same, cut before each line where a row may begin."""
    for line, block in _blocks(file):
        *pieces, last = _LINE_WITH_A_BRACE.split(block)
        for piece in pieces:
            yield line, f"{piece}\n"
            line += piece.count("\n") + 1
        yield line, last


def _parsed(
    name: str, pieces: Iterator[tuple[int, str]], parser: Any, *arguments: str
) -> Iterator[tuple[int, str, list[Any]]]:
    """Each piece, with what an ijson parser finished in it."""
    found = ijson.sendable_list()
    feed = parser(found, *arguments, **_PARSING)
    line, waiting = 1, 0
    try:
        for line, piece in pieces:
            if piece:
                feed.send(piece.encode())
            waiting = 0 if found else waiting + len(piece)
            if waiting > MAX_VALUE_BYTES:
                raise InvalidInput(f"{name} has a JSON value of over {MAX_VALUE_BYTES >> 20} MiB. Split it.")
            yield line, piece, found
            found.clear()
        feed.close()
    except ijson.JSONError as error:
        cause = str(error).partition("\n")[0].rpartition(": ")[2].rstrip(".")
        raise _Broken(
            f"{name}, from line {line}: the JSON is broken or cut off ({cause}). Nothing was loaded. "
            "Look for a stray comma or quote there, or export it again."
        ) from None
