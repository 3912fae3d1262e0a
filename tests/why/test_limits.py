"""Input past a limit is refused at once, and work below it stays bounded."""

import json
import subprocess
import sys

import pytest

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.why.meta import MAX_META_ITEMS
from memsync_pipeline.search.ranking import search
from memsync_pipeline.store.memories import store_memories, store_memory, update_memory
from memsync_pipeline.why import standing
from memsync_pipeline.why.archive import record_line, write_archive
from memsync_pipeline.why.archive.importing import import_archive
from memsync_pipeline.why.dream import dream_tick
from memsync_pipeline.why.journal import store_entries, store_entry
from tests.serving.builders import NO_SUCH_UUID, content

ADA = Scope("acme", "ada")
MARKS = "a" + "\u0301\u0316" * 51
EDGES = {"edges": [{"target_id": f"n{n}"} for n in range(MAX_META_ITEMS + 1)]}


def imported(store, text="Fine", meta=None):
    record = {"id": NO_SUCH_UUID, "store": "episodic", "content": content(text), "meta": meta}
    import_archive(
        store, ADA, write_archive([record_line("memory_record", record, version="1.0")], None, {}, None).data
    )


@pytest.mark.parametrize(
    ("fields", "reason"), [({"text": MARKS}, "100 combining marks"), ({"text": "Fine", "meta": EDGES}, "at most 1,000")]
)
def test_every_writer_refuses_what_is_past_a_limit(fields, reason, store, engine, put, sql):
    put("kept")

    for write in (
        lambda: store_memory(store, ADA, fields),
        lambda: update_memory(store, ADA, "kept", fields),
        lambda: store_entry(store, ADA, fields | {"session_id": "s"}),
        lambda: imported(store, **fields),
    ):
        with pytest.raises(InvalidInput, match=reason):
            write()

    assert engine.ingest([fields]).rejected == 1
    assert sql("SELECT text FROM memories UNION ALL SELECT text FROM journal") == [("The note called kept",)]


@pytest.mark.parametrize("query", [MARKS, "\u0f73" * 101, "a" + "\uff9e\u0316" * 51])
def test_a_query_with_a_long_run_of_marks_is_refused(query, store):
    with pytest.raises(InvalidInput, match="combining marks"):
        search(store, ADA, query)


CAPPED = """
import resource
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.pipeline.why import explain, walk
from memsync_pipeline.search.ranking import search
from memsync_pipeline.store import open_store

resource.setrlimit(resource.RLIMIT_DATA, (1536 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (90,) * 2)
with open_store() as store:
    ada = Scope("acme", "ada")
    tree = explain(store, ada, "huge")
    print(len(tree["because"]) + tree["omitted"], len(walk(store, ada, "huge").links))
    print(len(search(store, ada, "heron").hits))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
@pytest.mark.e2e
def test_what_plain_sql_stores_past_the_limits_is_read_under_a_cap_on_memory(sql):
    meta = json.dumps({"edges": [{"target_id": f"n{n}", "relation": "derived_from"} for n in range(60_000)]})
    insert = (
        "INSERT INTO memories (tenant_id, user_id, source_id, text, meta) VALUES ('acme', 'ada', :id, :text, :meta)"
    )
    sql(insert, id="huge", text="Many edges", meta=meta)
    sql(insert, id="marks", text="heron a" + "\u0301\u0316" * 400_000, meta=None)

    result = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True, check=False)

    assert result.stdout.split() == ["1000", "1000", "1"], result.stderr


def test_a_long_session_is_dreamed_in_parts_that_keep_every_edge(store, sql, standings):
    store_entries(store, ADA, [{"session_id": "s", "topic_id": "t", "text": "Said"}] * (MAX_META_ITEMS + 1))

    assert dream_tick(store, ADA).groups_processed == 2
    standings()
    assert sql("SELECT count(DISTINCT target_node) FROM links WHERE target_node < 0") == [(MAX_META_ITEMS + 1,)]


@pytest.mark.parametrize("root_holds", [True, False])
def test_a_change_of_importance_does_not_walk_the_chain(root_holds, store, put, standings, monkeypatch):
    meta = [{"decision": "Go", "edges": [{"relation": "derived_from", "target_id": f"n{n - 1}"}]} for n in range(50)]
    store_memories(store, ADA, [{"id": f"n{n}", "text": f"Step {n}", "meta": meta[n]} for n in range(50)])
    if not root_holds:
        put("doubt", contradicts="n0")
    before, judged, compute = standings(), set(), standing.compute_standings
    monkeypatch.setattr(standing, "compute_standings", lambda *given: judged.update(given[2]) or compute(*given))

    update_memory(store, ADA, "n0", {"importance": 0.1})

    assert standings() == before
    assert 0 < len(judged) <= 3
