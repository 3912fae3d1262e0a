"""Mask, once, the snapshots and feed entries that were written before secrets were masked."""

import re
from collections import defaultdict
from typing import Any

import orjson

from memsync_pipeline.store import Db, Store
from memsync_pipeline.text.masking import SECRET, mask

_PROSE = ("", "title", "text", "summary", "excerpt", "rationale")
_WORD = re.compile(r"(?<![\w\[])\w{4,}")


def mask_earlier_outputs(store: Store) -> None:
    """Call it before serving history. With nothing left to do, it reads one empty table."""
    with store.read() as db:
        tenants = db.column("SELECT tenant_id FROM unmasked_tenants")
    for tenant_id in tenants:
        with store.read() as db:
            secrets = _secret_words(db, tenant_id)
            scopes = db.all("SELECT scope_id, user_id FROM scopes WHERE tenant_id = :tenant", tenant=tenant_id)
        for scope_id, user_id in scopes:
            with store.write() as db:
                _mask_scope(db, scope_id, secrets[user_id])
        with store.write() as db:
            db.run("DELETE FROM unmasked_tenants WHERE tenant_id = :tenant", tenant=tenant_id)


def _secret_words(db: Db, tenant_id: str) -> defaultdict[str, set[str]]:
    """By user, and all of them under ''. A title or a cut quote may hold a secret without what gave it away."""
    secrets: defaultdict[str, set[str]] = defaultdict(set)
    for table in ("memories", "revisions"):
        for user_id, text in db.run(f"SELECT user_id, text FROM {table} WHERE tenant_id = :tenant", tenant=tenant_id):
            if isinstance(text, str) and (masked := mask(text)) != text:
                # The names in an address are words that history may rightly hold.
                plain = " ".join(part for part in text.split() if "@" not in part or ":" in part)
                hidden = set(_WORD.findall(plain.casefold())) - set(_WORD.findall(masked.casefold()))
                secrets[user_id] |= hidden
                secrets[""] |= hidden
    return secrets


def _mask_scope(db: Db, scope_id: int, secrets: set[str]) -> None:
    def masked(value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: masked(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [masked(item, name) for item in value]
        if isinstance(value, str) and name in _PROSE:
            return _WORD.sub(lambda word: SECRET if word[0].casefold() in secrets else word[0], mask(value))
        return value

    def masked_json(stored: str) -> str:
        try:
            return orjson.dumps(masked(orjson.loads(stored))).decode()
        except orjson.JSONDecodeError:
            return stored  # `memsync verify` reports it

    for table, key, column, rewrite in (
        ("snapshots", "snapshot_id", "content", masked_json),
        ("syntheses", "scope_id", "content_groups", masked_json),
        ("syntheses", "scope_id", "topic_titles", masked_json),
        ("insight_changes", "change_id", "title", masked),
        ("insight_changes", "change_id", "text", masked),
    ):
        rows = db.all(f"SELECT {key}, {column} FROM {table} WHERE scope_id = :id", id=scope_id)
        changed = [(new, row_key) for row_key, old in rows if (new := rewrite(old)) != old]
        db.many(f"UPDATE {table} SET {column} = ? WHERE {key} = ?", changed)
