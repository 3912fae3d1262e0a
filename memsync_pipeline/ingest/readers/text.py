"""Bytes as text."""

import codecs
import io
from collections.abc import Iterator
from functools import partial
from typing import IO

import charset_normalizer

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.source import MAX_ROW_BYTES

_SAMPLE_BYTES = 2**16
_UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_MOST_MESS = 1.0
"""By charset-normalizer's measure, accent-heavy Western text stays below this, and misread Cyrillic is above."""


class TextFile:
    """A text file that can be read more than once."""

    def __init__(self, name: str, file: IO[bytes], encoding: str | None = None) -> None:
        self.name = name
        try:
            self.encoding = codecs.lookup(encoding or _encoding(name, file)).name
            self._text = io.TextIOWrapper(file, self.encoding)
        except LookupError:
            raise InvalidInput(f"The encoding {encoding!r} is unknown. Use a name like cp1251 or shift_jis.") from None
        self.head = self.from_start().read(_SAMPLE_BYTES)

    def from_start(self) -> IO[str]:
        self._text.seek(0)
        if self._text.read(1) != "\ufeff":
            self._text.seek(0)
        return self._text

    def lines(self) -> Iterator[str]:
        """Lines with their endings. One past the row limit is cut to just over it."""
        read = partial(self.from_start().readline, MAX_ROW_BYTES + 1)
        for line in iter(read, ""):
            yield line
            while len(line) > MAX_ROW_BYTES and not line.endswith("\n"):
                line = read()


def _encoding(name: str, file: IO[bytes]) -> str:
    file.seek(0)
    blocks = iter(partial(file.read, _SAMPLE_BYTES), b"")
    sample = next((block for block in blocks if not block.isascii() or 0 in block), b"")
    # Asked about UTF-8 that is short ("£5") or has one damaged byte, the library says Windows-1252 and garbles it.
    text = sample.decode(errors="replace")
    if 0 not in sample[:64] and text.count("\ufffd") * 2 <= len(text) - len(text.encode("ascii", "ignore")):
        return "utf-8"
    choices = _UNICODE if 0 in sample else ["utf_16", "cp1252"]
    best = charset_normalizer.from_bytes(sample, cp_isolation=choices, threshold=_MOST_MESS).best()
    if best is None:
        raise InvalidInput(f"{name} is not text in Unicode or Windows-1252. Save it as UTF-8, or pass --encoding.")
    return best.encoding
