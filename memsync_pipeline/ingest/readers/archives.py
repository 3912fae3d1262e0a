"""The files of a folder or a zip archive, within limits."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZipFile, ZipInfo

from memsync_pipeline.errors import InvalidInput

MAX_FILES = 100_000
MAX_UNPACKED_BYTES = 4 * 2**30
MAX_EXPANSION = 100
_ANY_EXPANSION_UP_TO = 4 * 2**20

Members = dict[str, Callable[[], IO[bytes]]]
"""What opens each file, by its path within the folder or archive."""


def folder_members(folder: Path) -> Members:
    """Links are not followed: they may lead out of the folder."""

    def files() -> Iterator[Path]:
        for parent, folders, names in os.walk(folder, onerror=_unreadable):
            folders[:] = filter(_is_content, folders)
            yield from (Path(parent, name) for name in filter(_is_content, names))

    paths = list(islice(files(), MAX_FILES + 1))
    _check_count(str(folder), len(paths))
    plain = (path for path in sorted(paths) if path.is_file() and not path.is_symlink())
    return {path.relative_to(folder).as_posix(): partial(_opened, path) for path in plain}


def zip_members(name: str, archive: ZipFile) -> Members:
    _check_count(name, len(archive.infolist()))
    unpacked = packed = 0

    def opened(member: ZipInfo) -> IO[bytes]:
        nonlocal unpacked, packed
        if member.flag_bits & 1:
            raise InvalidInput(f"{name} is protected by a password. Unpack it first.")
        unpacked, packed = unpacked + member.file_size, packed + member.compress_size
        check_expansion(name, unpacked, packed)
        return archive.open(member)

    paths = {PurePosixPath(member.filename.replace("\\", "/")): member for member in archive.infolist()}
    return {
        str(path): partial(opened, member)
        for path, member in sorted(paths.items(), key=lambda pair: pair[0])
        if not member.is_dir() and all(map(_is_content, path.parts))
    }


def check_expansion(name: str, unpacked: int, packed: int) -> None:
    """The sizes are those that the archive states, beyond which `zipfile` reads nothing."""
    if unpacked > min(MAX_UNPACKED_BYTES, max(_ANY_EXPANSION_UP_TO, MAX_EXPANSION * packed)):
        raise InvalidInput(
            f"{name} unpacks to {unpacked >> 20:,} MiB, and the limit is {MAX_EXPANSION} times its packed size or "
            f"{MAX_UNPACKED_BYTES >> 30} GiB. Unpack it yourself or, if it is a workbook, save it as CSV."
        )


def _check_count(name: str, files: int) -> None:
    if files > MAX_FILES:
        raise InvalidInput(f"{name} holds more than {MAX_FILES:,} files. Load a part of it at a time.")


def _is_content(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "node_modules")


def _opened(path: Path) -> IO[bytes]:
    return path.open("rb")


def _unreadable(error: OSError) -> None:
    raise error
