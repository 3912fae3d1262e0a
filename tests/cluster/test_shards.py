import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from memsync_pipeline.enrich import enrich
from memsync_pipeline.ingest.loading import IngestOptions, ingest_rows
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.operations.verification import verify
from memsync_pipeline.pipeline.cluster import shards
from memsync_pipeline.snapshots.freshness import Selection, due_scopes
from memsync_pipeline.store import open_store
from memsync_pipeline.synthesis.builtin import BuiltinSynthesiser
from memsync_pipeline.synthesis.synthesisers import open_synthesiser
from tests.pipeline.builders import everyday
from tests.services import free_port
from tests.synthesis.llm.conftest import stub, team  # noqa: F401

USERS = [Scope(tenant, f"u{n}") for tenant, count in (("big", 6), ("small", 1), ("tiny", 1)) for n in range(count)]


class Killed(BaseException):
    """Like a kill, it is not handled as one scope's failure."""


class Counting(BuiltinSynthesiser):
    def __init__(self, settings, dies_at=None):
        super().__init__(settings)
        self.computed, self.dies_at = Counter(), dies_at

    def synthesise(self, evidence):
        if evidence.scope == self.dies_at:
            raise Killed
        self.computed[evidence.scope] += 1
        return super().synthesise(evidence)


@pytest.fixture
def store(home):
    with open_store(shard_users=4) as opened:
        rows = [row for user in USERS for row in everyday(3, tenant=user.tenant_id, user=user.user_id)]
        ingest_rows(opened, rows, IngestOptions())
        yield opened


def enriched(store, run_id):
    for shard_id in shards.plan_shards(store, run_id, "enrich"):
        shards.enrich_shard(store, shard_id)
    return shards.plan_shards(store, run_id, "snapshot")


def test_enrichment_keeps_tenants_whole_and_snapshots_spread_them(store):
    assert [shards.enrich_shard(store, shard) for shard in shards.plan_shards(store, "run", "enrich")] == [6, 2]
    synthesiser = Counting(store.settings)
    planned = shards.plan_shards(store, "run", "snapshot")

    assert [shards.snapshot_shard(store, "run", shard, synthesiser) for shard in planned] == [4, 4]

    assert shards.plan_shards(store, "run", "snapshot") == planned
    assert shards.publish_shards(store, "run", synthesiser).rewritten == USERS
    assert due_scopes(store, Selection(kind="user")) == []


def test_a_shard_that_is_handed_to_several_workers_at_once_is_computed_once(store):
    deliveries, synthesiser = enriched(store, "run") * 3, Counting(store.settings)
    together = threading.Barrier(len(deliveries))

    def work(shard):
        together.wait()
        return shards.snapshot_shard(store, "run", shard, synthesiser)

    with ThreadPoolExecutor(len(deliveries)) as pool:
        assert sorted(pool.map(work, deliveries)) == [0, 0, 0, 0, 4, 4]
    assert synthesiser.computed == Counter(USERS)


def test_the_next_worker_goes_on_where_a_dead_one_had_committed(store, monkeypatch):
    monkeypatch.setattr(shards, "SCOPES_PER_TRANSACTION", 2)
    first, _ = enriched(store, "run")
    with pytest.raises(Killed):
        shards.snapshot_shard(store, "run", first, Counting(store.settings, dies_at=USERS[2]))
    survivor = Counting(store.settings)

    shards.snapshot_shard(store, "run", first, survivor)

    assert survivor.computed == Counter(USERS[2:4])
    assert shards.publish_shards(store, "run", survivor).rewritten == USERS[:4]


def test_a_shard_whose_worker_died_while_enriching_is_counted_once(store, monkeypatch):
    def die_after_one_tenant(store, users):
        enrich(store, users[:1])
        raise Killed

    _, two_tenants = shards.plan_shards(store, "run", "enrich")
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(shards, "enrich", die_after_one_tenant)
        shards.enrich_shard(store, two_tenants)
    synthesiser = Counting(store.settings)

    for shard in enriched(store, "run"):
        shards.snapshot_shard(store, "run", shard, synthesiser)

    assert shards.publish_shards(store, "run", synthesiser).rewritten == USERS
    assert synthesiser.computed == Counter(USERS)
    assert verify(store) == []


def test_a_shard_that_kills_every_worker_fails_alone(store):
    deadly, other = enriched(store, "run")
    synthesiser = Counting(store.settings, dies_at=USERS[0])
    for _ in range(shards.MOST_ATTEMPTS):
        with pytest.raises(Killed):
            shards.snapshot_shard(store, "run", deadly, synthesiser)

    for shard in (deadly, other):
        shards.snapshot_shard(store, "run", shard, synthesiser)

    result = shards.publish_shards(store, "run", synthesiser)
    assert (list(result.failed), result.rewritten) == (USERS[:4], USERS[4:])
    assert due_scopes(store, Selection(kind="user"), back_off=True) == []
    assert due_scopes(store, Selection(kind="user")) == USERS[:4]


def test_a_second_run_gets_the_first_one_s_users_only_once_that_is_over(store):
    stale, _ = enriched(store, "first")
    assert enriched(store, "second") == []

    shards.release_runs(store, lambda run_id: run_id == "first")

    synthesiser = Counting(store.settings)
    planned = enriched(store, "third")
    assert shards.snapshot_shard(store, "first", stale, synthesiser) == 0
    assert sum(shards.snapshot_shard(store, "third", shard, synthesiser) for shard in planned) == len(USERS)


def test_the_shards_of_a_run_share_one_budget(stub, team):  # noqa: F811
    team([f"u{n}" for n in range(12)])
    with open_store(shard_users=1, llm_run_tokens=5000, llm_reply_tokens=100) as store:
        for shard in enriched(store, "run"):
            shards.snapshot_shard(store, "run", shard, open_synthesiser(store))

    assert 3000 < len(stub.requests) * 750 <= 5000  # the stub bills 750 a call


@pytest.mark.e2e
def test_one_machine_imports_nothing_of_celery(home):
    script = "import sys, memsync_pipeline.definitions; print([m for m in sys.modules if 'celery' in m.split('.')[0]])"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.sqlite_only
@pytest.mark.parametrize("command", ["worker", "setup-cluster"])
def test_a_cluster_without_redis_or_postgresql_says_what_to_set(memsync, monkeypatch, command):
    assert "Set MEMSYNC_CELERY_URL" in memsync(command).stderr
    monkeypatch.setenv("MEMSYNC_CELERY_URL", "amqp://user:hunter2@127.0.0.1")
    refused = memsync(command)
    assert "redis://" in refused.stderr and "hunter2" not in refused.stderr
    monkeypatch.setenv("MEMSYNC_CELERY_URL", f"redis://127.0.0.1:{free_port()}")
    assert "memsync move-store" in memsync(command).stderr
