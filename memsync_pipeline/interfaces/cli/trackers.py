"""Commands for a tenant's standing questions."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from memsync_pipeline.interfaces.cli.shared import (
    AsJson,
    OptionalUser,
    Tenant,
    answer,
    command_group,
    note,
    open_home,
    progress_bars,
    say,
    say_json,
)
from memsync_pipeline.model.scope import DEFAULT_ID, Scope

if TYPE_CHECKING:
    from memsync_pipeline.model.trackers import Match, Tracker, TrackerReport
    from memsync_pipeline.pipeline.tracker_past import OnRead
    from memsync_pipeline.store import Store

app = typer.Typer()
track = command_group(app, "track", "Standing questions, matched by meaning.")

Name = Annotated[str, typer.Argument(help="The tracker's name.")]
_WEEKS_SHOWN = 12
_USERS_SHOWN = 20
_BAR = 30
_QUIET_BELOW = 20_000


@contextmanager
def _progress() -> Iterator["OnRead"]:
    """A bar on a terminal; elsewhere, a line for each tenth of a long past."""
    done = 0
    with progress_bars(past="Reading the past") as bar:

        def advance(count: int, total: int) -> None:
            nonlocal done
            bar("past", advance=count, total=total)
            if not sys.stderr.isatty() and total >= _QUIET_BELOW and (done + count) * 10 // total > done * 10 // total:
                note(f"Read {min(done + count, total):,} of {total:,} memories.")
            done += count

        yield advance


def _refresh(store: "Store", tenant: str) -> None:
    from memsync_pipeline.pipeline.refresh import refresh
    from memsync_pipeline.snapshots.freshness import Selection

    if failed := refresh(store, Selection(tenant)).failed:
        note(f"{len(failed):,} snapshots could not be refreshed. `memsync status` lists them.")


@track.command()
def add(
    name: Name,
    question: Annotated[str, typer.Argument(help="What to look for, in plain words.")],
    tenant: Tenant = DEFAULT_ID,
    example: Annotated[list[str] | None, typer.Option(help="A text that should match. Repeatable.")] = None,
    counter: Annotated[list[str] | None, typer.Option("--not", help="A text that should not. Repeatable.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Reword an existing tracker; verdicts stay.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add a tracker and read the past for it. If that is stopped, the same command or any refresh reads on.

    Example: memsync track add churn "talks about cancelling" --tenant acme
    """
    from memsync_pipeline.pipeline.reader import fetch_reader
    from memsync_pipeline.pipeline.trackers import add_tracker

    with open_home() as store:
        fetch_reader(store.settings)
        with _progress() as on_progress:
            tracker = add_tracker(
                store, tenant, name, question, example or (), counter or (), replace=replace, on_progress=on_progress
            )
        _refresh(store, tenant)
    if tracker["cutoff"] is None:
        note(f"Tenant {tenant!r} has no memories yet. They will be matched as they come.")
    answer(as_json, tracker, _headline(tracker))


@track.command("list")
def list_command(tenant: Tenant = DEFAULT_ID, user: OptionalUser = None, as_json: AsJson = False) -> None:
    """Print the tenant's trackers with their counts.

    Example: memsync track list --tenant acme
    """
    from memsync_pipeline.pipeline.trackers import list_trackers

    with open_home() as store:
        trackers = list_trackers(store, Scope(tenant, user))
    if as_json:
        say_json(trackers)
    else:
        say("\n".join(map(_headline, trackers)) or f"Tenant {tenant!r} has no trackers. `memsync track add` adds one.")


@track.command()
def show(name: Name, tenant: Tenant = DEFAULT_ID, user: OptionalUser = None, as_json: AsJson = False) -> None:
    """Print a tracker's counts, trend, weeks, users and best quotes.

    Example: memsync track show churn --tenant acme
    """
    from memsync_pipeline.pipeline.trackers import show_tracker

    with open_home() as store:
        report = show_tracker(store, Scope(tenant, user), name)
    answer(as_json, report, _report_lines(report))


@track.command()
def mark(
    name: Name,
    memory: Annotated[str, typer.Argument(help="A memory's number, UUID or own id. It need not have matched.")],
    right: Annotated[bool, typer.Option("--right/--wrong", help="Whether it answers the question.")],
    tenant: Tenant = DEFAULT_ID,
    user: OptionalUser = None,
    as_json: AsJson = False,
) -> None:
    """Say that a memory should or should not match. The tracker learns from it.

    Example: memsync track mark churn 412 --wrong --tenant acme
    """
    from memsync_pipeline.pipeline.trackers import judge_match

    with open_home() as store:
        tracker = judge_match(store, tenant, name, memory, right, user)
        _refresh(store, tenant)
    answer(as_json, tracker, _headline(tracker))


@track.command()
def remove(name: Name, tenant: Tenant = DEFAULT_ID) -> None:
    """Remove a tracker with its examples, verdicts and matches.

    Example: memsync track remove churn --tenant acme
    """
    from memsync_pipeline.pipeline.trackers import remove_tracker

    with open_home() as store:
        remove_tracker(store, tenant, name)
        _refresh(store, tenant)
    say(f"Removed {name}.")


def _headline(tracker: "Tracker") -> str:
    from memsync_pipeline.synthesis.wording import counted

    counts = f"{counted(tracker['memory_count'], 'memory')} from {counted(tracker['user_count'], 'user')}"
    if tracker["below_floor"]:
        counts = "fewer users than min_users"
    unread = "" if tracker["complete"] else " so far; `memsync refresh` reads the rest of the past"
    return f"{tracker['name']} · “{tracker['question']}” · {counts}{unread}"


def _report_lines(report: "TrackerReport") -> Iterator[str]:
    yield _headline(report)
    yield report["trend"]["text"]
    if withheld := report["withheld_count"]:
        yield f"Counted but not listed, being private, not in English or held back by min_users: {withheld:,}."
    if weeks := report["weeks"][-_WEEKS_SHOWN:]:
        yield "\nWEEKS" + f" (the last {len(weeks)} of {len(report['weeks']):,})" * (weeks != report["weeks"])
        most = max(_BAR, *(week["memory_count"] for week in weeks))
        for week in weeks:
            bar = "█" * -(-week["memory_count"] * _BAR // most)
            yield f"  {week['week']}  {week['memory_count']:>6,}  {bar}".rstrip()
    if users := report["users"][:_USERS_SHOWN]:
        yield "\nUSERS" + f" ({len(users)} of {len(report['users']):,}; --json has all)" * (users != report["users"])
        for user in users:
            yield f"  {user['memory_count']:>6,}  {user['last_seen'] or 'undated':<10}  {user['user_id']}"
    if report["quotes"]:
        yield "\nBEST QUOTES"
        yield from map(_match_line, report["quotes"])
    if report["borderline"]:
        yield f"\nNEAREST THE CUT-OFF OF {report['cutoff'] or 0:.2f} (teach it with `memsync track mark`)"
        yield from map(_match_line, report["borderline"])


def _match_line(match: "Match") -> str:
    source = ", ".join(filter(None, (match["user_id"], (match["created_at"] or "")[:10], f"#{match['memory_id']}")))
    return f"  {match['score']:.2f}  “{match['quote']}” [{source}]"
