"""Step through a JSON document one value at a time, knowing each one's line.

The standard decoder does the parsing. Unlike a streaming parser, this can pass over one broken or oversized row.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.readers.text import TextFile
from memsync_pipeline.ingest.rejected import MAX_RAW_LENGTH
from memsync_pipeline.ingest.source import MAX_ROW_BYTES, TOO_LONG, Unreadable

_BLOCK = 2**20
_MARGIN = 2**10
_DECODER = json.JSONDecoder(parse_constant=lambda _: None, strict=False)
FILLER = re.compile(r"(?:[\s\ufeff\x1a]|(?://|```)[^\r\n]*)*+")
"""White space, byte-order marks, comments, and the code fence around JSON that was copied from a page."""
_STRING_CONTENT = re.compile(r'(?:[^"\\]+|\\.)*+', re.DOTALL)
_STRUCTURE = re.compile(r'[][{}",\\]')


class Scanner:
    def __init__(self, file: TextFile) -> None:
        self._name = file.name
        self._file = file.from_start()
        self._break = "\n" if "\n" in file.head else "\r"
        self._buffer = ""
        self._at = 0
        self.line = 1

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            if space := FILLER.match(self._buffer, self._at):
                self._advance(space.end())
            # The margin keeps a number from being cut at the end of the buffer.
            if len(self._buffer) - self._at > _MARGIN or not self._read_more():
                return self._buffer[self._at : self._at + 1]

    def take(self, character: str) -> bool:
        found = self.peek() == character
        self._at += found
        return found

    def elements(self) -> Iterator[tuple[int, Any]]:
        """The values of the array that begins here."""
        for _ in self._members("[", "]"):
            yield self.line, self.value()

    def object_keys(self) -> Iterator[str]:
        """The keys of the object that begins here. The caller reads each one's value."""
        for _ in self._members("{", "}"):
            key = self.value()
            if not isinstance(key, str) or not self.take(":"):
                raise self._broken()
            yield key

    def peek_value(self) -> Any:
        """The value that begins here, or None if it is broken or past the row limit."""
        decoded = self._decode()
        return None if isinstance(decoded, str) else decoded[0]

    def value(self) -> Any:
        decoded = self._decode()
        if isinstance(decoded, str):
            return Unreadable(decoded, self._skip())
        self._advance(decoded[1])
        return decoded[0]

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self.take(opening)
        while not self.take(closing):
            yield
            if not self.take(",") and self.peek() != closing:
                raise self._broken()

    def _decode(self) -> tuple[Any, int] | str:
        """The value and its end, or why there is none."""
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
                return (value, end) if end - self._at <= MAX_ROW_BYTES else TOO_LONG
            except json.JSONDecodeError as error:
                ran_out = error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - _MARGIN
                if ran_out and len(self._buffer) - self._at > MAX_ROW_BYTES:
                    return TOO_LONG
                if not ran_out or not self._read_more():
                    return f"the row is not valid JSON ({error.msg}). Correct it."
            except (ValueError, RecursionError):
                return "the row holds a huge number or is nested too deeply. Correct it."

    def _skip(self) -> str:
        """Pass over a value by its brackets and quotes alone, and return its beginning."""
        broken = self._broken()
        raw, depth, quoted, position = "", 0, False, self._at
        while True:
            if quoted and (inside := _STRING_CONTENT.match(self._buffer, position)):
                position = max(position, inside.end())
            mark = _STRUCTURE.search(self._buffer, position)
            if mark is None:
                overshoot = max(0, position - len(self._buffer))
                raw = (raw + self._buffer[self._at :])[:MAX_RAW_LENGTH]
                self._advance(len(self._buffer))
                if not self._read_more():
                    raise broken
                position = overshoot
                continue
            position = mark.end() + (mark[0] == "\\")
            quoted ^= mark[0] == '"'
            if quoted or mark[0] in '"\\':
                continue
            closed = depth == 1 and mark[0] in "]}"
            if closed or (depth == 0 and mark[0] in ",]}"):
                end = mark.end() if closed else mark.start()
                raw = (raw + self._buffer[self._at : end])[:MAX_RAW_LENGTH]
                if not raw:
                    raise broken
                self._advance(end)
                return raw
            depth += (mark[0] in "[{") - (mark[0] in "]}")

    def _advance(self, end: int) -> None:
        self.line += self._buffer.count(self._break, self._at, end)
        self._at = end

    def _read_more(self) -> bool:
        if block := self._file.read(_BLOCK):
            self._buffer, self._at = self._buffer[self._at :] + block, 0
        return bool(block)

    def _broken(self) -> InvalidInput:
        return InvalidInput(
            f"{self._name}, line {self.line}: the JSON is broken or cut off here. Nothing was loaded. Export it again."
        )
