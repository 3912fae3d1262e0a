"""Checks of what was published. They report counts and names, never a row's values, which may be memory text."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import dagster as dg
import duckdb

from memsync_pipeline.assets.partitions import KINDS, Kind, partition_key, scope_of
from memsync_pipeline.assets.snapshots import SAMPLE_ASSETS
from memsync_pipeline.assets.wiring import Step, Wiring, discreet
from memsync_pipeline.model.scope import Scope

_EXAMPLES = 10
_ROWS_PER_BATCH = 200_000


class Verdict(NamedTuple):
    passed: bool
    description: str


class Published:
    """The warehouse's rows of some scopes of one kind, or of all."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, kind: Kind, scopes: Sequence[Scope] | None) -> None:
        self.connection = connection
        self._where = f"scope = '{kind}'"
        if scopes is not None:
            connection.execute(
                "CREATE TEMP TABLE checked AS SELECT unnest(?::TEXT[]) AS tenant, unnest(?::TEXT[]) AS member",
                [[scope.tenant_id for scope in scopes], [scope.user_id or "" for scope in scopes]],
            )
            self._where += " AND (tenant_id, coalesce(user_id, '')) IN (SELECT tenant, member FROM checked)"

    def rows(self, view: str) -> str:
        return f"(SELECT * FROM {view} WHERE {self._where})"

    def offenders(self, query: str, passed: str, fault: str) -> Verdict:
        """Passes if `query`, which selects `tenant_id` and `user_id`, finds nothing."""
        found = self.connection.execute(f"SELECT DISTINCT tenant_id, user_id FROM ({query}) ORDER BY ALL").fetchall()
        if not found:
            return Verdict(True, passed)
        examples = ", ".join(f"`{partition_key(Scope(*row))}`" for row in found[:_EXAMPLES])
        return Verdict(False, f"Snapshots with {fault}: {len(found):,}, such as {examples}.")


def fits_schemas(connection: duckdb.DuckDBPyConnection, rows_by_view: dict[str, str]) -> Verdict:
    """Validate each view's rows, given as a table expression, against its pandera schema."""
    import polars as pl
    from pandera.errors import SchemaErrors

    from memsync_pipeline.warehouse.catalog import VIEWS

    schemas = {view.name: view.schema for view in VIEWS}
    count, faults = 0, set()
    for view, rows in rows_by_view.items():
        for batch in connection.sql(f"SELECT * FROM {rows}").to_arrow_reader(_ROWS_PER_BATCH):
            count += batch.num_rows
            try:
                schemas[view].validate(pl.DataFrame(batch), lazy=True)
            except SchemaErrors as errors:
                faults |= {f"`{view}.{error.schema.name}` fails `{error.check}`" for error in errors.schema_errors}
    return Verdict(not faults, "; ".join(sorted(faults)) or f"Every row fits its schema ({count:,} checked).")


def _citations(published: Published) -> Verdict:
    return published.offenders(
        f"""WITH cited AS (SELECT tenant_id, user_id, insight_id, unnest(memory_ids) AS memory_id
                           FROM {published.rows("insights")})
            SELECT c.tenant_id, c.user_id FROM cited c LEFT JOIN memories m USING (memory_id)
            WHERE m.tenant_id IS DISTINCT FROM c.tenant_id OR m.user_id <> c.user_id
            UNION ALL
            SELECT tenant_id, user_id FROM cited ANTI JOIN {published.rows("citations")} USING (insight_id, memory_id)
            UNION ALL
            SELECT tenant_id, user_id FROM {published.rows("insights")}
            WHERE len(memory_ids) = 0 AND (scope = 'user' OR getvariable('tenants_cite'))""",
        "Every insight cites live memories of its own scope.",
        "an insight that cites nothing, or a memory that is deleted or someone else's",
    )


def _minimums(published: Published) -> Verdict:
    return published.offenders(
        f"FROM {published.rows('syntheses')} WHERE risks < min_risks OR skepticism_points < min_skepticism_points",
        "Every profile's minimums are met.",
        "fewer risks or skepticism points than a profile expects",
    )


class Check(NamedTuple):
    asset: str
    name: str
    description: str
    views: Sequence[str]
    judge: Callable[[Published], Verdict]
    severity: dg.AssetCheckSeverity = dg.AssetCheckSeverity.ERROR


def _schema_check(asset: str, views: Sequence[str], condition: str = "true") -> Check:
    def judge(published: Published) -> Verdict:
        return fits_schemas(published.connection, {view: f"{published.rows(view)} WHERE {condition}" for view in views})

    return Check(asset, "schema", f"The rows in {', '.join(views)} fit their pandera schema.", views, judge)


def checks_of(kind: Kind) -> list[Check]:
    return [
        *(
            _schema_check(f"{kind}_{name}", ["samples"], f"strategy = '{strategy}'")
            for strategy, name in SAMPLE_ASSETS.items()
        ),
        _schema_check(f"{kind}_synthesis", ["syntheses"]),
        Check(
            f"{kind}_synthesis",
            "profile_minimums",
            "Each content type has the risks and skepticism points that its profile expects. None is ever invented.",
            ["syntheses"],
            _minimums,
            dg.AssetCheckSeverity.WARN,
        ),
        _schema_check(f"{kind}_snapshot", [f"{kind}_snapshots", "insights", "citations"]),
        Check(
            f"{kind}_snapshot",
            "citations",
            "Every insight cites live memories of its own scope.",
            ["insights", "citations", "memories"],
            _citations,
        ),
    ]


def run_checks(
    wiring: Wiring, step: Step, checks: Sequence[Check], kind: Kind, scopes: Sequence[Scope] | None
) -> list[dg.AssetCheckResult]:
    if scopes is None:
        checked = f"every {kind}"
    else:
        checked = partition_key(scopes[0]) if len(scopes) == 1 else f"{len(scopes):,} {kind}s"
    with step.warehouse.views(step.store, {view for check in checks for view in check.views}) as connection:
        connection.execute("SET VARIABLE tenants_cite = ?", [step.store.settings.min_users == 1])
        published = Published(connection, kind, scopes)
        verdicts = [check.judge(published) for check in checks]
    return [
        dg.AssetCheckResult(
            asset_key=wiring.key(check.asset),
            check_name=check.name,
            passed=verdict.passed,
            description=verdict.description,
            severity=check.severity,
            metadata={"checked": checked},
        )
        for check, verdict in zip(checks, verdicts, strict=True)
    ]


def _run_scopes(context: dg.AssetCheckExecutionContext, kind: Kind) -> list[Scope] | None:
    """The run's partition. A run of several, or of none, checks every scope."""
    key = context.run.tags.get("dagster/partition")
    return [scope_of(key, kind)] if key and ("/" in key) == (kind == "user") else None


def _checks_definition(wiring: Wiring, kind: Kind, asset: str) -> dg.AssetChecksDefinition:
    checks = [check for check in checks_of(kind) if check.asset == asset]

    @dg.multi_asset_check(
        name=wiring.name(f"{asset}_checks"),
        specs=[dg.AssetCheckSpec(c.name, asset=wiring.key(asset), description=c.description) for c in checks],
        can_subset=True,
        required_resource_keys=wiring.resource_keys,
    )
    @discreet
    def run_selected(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        names = {key.name for key in context.selected_asset_check_keys}
        with wiring.step(context) as step:
            selected = [check for check in checks if check.name in names]
            yield from run_checks(wiring, step, selected, kind, _run_scopes(context, kind))

    return run_selected


def snapshot_checks(wiring: Wiring) -> list[dg.AssetChecksDefinition]:
    return [
        _checks_definition(wiring, kind, asset)
        for kind in KINDS
        for asset in dict.fromkeys(check.asset for check in checks_of(kind))
    ]
