"""The hash behind the ledger, derived ids and erasures. It is stored, so it must never change between releases."""

import hashlib

import orjson

DIGEST_BYTES = 16


def digest(parts: object) -> bytes:
    return hashlib.blake2b(orjson.dumps(parts), digest_size=DIGEST_BYTES).digest()
