"""Checks of what was published. They report counts and names, never a row's values, which may be memory text."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import dagster as dg
import duckdb
import polars as pl
from pandera.errors import SchemaErrors

from memsync_pipeline.assets.decorators import Namespace, asset_job, multi_asset_check
from memsync_pipeline.assets.metadata import SAMPLES, SCHEMAS
from memsync_pipeline.assets.partitions import KINDS, Kind, missing_scopes, partition_key, scope_of
from memsync_pipeline.assets.reporting import WHY_VIEWS
from memsync_pipeline.errors import NotFound
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.resources import StoreResource, WarehouseResource
from memsync_pipeline.store import Store

_EXAMPLES = 10
_ROWS_PER_BATCH = 200_000
_BAD_CITATIONS = """
    WITH cited AS (SELECT tenant_id, user_id, insight_id, unnest(memory_ids) AS memory_id FROM {insights})
    SELECT c.tenant_id, c.user_id FROM cited c LEFT JOIN memories m USING (memory_id)
    WHERE m.tenant_id IS DISTINCT FROM c.tenant_id OR m.user_id <> c.user_id
    UNION ALL
    SELECT tenant_id, user_id FROM cited ANTI JOIN {citations} USING (insight_id, memory_id)
    UNION ALL
    SELECT tenant_id, user_id FROM {insights}
    WHERE len(memory_ids) = 0 AND (scope = 'user' OR getvariable('tenants_cite'))"""
_MISSED_MINIMUMS = "FROM {syntheses} WHERE risks < min_risks OR skepticism_points < min_skepticism_points"


class Check(NamedTuple):
    asset: str
    views: Sequence[str]
    kind: Kind | None = None
    where: str = "true"
    name: str = "schema"
    description: str = "The published rows fit their pandera schema."
    offenders: str | None = None
    """Selects the `tenant_id` and `user_id` of those who fail. `{view}` stands for the rows that are checked."""
    severity: dg.AssetCheckSeverity = dg.AssetCheckSeverity.ERROR


def _checks_of(kind: Kind) -> Iterator[Check]:
    for stage, strategy in SAMPLES.items():
        yield Check(f"{kind}_{stage}", ["samples"], kind, f"strategy = '{strategy}'")
    yield (synthesis := Check(f"{kind}_synthesis", ["syntheses"], kind))
    yield synthesis._replace(
        name="profile_minimums",
        description="Each content type has the risks and skepticism points that its profile expects.",
        offenders=_MISSED_MINIMUMS,
        severity=dg.AssetCheckSeverity.WARN,  # none is ever invented
    )
    yield (snapshot := Check(f"{kind}_snapshot", [f"{kind}_snapshots", "insights", "citations"], kind))
    yield snapshot._replace(
        name="citations",
        description="Every insight cites live memories of its own scope.",
        views=["insights", "citations", "memories"],
        offenders=_BAD_CITATIONS,
    )


CHECKS = [
    *(check for kind in KINDS for check in _checks_of(kind)),
    *(Check(view, [view]) for view in (*WHY_VIEWS, "tracker_matches")),
]
SPECS = [dg.AssetCheckSpec(check.name, asset=check.asset, description=check.description) for check in CHECKS]


@multi_asset_check(specs=SPECS)
def warehouse_checks(
    context: dg.AssetCheckExecutionContext, store: StoreResource, warehouse: WarehouseResource, namespace: Namespace
) -> Iterator[dg.AssetCheckResult]:
    """Of the run's partition. A run of several, or of none, checks every scope."""
    selected = [c for c in CHECKS if (namespace.key(c.asset), c.name) in context.selected_asset_check_keys]
    key = context.run.tags.get("dagster/partition", "")
    kind: Kind = "user" if "/" in key else "tenant"
    scopes = [scope_of(key, kind)] if key and any(check.kind == kind for check in selected) else []
    with store.open() as opened:
        for reason in missing_scopes(opened, scopes).values():
            raise NotFound(reason)
        yield from run_checks(namespace, opened, warehouse, selected, scopes)


def run_checks(
    namespace: Namespace, store: Store, warehouse: WarehouseResource, checks: Sequence[Check], scopes: Sequence[Scope]
) -> Iterator[dg.AssetCheckResult]:
    """A check covers the `scopes` of its kind or, if there are none, all."""
    with warehouse.views(store, {view for check in checks for view in check.views}) as connection:
        connection.execute("SET VARIABLE tenants_cite = ?", [store.settings.min_users == 1])
        connection.execute(
            "CREATE TEMP TABLE checked AS SELECT unnest(?::TEXT[]) AS tenant, unnest(?::TEXT[]) AS member",
            [[scope.tenant_id for scope in scopes], [scope.user_id or "" for scope in scopes]],
        )
        for check in checks:
            where = f"{check.where} AND scope = '{check.kind}'" if check.kind else check.where
            checked = f"every {check.kind or 'row'}"
            if own := [scope for scope in scopes if scope.kind == check.kind]:
                where += " AND (tenant_id, coalesce(user_id, '')) IN (FROM checked)"
                checked = partition_key(own[0]) if len(own) == 1 else f"{len(own):,} {check.kind}s"
            rows = {view: f"(FROM {view} WHERE {where})" for view in check.views}
            if check.offenders:
                fault = _offenders(connection, check.offenders.format_map(rows))
            else:
                fault = "; ".join(sorted(set(_schema_faults(connection, rows))))
            yield dg.AssetCheckResult(
                asset_key=namespace.key(check.asset),
                check_name=check.name,
                passed=not fault,
                description=fault or check.description,
                severity=check.severity,
                metadata={"checked": checked},
            )


def _offenders(connection: duckdb.DuckDBPyConnection, query: str) -> str:
    found = connection.execute(f"SELECT DISTINCT tenant_id, user_id FROM ({query}) ORDER BY ALL").fetchall()
    examples = ", ".join(f"`{partition_key(Scope(*row))}`" for row in found[:_EXAMPLES])
    return f"Snapshots that fall short: {len(found):,}, such as {examples}." if found else ""


def _schema_faults(connection: duckdb.DuckDBPyConnection, rows_by_view: dict[str, str]) -> Iterator[str]:
    for view, rows in rows_by_view.items():
        for batch in connection.sql(f"FROM {rows}").to_arrow_reader(_ROWS_PER_BATCH):
            try:
                SCHEMAS[view].validate(pl.DataFrame(batch), lazy=True)
            except SchemaErrors as errors:
                yield from (f"`{view}.{error.schema.name}` fails `{error.check}`" for error in errors.schema_errors)


check_warehouse = asset_job("check_warehouse", "Check the published rows of every user and tenant.", checks=SPECS)
