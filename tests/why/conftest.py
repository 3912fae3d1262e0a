import pytest

from memsync_pipeline.enrich import enrich
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.store.memories import store_memory


@pytest.fixture
def put(store):
    """Store a memory under `name`. A keyword that is a relation becomes an edge; any other goes into its meta."""
    from memsync_pipeline.model.why.meta import RELATIONS

    def write(name, text=None, *, user="ada", tenant="acme", **meta):
        edges = [{"relation": key, "target_id": meta.pop(key)} for key in list(meta) if key in RELATIONS]
        meta |= {"edges": edges} if edges else {}
        memory = {"id": name, "text": text or f"The note called {name}", "meta": meta or None}
        return store_memory(store, Scope(tenant, user), memory).memory

    return write


@pytest.fixture
def sql(store):
    def run(statement, **params):
        with store.write() as db:
            result = db.run(statement, **params)
            return [tuple(row) for row in result] if statement.lstrip().startswith("SELECT") else None

    return run


@pytest.fixture
def standings(store, sql):
    """Each decision's standing, by its id, once enrichment has caught up."""

    def read(tenant="acme"):
        assert enrich(store, [Scope(tenant)]) == {}
        query = """SELECT m.source_id, s.standing FROM standings s JOIN memories m ON m.memory_id = s.memory_id
                   WHERE s.tenant_id = :tenant AND s.is_decision = 1"""
        return dict(sql(query, tenant=tenant))

    return read
