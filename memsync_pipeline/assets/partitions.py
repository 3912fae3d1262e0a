"""Scopes as Dagster partitions: `tenant/user` and `tenant`, percent-encoded."""

import re
from collections.abc import Sequence
from typing import Literal
from urllib.parse import unquote

import dagster as dg
from sqlalchemy.exc import IntegrityError

from memsync_pipeline.assets.decorators import Namespace
from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model.scope import Scope, checked_scope
from memsync_pipeline.snapshots.freshness import all_scopes
from memsync_pipeline.store import Store
from memsync_pipeline.store.sets import chunks

Kind = Literal["user", "tenant"]
KINDS: tuple[Kind, ...] = ("user", "tenant")

_KEYS_PER_STATEMENT = 5000
# Letters of any script stay readable. Dagster gives `...`, `|`, commas and brackets a meaning, and paths give `..` one.
_ESCAPED = re.compile(r"[^\w@.-]|(?<!\w)\.|\.(?!\w)")


def _escape(text: str) -> str:
    return _ESCAPED.sub(lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), text)


def partition_key(scope: Scope) -> str:
    return "/".join(_escape(part) for part in scope if part is not None)


def scope_of(key: str, kind: Kind) -> Scope:
    parts = [unquote(part) for part in key.split("/")]
    if len(parts) != (2 if kind == "user" else 1) or partition_key(checked_scope(*parts)) != key:
        example = "acme/o%27brien" if kind == "user" else "acme%20corp"
        raise InvalidInput(f"{key!r} is not the key of a {kind} partition. Write it percent-encoded, like {example}.")
    return Scope(*parts)


def missing_scopes(store: Store, scopes: Sequence[Scope]) -> dict[Scope, str]:
    """Those that the store does not know, each with a message. The UI lets anyone type a new partition."""
    known = set(all_scopes(store))
    advice = "Check the partition key: `memsync show` lists them all."
    return {scope: f"There is no such {scope.kind} in the store. {advice}" for scope in scopes if scope not in known}


def sync_partitions(namespace: Namespace, instance: dg.DagsterInstance, store: Store) -> None:
    """Add a partition for each new scope, and remove those of erased ones."""
    # Read before the scopes, or a partition that another process adds meanwhile would look erased.
    registered = {kind: set(instance.get_dynamic_partitions(namespace.name(f"{kind}s"))) for kind in KINDS}
    scopes = all_scopes(store)
    for kind in KINDS:
        name = namespace.name(f"{kind}s")
        keys = [partition_key(scope) for scope in scopes if scope.kind == kind]
        for some in chunks([key for key in keys if key not in registered[kind]], _KEYS_PER_STATEMENT):
            try:
                instance.add_dynamic_partitions(name, some)
            except IntegrityError:  # another process added one of them first
                instance.add_dynamic_partitions(name, some)
        for key in registered[kind].difference(keys):
            instance.delete_dynamic_partition(name, key)
