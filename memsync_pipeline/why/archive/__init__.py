"""The CMA file format: JSON Lines between a header and a checksum, optionally encrypted as a whole."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model.fields import dump_json, exact_time, load_json
from memsync_pipeline.model.times import now

MAX_ARCHIVE_BYTES = 512 * 1024 * 1024
WRITTEN_IDS = "memsync_ids"
"""A key of exported meta: the caller's own id behind each UUID that stands in for one."""
HEADER_USER = "memsync_user_id"

Kind = Literal["memory_record", "raw_journal_record"]

_SALT_BYTES, _NONCE_BYTES, _TAG_BYTES = 16, 12, 16


class DamagedArchive(InvalidInput):
    """An archive cannot be decrypted or read in full, so none of it was imported."""

    @classmethod
    def because(cls, problem: str, advice: str = "Export or copy it again") -> "DamagedArchive":
        return cls(f"{problem.rstrip('.')}. Nothing was imported. {advice}.")


class Archive(NamedTuple):
    data: bytes
    record_count: int
    checksum: str


class Line(NamedTuple):
    number: int
    kind: Kind
    record: Any


def record_line(kind: Kind, record: dict[str, Any], *, version: str) -> bytes:
    return dump_json(record if version == "1.0" else {"kind": kind, "data": record}).encode() + b"\n"


def write_archive(
    memories: Sequence[bytes], entries: Sequence[bytes] | None, extra_header: dict[str, Any], key: str | None
) -> Archive:
    """Join lines from `record_line`: version 2.0 with a list of entries, even an empty one, and otherwise 1.0."""
    body, count = b"".join([*memories, *(entries or ())]), len(memories) + len(entries or ())
    header = {
        "version": "1.0" if entries is None else "2.0",
        "timestamp": exact_time(now()),
        "record_count": count,
        "curated_record_count": None if entries is None else len(memories),
        "raw_record_count": None if entries is None else len(entries),
    }
    checksum = hashlib.sha256(body).hexdigest()
    data = b"".join([f"{dump_json(header | extra_header)}\n".encode(), body, f'{{"checksum":"{checksum}"}}\n'.encode()])
    data = data if key is None else encrypt(data, key)
    if len(data) > MAX_ARCHIVE_BYTES:
        raise InvalidInput("The archive would be over 512 MiB, the format's limit. Export one user or store at a time.")
    return Archive(data, count, checksum)


def read_archive(data: bytes, key: str | None) -> tuple[dict[str, Any], Iterator[Line]]:
    """The header and the records, once the checksum and the count have been found right."""
    if len(data) > MAX_ARCHIVE_BYTES:
        raise DamagedArchive.because("The archive is over 512 MiB", "Export one user or store at a time")
    if key is not None and _header(data) is None:
        data = decrypt(data, key)
    header = _header(data)
    if header is None:
        raise DamagedArchive.because("Line 1 is not the header of a CMA archive", "If it is encrypted, give its key")
    if header["version"] not in ("1.0", "2.0"):
        raise DamagedArchive.because("The archive's version is unknown", "Use an archive of version 1.0 or 2.0")
    # `splitlines` would also split at a bare CR.
    numbered = enumerate((line.removesuffix(b"\r") for line in data.split(b"\n")), 1)
    lines = [(number, line) for number, line in numbered if number > 1 and line.strip()]
    footer = _object(lines.pop()[1]) if lines else None
    if footer is None or "checksum" not in footer:
        raise DamagedArchive.because("The archive ends without its checksum line, so it was cut short")
    digest = hashlib.sha256()
    for _, line in lines:
        digest.update(line + b"\n")
    if footer["checksum"] != digest.hexdigest():
        raise DamagedArchive.because("The archive's checksum does not match its records")
    if header["record_count"] != len(lines):
        raise DamagedArchive.because(f"The archive has {len(lines)} records, which is not its header's record_count")
    return header, (_line(number, line, header["version"]) for number, line in lines)


def is_archive(head: bytes) -> bool:
    """Whether a file that starts with these bytes is a plain archive. Nothing marks an encrypted one."""
    return _header(head) is not None


def _object(line: bytes) -> dict[str, Any] | None:
    try:
        value = load_json("The line", line.decode("utf-8-sig"))
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _header(data: bytes) -> dict[str, Any] | None:
    header = _object(data[:65536].partition(b"\n")[0])
    return header if header is not None and {"version", "record_count"} <= header.keys() else None


def _line(number: int, line: bytes, version: str) -> Line:
    value = _object(line)
    if value is None:
        raise DamagedArchive.because(f"Line {number} is not a JSON object")
    if version == "1.0":
        return Line(number, "memory_record", value)
    if value.get("kind") not in ("memory_record", "raw_journal_record"):
        raise DamagedArchive.because(f"Line {number}: kind is neither memory_record nor raw_journal_record")
    return Line(number, value["kind"], value.get("data"))


def _cipher_key(passphrase: str, salt: bytes) -> bytes:
    from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

    if not passphrase:
        raise InvalidInput("The archive's key is empty. Give a passphrase.")
    stretcher = Argon2id(salt=b"cerememory-archive-v2", length=32, iterations=3, lanes=1, memory_cost=65536)
    salted = hashlib.sha256(salt + stretcher.derive(passphrase.encode(errors="surrogatepass"))).digest()
    return hashlib.sha256(salted + b"cerememory-archive-key-v2\x01").digest()


def encrypt(data: bytes, passphrase: str) -> bytes:
    from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

    salt, nonce = os.urandom(_SALT_BYTES), os.urandom(_NONCE_BYTES)
    return salt + nonce + ChaCha20Poly1305(_cipher_key(passphrase, salt)).encrypt(nonce, data, None)


def decrypt(data: bytes, passphrase: str) -> bytes:
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

    start = _SALT_BYTES + _NONCE_BYTES
    if len(data) < start + _TAG_BYTES:
        raise DamagedArchive.because("The file is too short to be an archive")
    cipher = ChaCha20Poly1305(_cipher_key(passphrase, data[:_SALT_BYTES]))
    try:
        return cipher.decrypt(data[_SALT_BYTES:start], data[start:], None)
    except InvalidTag:
        raise DamagedArchive.because("The key is wrong or the archive is damaged", "Check the key") from None
