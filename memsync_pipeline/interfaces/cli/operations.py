"""Commands that monitor, compact, check, copy and erase."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.interfaces.cli.shared import (
    EXIT_FAILED,
    EXIT_USAGE,
    AsJson,
    Tenant,
    answer,
    note,
    open_home,
    say,
    say_json,
    valid_id,
)
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.operations.durations import describe_seconds, parse_seconds

if TYPE_CHECKING:
    from memsync_pipeline.settings import Settings
    from memsync_pipeline.store import Store

app = typer.Typer()

_LISTED_DAMAGE = 50
_ANY: tuple[str | None] = (None,)


@app.command()
def status(
    check: Annotated[bool, typer.Option("--check", help="Exit with status 1 if anything needs attention.")] = False,
    max_lag: Annotated[
        str | None, typer.Option("--max-lag", help="How long a user or a tenant may stay dirty, such as 15m or 1h.")
    ] = None,
    max_tenant_lag: Annotated[
        str | None, typer.Option("--max-tenant-lag", help="Another limit for tenants, which wait for their schedule.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print counts, dirty scopes, lag, failures, rejected rows and the state of each source.

    Example: memsync status --check --max-lag 1h --max-tenant-lag 26h
    """
    limits = _seconds(max_lag, "--max-lag"), _seconds(max_tenant_lag, "--max-tenant-lag")
    from memsync_pipeline.operations.monitoring import problems_in
    from memsync_pipeline.operations.status import status as read_status
    from memsync_pipeline.settings import load_settings

    if check and not (home := load_settings().home).exists():
        raise InvalidInput(f"There is no home folder {home} to check. Correct MEMSYNC_HOME.")
    with open_home() as store:
        report = read_status(store)
        if check:
            _warn_if_blank(store)
    problems = problems_in(report, store.settings, *limits)
    if as_json:
        say_json(report | {"problems": [problem._asdict() for problem in problems]})
    else:
        say(f"Home: {store.settings.home} ({store.product})")
        say("\n".join(_status_lines(report)))
        for problem in problems:
            say(f"Problem: {problem.message}")
    if check and problems:
        note(f"The check failed: {', '.join(dict.fromkeys(problem.check for problem in problems))}.")
        raise typer.Exit(EXIT_FAILED)


def _seconds(length: str | None, flag: str) -> float | None:
    try:
        return None if length is None else parse_seconds(length)
    except InvalidInput as error:
        raise typer.BadParameter(str(error), param_hint=flag) from None


def _warn_if_blank(store: "Store") -> None:
    from memsync_pipeline.operations.status import is_blank

    if is_blank(store):
        note(f"The store of {store.settings.home} is empty. If it should not be, check MEMSYNC_HOME.")


_READER_STATES = {
    "ready": "ready",
    "off": "off, by the setting `reader`",
    "missing": "its base model is missing: a refresh or `memsync models pull` fetches it",
}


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
        "Reader": _READER_STATES[report["reader"]],
        "First pass only": f"{report['first_pass_memories']:,} memories",
    }
    return [
        *(f"{name:<19}{value}" for name, value in rows.items()),
        *(
            f"Alert rule {rule['rule']}: {rule['sent_count']:,} sent, {rule['waiting']:,} waiting"
            + f", {rule['attempts']:,} failed tries, the next at {rule['retry_at']}" * bool(rule["error"])
            for rule in report["alerts"]
        ),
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
    from memsync_pipeline.pipeline.partial import compact as compact_store

    with open_home() as store:
        counts = {"erasures_finished": _finish_erasures(store), **compact_store(store)}
    answer(as_json, counts, _counts_text(counts))


def _counts_text(counts: Mapping[str, int]) -> str:
    return "\n".join(
        f"{name.replace('_', ' ').capitalize().replace('Api', 'API')}: {n:,}" for name, n in counts.items()
    )


def _erase_previews(settings: "Settings") -> None:
    if (settings.home / "dagster").exists():
        from memsync_pipeline.assets.instance.history import erase_previews

        erase_previews(settings)


def _finish_erasures(store: "Store") -> int:
    from memsync_pipeline.operations.erasure import finish_erasures

    return finish_erasures(store, _erase_previews)


def _valid_ids(values: list[str] | None) -> list[str]:
    return list(filter(None, map(valid_id, dict.fromkeys(values or ()))))


@app.command()
def erase(
    tenant: Tenant,
    users: Annotated[
        list[str] | None, typer.Option("--user", help="Only this user. Repeatable.", callback=_valid_ids)
    ] = None,
    ids: Annotated[
        list[str] | None,
        typer.Option("--id", help="Only the memory or journal entry of this id. Repeatable.", callback=_valid_ids),
    ] = None,
    confirm: Annotated[bool, typer.Option("--confirm", help="Needed, since this cannot be undone.")] = False,
    as_json: AsJson = False,
) -> None:
    """Remove every trace of a memory, a user or a tenant, and write a receipt.

    Example: memsync erase --tenant acme --user ana --confirm
    """
    if ids and users and len(users) > 1:
        raise typer.BadParameter("--id goes with at most one --user.")
    from memsync_pipeline.operations import erasure

    subjects = [erasure.Subject(tenant, user, name) for user in users or _ANY for name in ids or _ANY]
    named = ", ".join(map(str, subjects))
    if not confirm:
        note(f"This erases {named} and the snapshot history that may quote it, for good. Add --confirm to go ahead.")
        raise typer.Exit(EXIT_USAGE)
    with open_home() as store:
        receipt = erasure.erase(store, subjects, _erase_previews)
    if as_json:
        say_json(receipt)
    else:
        say(f"Erased {named}.\n{_counts_text(receipt['erased'])}\nWhat remains:")
        say("\n".join(f"- {item}" for item in receipt["remains"]))
        say(f"Receipt: {erasure.receipt_path(store, receipt)}")


@app.command()
def verify(
    repair: Annotated[bool, typer.Option("--repair", help="Recount, rewrite and republish what is wrong.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check the store, the running totals, the citations and the warehouse against each other.

    Example: memsync verify --repair
    """
    from memsync_pipeline.operations import verification

    with open_home() as store:
        _warn_if_blank(store)
        found = remaining = verification.verify(store, repair=repair)
        if repair and found and found[0].check != "database":
            _finish_erasures(store)
            remaining = verification.verify(store)
    repaired = [damage for damage in found if damage not in remaining]
    if as_json:
        say_json({"damage": [d._asdict() for d in remaining], "repaired": [d._asdict() for d in repaired]})
    elif not found:
        say("No damage found.")
    else:
        for label, listed in (("Repaired", repaired), ("Damaged", remaining)):
            for damage in listed[:_LISTED_DAMAGE]:
                say(f"{label} ({damage.check}): {damage.message}")
            if len(listed) > _LISTED_DAMAGE:
                say(f"And {len(listed) - _LISTED_DAMAGE:,} more, which --json lists.")
    if remaining:
        mendable = not repair and remaining[0].check != "database"
        note("Run `memsync verify --repair`." if mendable else "This cannot be repaired here. Restore a backup.")
        raise typer.Exit(EXIT_FAILED)


@app.command()
def backup(
    folder: Annotated[Path, typer.Argument(help="A new folder, outside the home folder.")], as_json: AsJson = False
) -> None:
    """Make a consistent copy of the store, the settings and the receipts, while everything keeps running.

    Example: memsync backup /backups/memsync-monday
    """
    from memsync_pipeline.operations.backup import back_up
    from memsync_pipeline.store.admin.dumping import POSTGRES_DUMP

    with open_home() as store:
        written = back_up(store, folder)
    size = sum(path.stat().st_size for path in written.rglob("*") if path.is_file())
    if as_json:
        say_json({"folder": str(written), "bytes": size})
    else:
        say(f"Wrote {written} ({size / 1e6:,.1f} MB).")
        first = f"load {POSTGRES_DUMP} into an empty database with pg_restore, " * (written / POSTGRES_DUMP).exists()
        note(f"To restore it, {first}copy the folder and set MEMSYNC_HOME to the copy.")
