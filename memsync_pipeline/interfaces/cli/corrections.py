"""Commands to dismiss an insight, and to list and undo corrections."""

from typing import TYPE_CHECKING, Annotated

import typer

from memsync_pipeline.interfaces.cli.shared import (
    AsJson,
    OptionalTenant,
    answer,
    command_group,
    open_home,
    say,
    say_json,
)

if TYPE_CHECKING:
    from memsync_pipeline.model.corrections import ListedCorrection

app = typer.Typer()
corrections = command_group(app, "corrections", "List and undo corrections.")


def say_recorded(correction: "ListedCorrection", as_json: bool) -> None:
    answer(as_json, correction, f"{correction['description']} To undo it: memsync corrections undo {correction['id']}")


@app.command()
def dismiss(
    insight_id: Annotated[str, typer.Argument(help="Its `id` in a snapshot.")],
    tenant: OptionalTenant = None,
    as_json: AsJson = False,
) -> None:
    """Drop a wrong insight. A risk returns only on clearly new evidence.

    Example: memsync dismiss 5f0c2a9be41d7730a6c8
    """
    from memsync_pipeline.pipeline import corrections as core

    with open_home() as store:
        say_recorded(core.dismiss(store, insight_id, tenant), as_json)


@corrections.command("list")
def list_command(tenant: OptionalTenant = None, as_json: AsJson = False) -> None:
    """Print the renames, merges, hides and dismissals, oldest first.

    Example: memsync corrections list --tenant acme
    """
    from memsync_pipeline.pipeline.corrections import list_corrections

    with open_home() as store:
        found = list_corrections(store, tenant)
    if as_json:
        say_json(found)
        return
    for each in found:
        owner = "/".join(filter(None, (each["tenant_id"], each["user_id"])))
        lapsed = "" if each["active"] else " (no longer applies)"
        say(f"{each['id']:>4}  {each['created_at'][:10]}  {owner}  {each['description']}{lapsed}")
    if not found:
        say("There are no corrections.")


@corrections.command()
def undo(
    correction_id: Annotated[int, typer.Argument(metavar="ID", help="From `corrections list`.")],
    tenant: OptionalTenant = None,
    as_json: AsJson = False,
) -> None:
    """Revert a correction.

    Example: memsync corrections undo 3
    """
    from memsync_pipeline.pipeline import corrections as core

    with open_home() as store:
        undone = core.undo(store, correction_id, tenant)
    answer(as_json, undone, f"Undone: {undone['description']}")
