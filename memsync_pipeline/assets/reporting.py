"""Tell Dagster what is in the store. Each event costs about 20 ms, so callers report a bounded number of scopes."""

from collections.abc import Iterator, Mapping

import dagster as dg

from memsync_pipeline.assets.decorators import Namespace
from memsync_pipeline.assets.metadata import ROW_COUNT, STAGES, enrichment_version, snapshot_version, stage_output
from memsync_pipeline.assets.partitions import KINDS, partition_key
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.store import Store

STREAMS = {
    "memories": "One row per live memory in the store.",
    "events": "One row per life-cycle event: created, updated, deduplicated or deleted.",
    "recalls": "One row per time that a user came back to a memory.",
}
WHY_VIEWS = {
    "decisions": "One row per decision, with its standing: holds, contested, superseded or undermined.",
    "meta_edges": "One row per typed edge in a memory's meta.",
    "meta_coverage": "One row per user: how many of their memories come with reasons.",
}
REPORTED_ASSETS = (*STREAMS, "enrichment", *WHY_VIEWS, *(f"{kind}_{stage}" for kind in KINDS for stage in STAGES))
FOUND = "found in the store"

_DATA_VERSION = "dagster/data_version"
_FAILURES_LOGGED = 10


def stream_events(namespace: Namespace, store: Store) -> list[dg.AssetMaterialization]:
    with store.read() as db:
        counts = {name: db.value(f"SELECT count(*) FROM {name}") for name in STREAMS}
    return [dg.AssetMaterialization(namespace.key(name), metadata={ROW_COUNT: n}) for name, n in counts.items()]


def shared_events(namespace: Namespace, store: Store) -> list[dg.AssetMaterialization]:
    """What every refresh brings up to date. Report it first, or the UI takes the partitions for older than it."""
    tags = {_DATA_VERSION: enrichment_version(store)}
    derived = [dg.AssetMaterialization(namespace.key(name), tags=tags) for name in ("enrichment", *WHY_VIEWS)]
    return [*stream_events(namespace, store), *derived]


def scope_events(
    namespace: Namespace, store: Store, scope: Scope, outcomes: Mapping[str, str], *, previews: bool = False
) -> Iterator[dg.AssetMaterialization]:
    """One for each stage in `outcomes`."""
    for stage, outcome in outcomes.items():
        metadata, version = stage_output(store, scope, stage, previews=previews)
        yield dg.AssetMaterialization(
            namespace.key(f"{scope.kind}_{stage}"),
            partition=partition_key(scope),
            metadata={"outcome": outcome} | metadata,
            tags={_DATA_VERSION: version},
        )


def as_result(event: dg.AssetMaterialization) -> dg.MaterializeResult[None]:
    version = dg.DataVersion((event.tags or {})[_DATA_VERSION])
    return dg.MaterializeResult(event.asset_key, event.metadata, data_version=version)


def every_stage(outcome: str) -> dict[str, str]:
    return dict.fromkeys(STAGES, outcome)


def unreported(namespace: Namespace, instance: dg.DagsterInstance, store: Store) -> list[Scope]:
    """The scopes whose current snapshot is not the one that Dagster shows, most recently written first."""
    shown: dict[str, Mapping[str, str]] = {}
    for kind in KINDS:  # the public API would page through every event that there is
        shown |= instance.event_log_storage.get_latest_tags_by_partition(
            namespace.key(f"{kind}_snapshot"), dg.DagsterEventType.ASSET_MATERIALIZATION, [_DATA_VERSION]
        )
    with store.read() as db:
        rows = db.all(
            # A snapshot that may still quote a deleted memory is about to be replaced.
            """SELECT s.tenant_id, s.user_id, s.version, o.snapshot_id FROM scopes s
               JOIN snapshots o ON o.scope_id = s.scope_id AND o.version = s.version
               WHERE s.removal_cursor <= s.snapshot_cursor ORDER BY o.snapshot_id DESC"""
        )
    current = {Scope.from_key(row.tenant_id, row.user_id): snapshot_version(row) for row in rows}
    return [scope for scope, version in current.items() if shown.get(partition_key(scope)) != {_DATA_VERSION: version}]


def log_failures(context: dg.OpExecutionContext | dg.AssetExecutionContext, failed: Mapping[Scope, str]) -> None:
    for scope, reason in list(failed.items())[:_FAILURES_LOGGED]:
        context.log.warning(f"Failed: {scope}. {reason}")
    if len(failed) > _FAILURES_LOGGED:
        context.log.warning(f"{len(failed):,} scopes failed in all. `memsync status` lists them.")
