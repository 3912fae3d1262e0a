"""Commands for the user's own questions: `users`, `compare` and `brief`, and the options that choose a slice."""

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from memsync_pipeline.interfaces.cli.shared import (
    AsJson,
    OptionalUser,
    Tenant,
    answer,
    known_snapshot,
    note,
    open_home,
    say,
    say_json,
    table,
    terminal_width,
)
from memsync_pipeline.model.scope import DEFAULT_ID, Scope

if TYPE_CHECKING:
    from memsync_pipeline.warehouse.slices.comparison import Comparison

app = typer.Typer()

USERS_SHOWN = 30

Where = Annotated[
    list[str] | None,
    typer.Option(
        "--where",
        help="Only memories with KEY=VALUE (or !=, <, <=, >, >=), on metadata, tag, content_type, theme, risk, "
        "tracker or signal. Repeatable; all must hold.",
    ),
]
From = Annotated[str | None, typer.Option("--from", help="Only memories from this day on (2026-03-01).")]
To = Annotated[str | None, typer.Option("--to", help="Only memories up to this day, inclusive.")]


def _wrapped(text: str) -> str:
    return textwrap.fill(
        text, terminal_width(), initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False
    )


@app.command()
def users(
    tenant: Tenant = DEFAULT_ID,
    at_risk: Annotated[bool, typer.Option("--at-risk", help="Only users with an open risk.")] = False,
    risk: Annotated[str | None, typer.Option(help="Only users with this risk of the tenant's: its id.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help=f"Default: {USERS_SHOWN}, or all with --json.")] = None,
    as_json: AsJson = False,
) -> None:
    """List a tenant's users, gravest first, each with the reason. Private matters are left out.

    Example: memsync users --tenant acme --at-risk
    """
    from memsync_pipeline.pipeline.questions import list_users

    shown = limit or (None if as_json else USERS_SHOWN)
    with open_home() as store:
        found = list_users(store, tenant, at_risk=at_risk, risk=risk, limit=shown and shown + 1)
    if as_json:
        say_json(found[:shown])
    elif not found:
        say("No user has an open risk, of those that were assessed." if at_risk or risk else "There are no users.")
    else:
        rows = [("User", "Severity", "Open risks", "Leaving", "Last seen")]
        for user in found[:shown]:
            figures = f"{user['severity']:.2f}", f"{user['open_risks']:,}", "yes" * user["leaving"]
            rows.append((" ".join(user["user_id"].split()), *figures, (user["last_seen"] or "undated")[:10]))
        heading, *lines = table(rows, range(1, 5))
        say(heading)
        for line, user in zip(lines, found, strict=False):
            cited = ", ".join(f"#{memory['memory_id']}" for memory in user["evidence"])
            say(f"{line}\n{_wrapped(user['reason'] + f' [{cited}]' * bool(cited))}".rstrip())
    if shown and len(found) > shown:
        note(f"These are the first {shown:,}. --limit shows more.")


@app.command()
def compare(
    tenant: Tenant = DEFAULT_ID,
    by: Annotated[str | None, typer.Option(help="A metadata key, tag or content_type. Without, list the keys.")] = None,
    user: OptionalUser = None,
    where: Where = None,
    start: From = None,
    end: To = None,
    as_json: AsJson = False,
) -> None:
    """Show the themes and risks that differ between a key's values, beyond chance.

    Example: memsync compare --tenant acme --by plan
    """
    from memsync_pipeline.pipeline import questions
    from memsync_pipeline.warehouse.slices.filters import parse_slice

    wanted = parse_slice(Scope(tenant, user), where or (), start, end)
    with open_home() as store:
        if by is not None:
            found = questions.compare(store, wanted, by)
            answer(as_json, found, _comparison_lines(found))
            return
        keys = questions.slice_keys(store, wanted)
    if as_json:
        say_json(keys)
        return
    for key in keys:
        values = [f"{value['value'][:40]} ({value['memory_count']:,})" for value in key["values"]]
        more = [f"and {key['distinct_values'] - len(values):,} more"] * (key["distinct_values"] > len(values))
        say(f"{key['key']}\n{_wrapped(', '.join(values + more))}")
    note("Compare by one of these with --by KEY.")


def _comparison_lines(found: "Comparison") -> Iterator[str]:
    from memsync_pipeline.synthesis.wording import percent

    rows = [(found["by"], "Memories", "Users", "Assessed", "With a risk")]
    for group in found["groups"]:
        counts = (f"{count:,}" for count in (group["memory_count"], group["user_count"], group["assessed_count"]))
        share = "-" if group["risk_share"] is None else percent(group["risk_share"])
        rows.append((" ".join(group["value"].split())[:60], *counts, share))  # type: ignore[arg-type]
    yield from table(rows, range(1, 5)) if found["groups"] else ()
    cited = {memory["memory_id"]: memory for memory in found["memories"]}
    for group in found["groups"]:
        if own := [one for one in found["differences"] if one["value"] == group["value"]]:
            yield f"\nMORE OFTEN IN {found['by']}={' '.join(group['value'].split())}"
        for difference in own:
            yield f"  {difference['title']}" + " (risk)" * (difference["kind"] == "risk")
            example = "".join(f" “{cited[key]['excerpt']}” [#{key}]" for key in difference["memory_ids"][:1])
            yield _wrapped(difference["text"] + example)
    notes = found["not_compared"].copy()
    if found["difference_count"] > len(found["differences"]):
        notes.append(f"These are the surest {len(found['differences'])} of {found['difference_count']:,} differences.")
    if len(found["groups"]) > 1 and not found["differences"]:
        notes.insert(0, "No theme or risk differs by more than chance would give in groups of these sizes.")
    yield from ("", *notes) if notes else ()


@app.command()
def brief(
    tenant: Tenant = DEFAULT_ID,
    user: OptionalUser = None,
    max_tokens: Annotated[int, typer.Option(help="The budget, from 50 to 20,000.")] = 400,
) -> None:
    """Print plain text for an agent's prompt: current facts, open risks, decisions in doubt and recent subjects.

    Example: memsync brief --tenant acme --user ana
    """
    from memsync_pipeline.pipeline import questions

    scope = Scope(tenant, user)
    with open_home() as store:
        known_snapshot(store, scope)
        say(questions.brief(store, scope, max_tokens))
