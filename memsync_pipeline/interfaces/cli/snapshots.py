"""Commands that refresh, show and query snapshots."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from memsync_pipeline.interfaces.cli.questions import From, To, Where
from memsync_pipeline.interfaces.cli.shared import (
    EXIT_FAILED,
    AsJson,
    OptionalTenant,
    OptionalUser,
    answer,
    known_snapshot,
    note,
    open_home,
    progress_bars,
    say,
    say_json,
    table,
    terminal_width,
)
from memsync_pipeline.model.scope import DEFAULT_ID, Scope, no_such

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from memsync_pipeline.pipeline.refresh import OnProgress, Refreshed
    from memsync_pipeline.store import Store

app = typer.Typer()


@contextmanager
def refresh_progress() -> Iterator["OnProgress"]:
    with progress_bars(changes="Enriching", scopes="Synthesising") as bar:
        yield lambda counted, done, total: bar(counted, advance=done, total=total)


def _report_refresh(result: "Refreshed", as_json: bool = False) -> None:
    counts = {"rewritten": len(result.rewritten), "advanced": len(result.advanced), "failed": len(result.failed)}
    if as_json:
        say_json(counts)
    elif any(counts.values()):
        say("{rewritten:,} rewritten, {advanced:,} advanced (cursors only), {failed:,} failed.".format_map(counts))
    else:
        say("Nothing to refresh.")
    for scope, reason in list(result.failed.items())[:10]:
        note(f"Failed: {scope}. {reason}")
    if result.failed:
        note("These stay dirty and will be tried again. `memsync status` lists them.")
        raise typer.Exit(EXIT_FAILED)


def _require_scopes(store: "Store", tenant: str | None, user: str | None) -> None:
    from memsync_pipeline.pipeline.refresh import stored_users
    from memsync_pipeline.snapshots.freshness import Selection

    if (tenant or user) and not stored_users(store, Selection(tenant, user)):
        raise no_such(Scope(tenant, user) if tenant else f"user {user!r}")


@app.command()
def refresh(
    tenant: OptionalTenant = None,
    user: OptionalUser = None,
    force: Annotated[bool, typer.Option("--force", help="Ignore dirty flags and materiality.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Like --force, and recount the totals from the rows.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Estimate the work and the model's tokens.")] = False,
    as_json: AsJson = False,
) -> None:
    """Refresh dirty users and tenants, and publish them to the warehouse.

    Example: memsync refresh --tenant acme
    """
    from memsync_pipeline.pipeline import refresh as stages
    from memsync_pipeline.pipeline.stages import Effort
    from memsync_pipeline.snapshots.freshness import Selection

    effort: Effort = "force" if force or full else "needed"
    with open_home() as store:
        if dry_run:
            estimate = stages.dry_run(store, Selection(tenant, user), effort=effort)
            if as_json:
                say_json(estimate)
            else:
                say("\n".join(f"{name.replace('_', ' ').capitalize()}: {value}" for name, value in estimate.items()))
            return
        with refresh_progress() as on_progress:
            result = stages.refresh(store, Selection(tenant, user), effort=effort, full=full, on_progress=on_progress)
        if not (result.rewritten or result.advanced or result.failed):
            _require_scopes(store, tenant, user)
    _report_refresh(result, as_json)


@app.command()
def reenrich(tenant: OptionalTenant = None, as_json: AsJson = False) -> None:
    """Infer topics, importance and signals again, as after a change of embedder. Themes keep their ids.

    Example: MEMSYNC_EMBEDDER=minilm memsync reenrich
    """
    from memsync_pipeline.pipeline import partial

    with open_home() as store, refresh_progress() as on_progress:
        _require_scopes(store, tenant, None)
        result = partial.reenrich(store, tenant, on_progress)
    _report_refresh(result, as_json)


@app.command()
def show(
    tenant: OptionalTenant = None,
    user: OptionalUser = None,
    where: Where = None,
    start: From = None,
    end: To = None,
    as_json: AsJson = False,
) -> None:
    """Print a snapshot, recomputed first if it is dirty, or one of a slice. With no scope, list the scopes.

    Example: memsync show --tenant acme --user ana
    """
    from memsync_pipeline.interfaces.snapshot_text import snapshot_text
    from memsync_pipeline.warehouse.slices.filters import parse_slice

    wanted = parse_slice(Scope(tenant or DEFAULT_ID, user), where or (), start, end)
    with open_home() as store:
        if not wanted.is_whole:
            from memsync_pipeline.pipeline.questions import slice_snapshot

            snapshot = slice_snapshot(store, wanted)
        elif tenant or user:
            snapshot = known_snapshot(store, wanted.scope).parsed()
        else:
            _list_scopes(store, as_json)
            return
    answer(as_json, snapshot, f"Slice: {wanted}\n" * (not wanted.is_whole) + snapshot_text(snapshot, terminal_width()))


def _list_scopes(store: "Store", as_json: bool) -> None:
    from memsync_pipeline.snapshots.freshness import all_scopes, due_scopes

    due = set(due_scopes(store))
    with store.read() as db:
        known = {
            Scope.from_key(row.tenant_id, row.user_id): (row.version, row.n or 0)
            for row in db.all(
                """SELECT tenant_id, user_id, version, n FROM scopes s LEFT JOIN topic_totals t
                   ON t.scope_id = s.scope_id AND t.topic_id = 0 AND t.measure = 'memories'"""
            )
        }
    values, rows = [], [("Tenant", "User", "Memories", "Version", "")]
    for scope in all_scopes(store):
        (version, n), is_due = known.get(scope, (0, 0)), scope in due
        values.append({"scope": scope.kind, **scope._asdict(), "version": version, "memory_count": n, "dirty": is_due})
        count = f"{n:,}" if version else "-"
        rows.append((scope.tenant_id, scope.user_id or "(all)", count, str(version), "dirty" * is_due))
    nothing = "There are no memories yet. Try `memsync demo`, or `memsync ingest FILE`."
    answer(as_json, values, table(rows) if values else nothing)


@app.command()
def sql(
    query: Annotated[str, typer.Argument(help="One DuckDB query over the warehouse's views.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list of row objects.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    out: Annotated[Path | None, typer.Option("--out", help="Write a .csv or .parquet file.", dir_okay=False)] = None,
) -> None:
    """Query the warehouse.

    Example: memsync sql "SELECT title, user_count FROM insights WHERE kind = 'risk'"
    """
    if as_json and (as_csv or out):
        raise typer.BadParameter("--json cannot be combined with --csv or --out.")
    if out and out.suffix.lower() not in (".csv", ".parquet"):
        raise typer.BadParameter("Name a file that ends in .csv or .parquet.", param_hint="--out")
    if out and not out.parent.is_dir():
        raise typer.BadParameter(f"There is no folder {out.parent}. Create it first.", param_hint="--out")
    from memsync_pipeline.interfaces import query_output
    from memsync_pipeline.warehouse.querying import run_query

    def emit(result: "DuckDBPyRelation") -> None:
        if out:
            query_output.write_file(result, out)
            note(f"Wrote {out}.")
        elif as_json:
            say_json(query_output.json_rows(result))
        elif as_csv:
            query_output.write_csv(result, sys.stdout)
        elif not query_output.print_table(result):
            note(f"These are the first {query_output.TABLE_ROWS} rows. Use --csv, --json or --out for all of them.")

    with open_home() as store:
        run_query(store, query, emit)
