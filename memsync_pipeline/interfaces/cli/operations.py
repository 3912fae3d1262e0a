"""Commands that monitor, compact, check, copy and erase."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.interfaces.cli.shared import EXIT_FAILED, AsJson, note, open_home, say, say_json
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.operations.durations import describe_seconds, parse_seconds

app = typer.Typer()


@app.command()
def status(
    check: Annotated[bool, typer.Option("--check", help="Exit with status 1 if anything needs attention.")] = False,
    max_lag: Annotated[
        str | None, typer.Option("--max-lag", help="How long a user may stay dirty, such as 15m or 1h.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print counts, dirty scopes, lag, failures, rejected rows and the state of each source.

    Example: memsync status --check --max-lag 1h
    """
    try:
        max_lag_seconds = None if max_lag is None else parse_seconds(max_lag)
    except InvalidInput as error:
        raise typer.BadParameter(str(error), param_hint="--max-lag") from None
    from memsync_pipeline.operations.monitoring import problems_in
    from memsync_pipeline.operations.status import status as read_status

    with open_home() as store:
        report = read_status(store)
    problems = problems_in(report, store.settings, max_lag_seconds)
    if as_json:
        say_json(report | {"problems": [problem._asdict() for problem in problems]})
    else:
        say(f"Home: {store.settings.home} ({'SQLite' if store.is_sqlite else 'PostgreSQL'})")
        say("\n".join(_status_lines(report)))
        for problem in problems:
            say(f"Problem: {problem.message}")
    if check and problems:
        note(f"The check failed: {', '.join(dict.fromkeys(problem.check for problem in problems))}.")
        raise typer.Exit(EXIT_FAILED)


def _status_lines(report: Mapping[str, Any]) -> list[str]:
    def waiting(count: str, lag: str) -> str:
        return f"{report[count]:,}" + (f" (oldest {describe_seconds(report[lag])})" if report[lag] else "")

    totals = ("memories", "events", "recalls", "tenants", "users", "snapshot_versions")
    rows = {name.replace("_", " ").capitalize(): f"{report[name]:,}" for name in totals} | {
        "Dirty users": waiting("dirty_users", "lag_seconds"),
        "Dirty tenants": waiting("dirty_tenants", "tenant_lag_seconds"),
        "Unpublished": waiting("unpublished", "publish_lag_seconds"),
        "Last publish": report["published_at"] or "never",
        "Rejected rows": f"{report['rejected_rows']:,}" + " (see `memsync rejected`)" * bool(report["rejected_rows"]),
        "Failing scopes": f"{report['failing_scopes']:,}",
    }
    return [
        *(f"{name:<19}{value}" for name, value in rows.items()),
        *(
            f"  {Scope(failure['tenant_id'], failure['user_id'])}, attempt {failure['attempts']}: {failure['reason']}"
            for failure in report["failures"]
        ),
        *(
            f"Source {source['name']!r}: last pull {source['pulled_at'] or 'never'}, "
            f"last new row {source['delivered_at'] or 'never'}"
            for source in report["sources"]
        ),
    ]


@app.command()
def compact(as_json: AsJson = False) -> None:
    """Apply the retention settings, merge the warehouse's files, and finish any interrupted erasure.

    Example: MEMSYNC_HISTORY_DAYS=30 memsync compact
    """
    from memsync_pipeline.operations.compaction import compact as compact_store

    with open_home() as store:
        counts = compact_store(store)
    if as_json:
        say_json(counts)
    else:
        say("\n".join(f"{name.replace('_', ' ').capitalize()}: {count:,}" for name, count in counts.items()))
