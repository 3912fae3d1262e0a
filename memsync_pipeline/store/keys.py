"""API keys. Only a digest is stored, and every request is checked against the store, so a revocation is immediate."""

import hashlib
import secrets
from typing import NamedTuple

from memsync_pipeline.errors import InvalidInput, NotFound
from memsync_pipeline.model import times
from memsync_pipeline.model.scope import Scope, check_id
from memsync_pipeline.store import Db, Store

PREFIX = "msk_"


class Key(NamedTuple):
    key_id: str
    tenant_id: str
    user_id: str | None
    name: str | None
    created_at: str
    revoked_at: str | None


class KeyCheck(NamedTuple):
    required: bool
    """Whether a key has ever been created."""
    owner: Scope | None
    """Whose the key is, if it is valid."""


_COLUMNS = ", ".join(Key._fields)


def _digest(secret: str) -> str:
    # A key is 256 random bits, so a slow password hash would add nothing but time to each request.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_key(store: Store, owner: Scope, name: str | None = None) -> tuple[Key, str]:
    """The new key's entry, and the key itself, which cannot be had again."""
    key_id = secrets.token_hex(6)
    secret = f"{PREFIX}{key_id}_{secrets.token_hex(32)}"
    with store.write() as db:
        rows = db.all(
            f"""INSERT INTO api_keys (key_id, digest, tenant_id, user_id, name)
                VALUES (:key_id, :digest, :tenant_id, :user_id, :name) RETURNING {_COLUMNS}""",
            key_id=key_id,
            digest=_digest(secret),
            name=None if name is None else check_id("The key's name", name),
            **owner._asdict(),
        )
    return Key(*rows[0]), secret


def list_keys(store: Store, tenant_id: str | None = None) -> list[Key]:
    with store.read() as db:
        rows = db.all(f"SELECT {_COLUMNS} FROM api_keys WHERE tenant_id IS NOT NULL ORDER BY created_at, key_id")
    return [Key(*row) for row in rows if tenant_id in (None, row.tenant_id)]


def revoke_key(store: Store, key_or_id: str) -> Key:
    """Revoking a key again changes nothing."""
    key_id = key_or_id.removeprefix(PREFIX).partition("_")[0]
    if not (key_id.isascii() and key_id.isalnum()):
        raise InvalidInput("That is neither a key nor a key's id. `memsync keys list` shows the ids.")
    with store.write() as db:
        rows = db.all(
            f"""UPDATE api_keys SET revoked_at = coalesce(revoked_at, :now)
                WHERE key_id = :key_id AND tenant_id IS NOT NULL RETURNING {_COLUMNS}""",
            key_id=key_id,
            now=times.to_stored(times.now()),
        )
    if not rows:
        raise NotFound("There is no such key. `memsync keys list` shows the ids.")
    return Key(*rows[0])


def erase_keys(db: Db, tenant_id: str, user_id: str | None = None) -> int:
    """Revoke all keys of a tenant, or those bound to one user, and blank whose they were. Returns how many."""
    return db.run(
        "UPDATE api_keys SET tenant_id = NULL, user_id = NULL, name = NULL, revoked_at = coalesce(revoked_at, :now) "
        "WHERE tenant_id = :tenant_id" + ("" if user_id is None else " AND user_id = :user_id"),
        tenant_id=tenant_id,
        user_id=user_id,
        now=times.to_stored(times.now()),
    ).rowcount


def check_key(store: Store, secret: str | None) -> KeyCheck:
    with store.read() as db:
        required, tenant_id, user_id = db.run(
            """SELECT EXISTS (SELECT 1 FROM api_keys), k.tenant_id, k.user_id
               FROM (SELECT 1) one LEFT JOIN api_keys k ON k.digest = :digest AND k.revoked_at IS NULL""",
            digest=_digest(secret or ""),
        ).one()
    return KeyCheck(bool(required), None if tenant_id is None else Scope(tenant_id, user_id))
