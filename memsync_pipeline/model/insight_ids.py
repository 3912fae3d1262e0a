"""Insight ids."""

import hashlib

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import InsightKind


def insight_id(scope: Scope, kind: InsightKind, *subject: str | int | None) -> str:
    """An opaque id that depends on what the insight is about, not on its wording or its citations."""
    # No id can hold NUL, so different scopes never join to the same key.
    key = "\x00".join((scope.tenant_id, scope.user_id or "", kind, *map(str, subject)))
    return hashlib.blake2b(key.encode(), digest_size=10).hexdigest()
