"""What the real Dagster daemon adds to the same refresh by the CLI, and how a backfill grows."""

import random
import re
import shutil
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg

from benchmarks import corpus
from benchmarks.harness import Bench, Row, at_most, copied, environment, memsync, prepared
from memsync_pipeline import Engine, build_definitions
from memsync_pipeline.assets.instance import open_instance
from memsync_pipeline.assets.metadata import STAGES
from memsync_pipeline.assets.partitions import partition_key
from memsync_pipeline.pipeline.refresh import refresh
from memsync_pipeline.resources import StoreResource
from memsync_pipeline.snapshots.freshness import Selection, all_scopes
from memsync_pipeline.store import open_store
from tests.orchestration.services import dagster_ui, wait_for


def _build(home: Path, owners: list[corpus.Owner], per_user: int, *, users_left_dirty: bool) -> None:
    """Refreshed once, then a new risk for every user."""
    memsync(
        home, "ingest", corpus.write_lines(home.with_suffix(".jsonl"), corpus.memories(len(owners) * per_user, owners))
    )
    memsync(home, "refresh")
    rng = random.Random(0)
    with Engine(home) as engine:
        engine.ingest(
            {"tenant_id": tenant, "user_id": user, "text": corpus.text(rng, (tenant, user), "risk")}
            | {"created_at": corpus.moment(corpus.DAYS)}
            for tenant, user in owners
        )
    if not users_left_dirty:
        with open_store(home) as store:
            refresh(store, Selection(kind="user"))


def homes(bench: Bench) -> tuple[Path, Path]:
    users, tenants = corpus.zipf_users(bench.size(10_000), 20), bench.size(1000)
    small_tenants = corpus.zipf_users(3 * tenants, tenants)
    return (
        prepared(
            bench.folder / f"dirty-users-{len(users)}", lambda home: _build(home, users, 5, users_left_dirty=True)
        ),
        prepared(
            bench.folder / f"tenants-{tenants}", lambda home: _build(home, small_tenants, 7, users_left_dirty=False)
        ),
    )


def _daemon_seconds(home: Path, job: str, scopes: int, **settings: str) -> float:
    """From the start of the tick that launched the job to its log line that follows the publish."""
    with dagster_ui(home.parent, **environment(home, **settings)), open_instance(home) as instance:

        def published() -> tuple[str, float] | None:
            time.sleep(2)
            for run_id in instance.get_run_ids(dg.RunsFilter(job_name=job)):
                for entry in instance.all_logs(run_id):
                    if entry.user_message.startswith("Published:"):
                        rewritten, advanced, _ = map(int, re.findall(r"\d+", entry.user_message.replace(",", "")))
                        if rewritten + advanced != scopes:
                            raise RuntimeError(f"{job} was to refresh {scopes:,} scopes. {entry.user_message}")
                        return run_id, entry.timestamp
            return None

        run_id, ended = wait_for(published, f"the run of {job}")
        ticks = [
            tick
            for state in instance.all_instigator_state()
            for tick in instance.get_ticks(state.instigator_origin_id, state.selector_id)
        ]
    return ended - next(tick.timestamp for tick in ticks if run_id in tick.run_ids)


def measure(bench: Bench) -> Iterator[Row]:
    users, tenants = homes(bench)
    user_count, tenant_count = bench.size(10_000), bench.size(1000)
    label = f"{user_count:,} dirty users"
    by_cli = memsync(copied(users, "by-cli"), "refresh").seconds
    by_daemon = _daemon_seconds(copied(users, "by-daemon"), "refresh_dirty_users", user_count)
    yield Row(f"{label}, by the CLI, which also does their 20 tenants", round(by_cli, 1), "s")
    yield at_most(f"{label}, from sensor tick to published: more than that", by_daemon - by_cli, "s", 20)

    label = f"Recompute of {tenant_count:,} small tenants"
    by_cli = memsync(copied(tenants, "by-cli"), "refresh").seconds
    home = copied(tenants, "by-daemon")
    due = datetime.now(UTC) + timedelta(seconds=100)  # less its seconds; the daemon must be up by then
    by_daemon = _daemon_seconds(
        home, "recompute_all_tenants", tenant_count, MEMSYNC_TENANT_CRON=f"{due.minute} {due.hour} * * *"
    )
    yield Row(f"{label}, by the CLI", round(by_cli, 1), "s")
    yield at_most(f"{label}, from schedule tick to published: more than that", by_daemon - by_cli, "s", 60)


def _backfill_seconds(bench: Bench, users: int) -> tuple[float, float]:
    """The one run that a backfill launches, of all five assets of new users: its time, and its CPU time."""
    home = bench.folder / "backfilled"
    shutil.rmtree(home, ignore_errors=True)
    with Engine(home) as engine:
        engine.ingest(bench.memories(5 * users, corpus.zipf_users(users, 16)))
    definitions = build_definitions((), resources={"store": StoreResource(home=str(home))})
    assets = {dg.AssetKey(f"user_{stage}") for stage in STAGES}
    job = definitions.resolve_implicit_global_asset_job_def().get_subset(asset_selection=assets)
    with open_store(home) as store, open_instance(home) as instance:
        keys = [partition_key(scope) for scope in all_scopes(store, Selection(kind="user"))]
        instance.add_dynamic_partitions("users", keys)
        tags = {"dagster/asset_partition_range_start": keys[0], "dagster/asset_partition_range_end": keys[-1]}
        started, cpu = time.perf_counter(), time.process_time()
        job.execute_in_process({"loggers": {"console": {"config": {"log_level": "ERROR"}}}}, instance, tags=tags)
        taken = time.perf_counter() - started, time.process_time() - cpu
        if len(instance.get_materialized_partitions(dg.AssetKey("user_snapshot"))) != users:
            raise RuntimeError("The backfill left partitions out.")
    return taken


def measure_backfill(bench: Bench) -> Iterator[Row]:
    _backfill_seconds(bench, 2)  # so that the smaller is not charged for imports and models
    results = []
    for users in (bench.size(200), bench.size(2000)):
        results.append(_backfill_seconds(bench, users))
        yield Row(f"A backfill of {users:,} users", round(results[-1][0], 1), f"s ({results[-1][1]:.1f} of CPU)")
    for label, smaller, larger in zip(("time", "CPU time"), *results, strict=True):
        yield at_most(f"The larger's {label} over the smaller's", larger / smaller, "times", 12)
