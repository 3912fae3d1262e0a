"""A tenant's snapshot as its end users may see it: only what several of them share, in no one user's words."""

import orjson

from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES, Evidence
from memsync_pipeline.model.snapshot import INSIGHT_LISTS, SnapshotContent, each_insight
from memsync_pipeline.sample.privacy import SHARED_BY
from memsync_pipeline.settings import Settings
from memsync_pipeline.snapshots.stored import StoredSnapshot
from memsync_pipeline.store import Store
from memsync_pipeline.synthesis.builtin import BuiltinSynthesiser


def shared_content(evidence: Evidence, settings: Settings) -> SnapshotContent | None:
    """Written with each synthesis of a tenant that has users enough, so that reading it is one query.

    A language model is never asked: nothing could check that its sentences give nobody away.
    """
    whole, least = evidence.totals.get((MEMORIES, ALL_TOPICS)), max(SHARED_BY, settings.min_users)
    if evidence.scope.user_id is not None or whole is None or whole.users < least:
        return None
    content = BuiltinSynthesiser(settings.model_copy(update={"min_users": least})).synthesise(evidence)["content"]
    # A content type is whatever its writer called it.
    content["profiles"] = {}
    for _, insight in each_insight(content):
        insight.pop("content_type", None)
    return content


def as_end_user_sees(store: Store, tenant: StoredSnapshot) -> StoredSnapshot:
    """`tenant` is the tenant's whole snapshot, just read. Every end user gets the same."""
    with store.read() as db:
        content = db.value(
            """SELECT shared_content FROM scopes s JOIN syntheses y ON y.scope_id = s.scope_id
               WHERE tenant_id = :tenant_id AND user_id = :user_id""",
            **tenant.scope.key,
        )
    if content is None:
        empty = BuiltinSynthesiser(store.settings).synthesise(Evidence(tenant.scope, None, [], {}, {}))["content"]
        reason = f"An end user is shown only what {max(SHARED_BY, store.settings.min_users)} or more users share."
        empty["summary"], empty["not_assessed"] = reason, dict.fromkeys(INSIGHT_LISTS.values(), reason)
        whole = tenant.parsed()
        empty["memory_count"], empty["user_count"] = whole["memory_count"], whole["user_count"]
        content = orjson.dumps(empty).decode()
    return tenant._replace(content=content)
