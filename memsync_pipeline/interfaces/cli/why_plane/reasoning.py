"""Commands that search records and follow the reasons behind them."""

from typing import Annotated, Literal

import typer

from memsync_pipeline.interfaces.cli.shared import (
    AsJson,
    OptionalTenant,
    OptionalUser,
    Tenant,
    answer,
    note,
    open_home,
    say,
    say_json,
)
from memsync_pipeline.interfaces.cli.why_plane.options import (
    IncludeScratch,
    IncludeSealed,
    RecordId,
    SecrecyLevels,
    SessionFilter,
    gate,
)
from memsync_pipeline.model.scope import DEFAULT_ID, Scope

app = typer.Typer()

Limit = Annotated[int, typer.Option(min=1, max=1000, help="The most results to give.")]
Depth = Annotated[int, typer.Option(min=0, max=32, help="How many links to follow.")]
_TEXT_WIDTH = 200
_ANY_QUERY = {"ignore_unknown_options": True, "help_option_names": ["--help"]}
"""A query may begin with a dash."""


@app.command(context_settings=_ANY_QUERY)
def recall(
    query: Annotated[str, typer.Argument(help="Any text; no character is an operator.", show_default=False)],
    tenant: Tenant = DEFAULT_ID,
    user: OptionalUser = None,
    limit: Limit = 10,
    mode: Annotated[
        Literal["human", "perfect"], typer.Option(help="For Cerememory scripts. Nothing fades here: both are alike.")
    ] = "human",
    as_json: AsJson = False,
) -> None:
    """Search memories by their text and their reasons. Without --user, the whole tenant is searched.

    Example: memsync recall "Why did we drop the full integration suite" --tenant acme
    """
    from memsync_pipeline.pipeline import recall as recalling
    from memsync_pipeline.why.journal import recall_entries
    from memsync_pipeline.why.outline import one_line

    scope = Scope(tenant, user)
    with open_home() as store:
        results = recalling.recall(store, scope, query, limit=limit)
        in_journal = 0 if as_json or not query.strip() else recall_entries(store, scope, query, limit=1).candidates
    if as_json:
        say_json([hit.to_json() for hit in results.hits])
    for memory, score, field, excerpt, standing, replaced_by, inferred in () if as_json else results.hits:
        names = [memory.source_id] * (memory.source_id != memory.uuid) + [f"user {memory.user_id}"] * (user is None)
        if standing != "holds":
            names.append(standing + f" by memory {replaced_by}" * bool(replaced_by) + " (inferred)" * inferred)
        say(one_line(", ".join([f"memory {memory.memory_id}", *names, f"score {score:.2f}, matched in {field}"]), 600))
        say(f"  {excerpt if field == 'text' else one_line(memory.text, _TEXT_WIDTH)}")
        if field != "text":
            say(f"  > {excerpt}")
    if not results.hits:
        note(f"No match among the {results.searched:,} memories of {scope}.")
    if in_journal:
        note(f"Journal entries that match: {in_journal:,}. `memsync recall-raw` shows them.")


@app.command(context_settings=_ANY_QUERY)
def recall_raw(
    query: Annotated[str | None, typer.Argument(help="Without one, the oldest entries are listed.")] = None,
    tenant: Tenant = DEFAULT_ID,
    user: OptionalUser = None,
    session_id: SessionFilter = None,
    limit: Limit = 10,
    include_private_scratch: IncludeScratch = False,
    include_sealed: IncludeSealed = False,
    secrecy_levels: SecrecyLevels = None,
    as_json: AsJson = False,
) -> None:
    """Search the raw journal by its text and its reasons.

    Example: memsync recall-raw "full suite" --session-id standup
    """
    from memsync_pipeline.why.journal import recall_entries
    from memsync_pipeline.why.outline import one_line

    scope, passing = Scope(tenant, user), gate(include_private_scratch, include_sealed, secrecy_levels)
    with open_home() as store:
        results = recall_entries(store, scope, query, session_id=session_id, gate=passing, limit=limit)
    if as_json:
        say_json([hit.to_json() for hit in results.hits])
    for entry, _, field, excerpt in () if as_json else results.hits:
        heading = f"{entry.source_id}, {entry.created_at}, session {entry.session_id}, {entry.rest['speaker']}"
        say(one_line(heading + (f", matched in {field}" if field else ""), 800))
        say("\n".join(f"  {line}" for line in entry.text.splitlines()))
        if field not in (None, "text"):
            say(f"  > {excerpt}")
    if not results.hits:
        missed = f"No entry of {scope} matches" + (f" {one_line(query, 60)!r}" if query else "")
        note(f"{missed}. Secret, sealed and scratch entries are left out unless you ask for them.")


@app.command("inspect")
def inspect_command(
    name: RecordId,
    tenant: Tenant = DEFAULT_ID,
    user: OptionalUser = None,
    as_json: Annotated[bool, typer.Option("--json", help="It prints JSON with or without this.")] = False,
) -> None:
    """Print all that is stored of a memory or a journal entry, meta included, as JSON.

    Example: memsync inspect smoke
    """
    from memsync_pipeline.why.explain import inspect_record

    with open_home() as store:
        say_json(inspect_record(store, Scope(tenant, user), name, readable=True))


@app.command()
def why(
    name: Annotated[
        str, typer.Argument(metavar="ID", help="A memory, a journal entry or an insight.", show_default=False)
    ],
    tenant: OptionalTenant = None,
    user: OptionalUser = None,
    depth: Depth = 6,
    as_json: AsJson = False,
) -> None:
    """Print the chain of reasoning behind a record or an insight as a tree. An insight's id needs no --tenant.

    Example: memsync why smoke
    """
    from memsync_pipeline.pipeline.why import explain
    from memsync_pipeline.why.explain import insight_scope
    from memsync_pipeline.why.outline import outline

    with open_home() as store:
        if tenant is None:
            with store.read() as db:
                tenant = (insight_scope(db, name) or Scope(DEFAULT_ID)).tenant_id
        tree = explain(store, Scope(tenant, user), name, depth=depth)
    answer(as_json, tree, outline(tree))


@app.command()
def graph(
    name: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="The record to start from. Default: the newest memories.")
    ] = None,
    tenant: Tenant = DEFAULT_ID,
    user: OptionalUser = None,
    depth: Depth = 2,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most records to show.")] = 100,
    include_meta: Annotated[bool, typer.Option(help="Give each record's meta, and meta_edges, in JSON.")] = True,
    output_format: Annotated[Literal["json", "mermaid"], typer.Option("--format", help="What to print.")] = "json",
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """Follow associations and meta edges from a record, and print the graph as JSON or Mermaid.

    Example: memsync graph smoke --format mermaid
    """
    from memsync_pipeline.pipeline.why import walk

    if as_json and output_format != "json":
        raise typer.BadParameter("Give --json or --format mermaid, not both.")
    with open_home() as store:
        found = walk(store, Scope(tenant, user), name, depth=depth, limit_nodes=limit)
    if output_format == "mermaid":
        say(found.to_mermaid())
    else:
        say_json(found.to_json(include_meta=include_meta))
    if found.truncated:
        note(f"Stopped at {limit:,} records. Raise --limit to see more.")
