"""Check what enrichment inferred, which a recount takes as given."""

from memsync_pipeline.enrich.topics.model import load
from memsync_pipeline.errors import StoreError
from memsync_pipeline.operations.verification.damage import is_json
from memsync_pipeline.store import Db

_FACTS = "FROM scopes s CROSS JOIN facts f WHERE s.tenant_id = :tenant AND f.scope_id = s.scope_id"


def enrichment_fault(db: Db, tenant_id: str) -> str | None:
    """What is wrong with the tenant's memories that only enriching them again can mend."""
    without_topic = "NOT EXISTS (SELECT 1 FROM topics t WHERE t.topic_id = f.topic_id)"
    if db.first(f"SELECT 1 {_FACTS} AND {without_topic} LIMIT 1", tenant=tenant_id):
        return "are in topics that do not exist"
    model = db.value("SELECT model FROM topic_models WHERE tenant_id = :tenant", tenant=tenant_id)
    try:
        load(bytes(model or b""), "")
    except StoreError:
        return "have a topic model that cannot be read"
    with db.run(f"SELECT f.analysis {_FACTS}", tenant=tenant_id) as analyses:
        if not all(is_json(analysis) for (analysis,) in analyses):
            return "have an analysis that cannot be read"
    return None
