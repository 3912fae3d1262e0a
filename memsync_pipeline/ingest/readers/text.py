"""Bytes as lines of text."""

import codecs
import io
from collections.abc import Iterator
from typing import IO

import charset_normalizer

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.source import MAX_ROW_BYTES

HEAD_LENGTH = 2**18
_SAMPLE_BYTES = 2**16
_MOST_MESS = 1.0
"""By charset-normalizer's measure, accent-heavy Western text stays below this, and misread Cyrillic is above."""
_UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]


class TextFile:
    """A text file that can be read more than once. Undecodable bytes become surrogates, which reject their row."""

    def __init__(self, name: str, file: IO[bytes], encoding: str | None = None) -> None:
        self.name = name
        try:
            self.encoding = codecs.lookup(encoding or _detect_encoding(name, file)).name
            self._text = io.TextIOWrapper(file, self.encoding, errors="surrogateescape", newline="")
        except LookupError:
            raise InvalidInput(f"The encoding {encoding!r} is unknown. Use a name like cp1251 or shift_jis.") from None
        self.head = self.from_start().read(HEAD_LENGTH)

    def from_start(self) -> IO[str]:
        self._text.seek(0)
        if self._text.read(1) != "\ufeff":
            self._text.seek(0)
        return self._text

    def lines(self) -> Iterator[str]:
        """Lines with their endings. One past the row limit is cut to just over it."""
        text = self.from_start()
        while line := text.readline(MAX_ROW_BYTES + 1):
            rest = line
            while len(rest) > MAX_ROW_BYTES and rest[-1] not in "\r\n":
                rest = text.readline(MAX_ROW_BYTES + 1)
            yield line


def _detect_encoding(name: str, file: IO[bytes]) -> str:
    file.seek(0)
    head = file.read(_SAMPLE_BYTES)
    if head.count(0) > len(head) // 8 or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        sample, candidates = head[:4096], _UNICODE
    else:
        sample, candidates = _beyond_ascii(file), ["cp1252"]
        readable = sample.decode(errors="replace")
        # A UTF-8 file with a few damaged bytes is still one: only their rows are at fault.
        if readable.count("\ufffd") * 2 <= sum(not character.isascii() for character in readable):
            return "utf-8"
    best = charset_normalizer.from_bytes(sample, cp_isolation=candidates, threshold=_MOST_MESS).best()
    if best is None:
        raise InvalidInput(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8, or pass --encoding."
        )
    return best.encoding


def _beyond_ascii(file: IO[bytes]) -> bytes:
    """The first lines that tell encodings apart, which may be far down."""
    file.seek(0)
    sample = b""
    while len(sample) < _SAMPLE_BYTES and (block := file.read(_SAMPLE_BYTES)):
        block += file.readline(_SAMPLE_BYTES)
        if not block.isascii():
            sample += b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
    return sample
