"""Commands that give an answer to forward: `analyze`, `report` and `changes`."""

import re
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.interfaces.cli import loading
from memsync_pipeline.interfaces.cli.questions import From, To, Where
from memsync_pipeline.interfaces.cli.shared import (
    EXIT_FAILED,
    EXIT_REJECTED,
    AsJson,
    OptionalTenant,
    OptionalUser,
    note,
    open_home,
    say,
    say_json,
)
from memsync_pipeline.interfaces.cli.snapshots import refresh_progress
from memsync_pipeline.model.scope import DEFAULT_ID, Scope
from memsync_pipeline.model.snapshot import INSIGHT_LISTS

if TYPE_CHECKING:
    from memsync_pipeline.ingest.options import IngestResult
    from memsync_pipeline.store import Store

app = typer.Typer()

MOST_REPORTS = 20
_PAGE_SUFFIXES = (".html", ".htm")
_DAYS = {"d": 1, "w": 7, "m": 30, "y": 365}

Since = Annotated[
    str | None,
    typer.Option(
        "--since",
        help="Add what changed since a date (2026-03-01), or in the data's last 7d, 4w, 3m (of 30 days) or 1y.",
    ),
]


def _since(text: str | None) -> date | timedelta | None:
    if text is None:
        return None
    if match := re.fullmatch("([1-9][0-9]{0,3})([dwmy])", text.lower()):
        return timedelta(days=int(match[1]) * _DAYS[match[2]])
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter("Write a length such as 7d or 4w, or a date.", param_hint="--since") from None


def _file_name(*names: str | None) -> str:
    """An id is any text, so one that is not a plain name is replaced by its plain letters and a digest."""
    from hashlib import blake2b

    def plain(name: str) -> str:
        if re.fullmatch("[a-z0-9][a-z0-9_-]{0,59}", name):
            return name
        letters = "-".join(re.findall("[a-z0-9]+", name.lower()))[:40]
        return f"{letters}-{blake2b(name.encode(), digest_size=4).hexdigest()}".lstrip("-")

    return f"report-{'.'.join(plain(name) for name in names if name)}.html"


def _write_report(store: "Store", scope: Scope, since: date | timedelta | None, out: Path | None) -> Path:
    from memsync_pipeline.interfaces.report import render_report

    return _save(render_report(store, scope, since), _file_name(*scope), out)


def _save(page: str, name: str, out: Path | None) -> Path:
    path = out if out and out.suffix.lower() in _PAGE_SUFFIXES else (out or Path()) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8")
    return path


def _page_or_folder(out: Path | None) -> Path | None:
    looks_like_a_file = out is not None and (out.is_file() or out.suffix[1:].isalpha() or str(out) == "-")
    if out and looks_like_a_file and not out.is_dir() and out.suffix.lower() not in _PAGE_SUFFIXES:
        raise typer.BadParameter("Give a name that ends in .html, or a folder. For a PDF, print the page.")
    return out


Out = Annotated[
    Path | None,
    typer.Option(
        "--out", help="An .html file, or a folder. Default: report-TENANT[.USER].html, here.", callback=_page_or_folder
    ),
]


def _users_with_memories(store: "Store", loaded: "IngestResult") -> set[Scope]:
    if loaded.kind == "memories":
        return loaded.scopes
    query = "SELECT 1 FROM memories WHERE tenant_id = :tenant_id AND user_id = :user_id LIMIT 1"
    with store.read() as db:
        return {user for user in loaded.scopes if db.first(query, **user.key)}


@app.command()
def report(
    tenant: OptionalTenant = None,
    user: OptionalUser = None,
    since: Since = None,
    where: Where = None,
    start: From = None,
    end: To = None,
    out: Out = None,
) -> None:
    """Write a snapshot, or one of a slice, as one self-contained HTML page, and print its path.

    Example: memsync report --tenant acme --since 7d
    """
    from memsync_pipeline.interfaces.report import render_slice
    from memsync_pipeline.warehouse.slices.filters import parse_slice

    changed_since, wanted = _since(since), parse_slice(Scope(tenant or DEFAULT_ID, user), where or (), start, end)
    if since and not wanted.is_whole:
        raise typer.BadParameter(
            "It tells what changed in a whole scope. For a slice, use --from.", param_hint="--since"
        )
    with open_home() as store:
        if wanted.is_whole:
            say(str(_write_report(store, wanted.scope, changed_since, out)))
        else:
            say(str(_save(render_slice(store, wanted), _file_name(*wanted.scope, str(wanted)), out)))


@app.command()
def analyze(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="Anything that `memsync ingest` reads.")],
    tenant: OptionalTenant = None,
    user: OptionalUser = None,
    since: Since = None,
    out: Out = None,
    map: loading.MapOption = None,
    format: loading.FormatOption = None,
    date_order: loading.DateOrderOption = None,
    timezone: loading.TimezoneOption = "UTC",
    importance_scale: loading.ImportanceScaleOption = 1,
    encoding: loading.EncodingOption = None,
    sheet: loading.SheetOption = None,
    user_segment: loading.UserSegmentOption = None,
    complete: loading.CompleteOption = False,
    confirm_deletes: loading.ConfirmDeletesOption = False,
    restore_erased: loading.RestoreErasedOption = False,
) -> None:
    """From a file to a finished page: say how it was read, load it, refresh, and write a report for each tenant in it.

    --tenant and --user are for rows that name none. A file of one user's memories gives that user's report.

    Example: memsync analyze export.csv
    """
    start = _since(since)
    options = loading.ingest_options(**context.params)
    from memsync_pipeline.pipeline.partial import rewrite_scopes
    from memsync_pipeline.pipeline.refresh import refresh

    with open_home() as store:
        loaded = loading.load_file(store, file, options)
        note(f"  {loading.summary_line(loaded)}")
        users = _users_with_memories(store, loaded)
        if not loaded.scopes:
            raise InvalidInput(f"{file} gave no memory to report on. The lines above say how it was read.")
        if not users:
            raise InvalidInput(
                f"The {loaded.kind} of {file} are loaded, but their users have no memories to report on. "
                "Analyze the file of memories next, with the same --tenant and --user."
            )
        with refresh_progress() as on_progress:
            failed = refresh(store, on_progress=on_progress).failed
        scopes = list(users) if len(users) == 1 else sorted({user.tenant for user in users})
        if loaded.kind != "memories" and loaded.changed:
            # Activity alone need not rewrite a snapshot, and the page must show the file that it was asked for.
            failed |= rewrite_scopes(store, scopes[:MOST_REPORTS]).failed
        for scope in scopes[:MOST_REPORTS]:
            # Several reports cannot share one file, so each gets its own name beside it.
            place = out.parent if out and len(scopes) > 1 and out.suffix.lower() in _PAGE_SUFFIXES else out
            say(str(_write_report(store, scope, start, place)))
    if len(users) > 1:
        shown = f"These are the first {MOST_REPORTS} of {len(scopes):,} tenants. " * (len(scopes) > MOST_REPORTS)
        note(f"{shown}For any one user or tenant: memsync report --tenant T [--user U]")
    if failed:
        note(f"{len(failed):,} snapshots could not be refreshed. `memsync status` lists them.")
    note("To go from any number to the memories behind it, in a browser: memsync explore")
    raise typer.Exit(EXIT_FAILED if failed else EXIT_REJECTED if loaded.rejected else 0)


@app.command()
def changes(
    after: Annotated[int, typer.Option(min=0, max=2**62, help="The cursor of the last change that you have seen.")] = 0,
    tenant: OptionalTenant = None,
    user: OptionalUser = None,
    kind: Annotated[list[str] | None, typer.Option(help=f"{', '.join(INSIGHT_LISTS)}. Repeatable.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="The most changes to list.")] = 1000,
    as_json: AsJson = False,
) -> None:
    """List the insights that appeared, changed or ended, oldest first.

    Example: memsync changes --after 120 --kind risk --json
    """
    if not INSIGHT_LISTS.keys() >= set(kind or ()):
        raise typer.BadParameter(f"Use one of: {', '.join(INSIGHT_LISTS)}.", param_hint="--kind")
    from memsync_pipeline.snapshots.feed import read_changes

    with open_home() as store:
        found = read_changes(store, after, tenant_id=tenant, user_id=user, kinds=kind or (), limit=limit)
    cursor = found[-1]["cursor"] if found else after
    if as_json:
        say_json({"cursor": cursor, "more": len(found) == limit, "changes": found})
        return
    for change in found:
        owner = " / ".join(filter(None, (change["tenant_id"], change["user_id"])))
        what = f"{change['kind']} {change['change']}" + " (first load)" * change["first_load"]
        say(" ".join(f"{change['cursor']} {owner}: {what}: {change['title'] or change['text']}".split()))
    note(f"{'More follow. Next' if len(found) == limit else 'Up to date. Later'}: memsync changes --after {cursor}")
