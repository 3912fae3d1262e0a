"""One refresh of the dirty users, cut into shards that any worker can take.

A tenant's changes can only be applied in turn, so the first stage keeps tenants whole; the second spreads their users.
A worker may die anywhere, so every function here can be called again and then does only what is left.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Literal

from memsync_pipeline.enrich import enrich
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.synthesis import Synthesiser
from memsync_pipeline.pipeline.cluster.budget import share_budget
from memsync_pipeline.pipeline.reader import fetch_reader, prepare_reader
from memsync_pipeline.pipeline.refresh import (
    SCOPES_PER_TRANSACTION,
    Refreshed,
    publish,
    write_snapshots,
)
from memsync_pipeline.snapshots.freshness import Selection, due_scopes
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.failures import record_failure
from memsync_pipeline.store.sets import chunks

Stage = Literal["enrich", "snapshot"]

LEAST_SHARDS, LEAST_USERS, LEAST_CHANGES = 16, 50, 1000
"""Shards are cut below `shard_users` to give each worker some, while their work still outweighs a step's cost."""
MOST_SHARDS = 256
"""Each shard is a step that Dagster has to track, so past this many they grow instead."""
MOST_ATTEMPTS = 3
"""A shard that exhausts its worker's memory would otherwise go round the workers for ever."""

_USERS = Selection(kind="user")


def plan_shards(store: Store, run_id: str, stage: Stage) -> list[int]:
    """Split the due users that no other run holds. Returns the shards' ids, in the order to start them."""
    if stage == "enrich":
        prepare_reader(store)
    with store.lock("plan"):
        due = due_scopes(store, _USERS, back_off=True)
        with store.write() as db:
            if not _shard_ids(db, run_id, stage):
                db.run("INSERT INTO shard_runs (run_id) VALUES (:run) ON CONFLICT DO NOTHING", run=run_id)
                users = _free_users(db, run_id, due)
                size = min(store.settings.shard_users, max(LEAST_USERS, len(users) // LEAST_SHARDS))
                size = max(size, math.ceil(len(users) / MOST_SHARDS))
                for shard in _whole_tenants(db, users, size) if stage == "enrich" else chunks(users, size):
                    _add_shard(db, run_id, stage, shard)
            return _shard_ids(db, run_id, stage)


def _shard_ids(db: Db, run_id: str, stage: Stage) -> list[int]:
    sql = "SELECT shard_id FROM shards WHERE run_id = :run AND stage = :stage ORDER BY shard_id"
    return db.column(sql, run=run_id, stage=stage)


def _free_users(db: Db, run_id: str, due: Iterable[Scope]) -> list[Scope]:
    """Those that the run's earlier stage passes on, and the due ones that are in no shard."""
    passed_on = db.all(
        """DELETE FROM shard_scopes WHERE outcome IS NULL
           AND shard_id IN (SELECT shard_id FROM shards WHERE run_id = :run) RETURNING tenant_id, user_id""",
        run=run_id,
    )
    taken = {Scope(*row) for row in db.all("SELECT tenant_id, user_id FROM shard_scopes")}
    return _USERS.among({*due, *(Scope(*row) for row in passed_on)} - taken)


def _whole_tenants(db: Db, users: Sequence[Scope], size: int) -> Iterator[list[Scope]]:
    """Largest first, so that the workers end together. Small tenants share a shard."""
    by_tenant = {tenant_id: list(own) for tenant_id, own in groupby(users, lambda user: user.tenant_id)}
    pending: dict[str, int] = {row[0]: row[1] for row in db.all("SELECT tenant_id, count(*) FROM changes GROUP BY 1")}
    most_changes = max(LEAST_CHANGES, sum(pending.values()) // MOST_SHARDS)
    shard, changes = list[Scope](), 0
    for tenant_id in sorted(by_tenant, key=lambda tenant_id: -pending.get(tenant_id, 0)):
        shard += by_tenant[tenant_id]
        changes += pending.get(tenant_id, 0)
        if len(shard) >= size or changes >= most_changes:
            yield shard
            shard, changes = [], 0
    if shard:
        yield shard


def _add_shard(db: Db, run_id: str, stage: Stage, users: Iterable[Scope]) -> None:
    sql = "INSERT INTO shards (run_id, stage) VALUES (:run, :stage) RETURNING shard_id"
    shard_id = db.value(sql, run=run_id, stage=stage)
    db.insert("shard_scopes", ("tenant_id", "user_id", "shard_id"), ((*user, shard_id) for user in users))


def enrich_shard(store: Store, shard_id: int) -> int:
    """Returns how many users this call worked on."""
    fetch_reader(store.settings)  # this may be another machine
    with _claim(store, shard_id) as users:
        failed = enrich(store, users)
        with store.write() as db:
            _record(db, shard_id, Refreshed(failed=failed))
    return len(users)


def snapshot_shard(store: Store, run_id: str, shard_id: int, synthesiser: Synthesiser) -> int:
    """Returns how many users this call worked on."""
    share_budget(store, run_id, synthesiser)
    with _claim(store, shard_id) as users:
        for some in chunks(users, SCOPES_PER_TRANSACTION):
            result = write_snapshots(store, some, synthesiser, "needed")
            with store.write() as db:
                _record(db, shard_id, result)
                if not db.first("SELECT 1 FROM shards WHERE shard_id = :id", id=shard_id):
                    break  # the run was given up, and another has its users
    return len(users)


@contextmanager
def _claim(store: Store, shard_id: int) -> Iterator[list[Scope]]:
    """The shard's unfinished users. A second claimant waits until the first has finished or died."""
    with store.lock("shard", str(shard_id)):
        with store.write() as db:
            attempts = db.value(
                "UPDATE shards SET attempts = attempts + 1 WHERE shard_id = :id AND finished = 0 RETURNING attempts",
                id=shard_id,
            )
            sql = "SELECT tenant_id, user_id FROM shard_scopes WHERE shard_id = :id AND outcome IS NULL"
            users = _USERS.among({Scope(*row) for row in db.all(sql, id=shard_id)}) if attempts else []
            if users and attempts > MOST_ATTEMPTS:
                reason = f"{MOST_ATTEMPTS} workers died on this user's shard, perhaps for lack of memory"
                for user in users:
                    record_failure(db, user, reason)
                _record(db, shard_id, Refreshed(failed=dict.fromkeys(users, reason)))
                users = []
        yield users
        with store.write() as db:
            db.run("UPDATE shards SET finished = 1 WHERE shard_id = :id", id=shard_id)


def _record(db: Db, shard_id: int, result: Refreshed) -> None:
    outcomes: list[tuple[str, str | None, Scope]] = [
        *(("rewritten", None, user) for user in result.rewritten),
        *(("advanced", None, user) for user in result.advanced),
        *(("failed", reason, user) for user, reason in result.failed.items()),
    ]
    db.many(
        "UPDATE shard_scopes SET outcome = ?, reason = ? WHERE tenant_id = ? AND user_id = ? AND shard_id = ?",
        ((outcome, reason, *user, shard_id) for outcome, reason, user in outcomes),
    )


def publish_shards(store: Store, run_id: str, synthesiser: Synthesiser) -> Refreshed:
    """Publish once for all shards, and return what they did."""
    with store.read() as db:
        rows = db.all(
            """SELECT tenant_id, user_id, outcome, reason FROM shard_scopes JOIN shards USING (shard_id)
               WHERE run_id = :run ORDER BY tenant_id, user_id""",
            run=run_id,
        )
    result = Refreshed(
        rewritten=[Scope(*row[:2]) for row in rows if row.outcome == "rewritten"],
        advanced=[Scope(*row[:2]) for row in rows if row.outcome == "advanced"],
        failed={Scope(*row[:2]): row.reason for row in rows if row.outcome == "failed"},
    )
    share_budget(store, run_id, synthesiser)
    result.add(publish(store, synthesiser))
    return result


def release_runs(store: Store, is_over: Callable[[str], bool]) -> None:
    """Forget these runs, which frees their users."""
    with store.lock("plan"):
        with store.read() as db:
            run_ids = db.column("SELECT run_id FROM shard_runs")
        for run_id in filter(is_over, run_ids):
            with store.write() as db:
                shard_ids = db.column("DELETE FROM shards WHERE run_id = :run RETURNING shard_id", run=run_id)
                db.run("DELETE FROM shard_scopes WHERE shard_id IN :ids", ids=shard_ids)
                db.run("DELETE FROM shard_runs WHERE run_id = :run", run=run_id)
