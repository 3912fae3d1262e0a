"""Commands for a scope's themes."""

from typing import Annotated

import typer

from memsync_pipeline.interfaces.cli.corrections import say_recorded
from memsync_pipeline.interfaces.cli.shared import (
    AsJson,
    OptionalUser,
    Tenant,
    answer,
    command_group,
    known_snapshot,
    open_home,
    table,
)
from memsync_pipeline.model.scope import DEFAULT_ID, Scope

app = typer.Typer()
themes = command_group(app, "themes", "Show and correct themes.")

ThemeId = Annotated[int, typer.Argument(metavar="ID", help="A theme's or a topic's id, from `themes list`.")]


@themes.command("list")
def list_command(tenant: Tenant = DEFAULT_ID, user: OptionalUser = None, as_json: AsJson = False) -> None:
    """Print the themes with their topics, largest first, and then "Other".

    Example: memsync themes list --tenant acme
    """
    from memsync_pipeline.snapshots.themes import list_themes
    from memsync_pipeline.store.scopes import read_states
    from memsync_pipeline.synthesis.wording import percent

    scope = Scope(tenant, user)
    with open_home() as store:
        known_snapshot(store, scope)
        with store.read() as db:
            found = [theme for state in read_states(db, [scope]) for theme in list_themes(db, state)]
    total, rows = sum(theme.memory_count for theme in found), [("Id", "Memories", "Share", "Users", "Title")]
    for theme in found:
        for each in (theme, *theme.children):
            counts = f"{each.memory_count:,}", percent(each.memory_count / total), f"{each.user_count:,}"
            rows.append((str(each.id), *counts, "  " * (each is not theme) + each.title))
    answer(as_json, [theme.as_json() for theme in found], table(rows, range(4)) if found else "There are no memories.")


@themes.command()
def rename(
    theme_id: ThemeId,
    title: Annotated[str, typer.Argument(help="At most 80 characters.")],
    tenant: Tenant = DEFAULT_ID,
    as_json: AsJson = False,
) -> None:
    """Give a theme or topic your own title.

    Example: memsync themes rename 12 "Lost luggage" --tenant acme
    """
    from memsync_pipeline.pipeline.corrections import rename_theme

    with open_home() as store:
        say_recorded(rename_theme(store, tenant, theme_id, title), as_json)


@themes.command()
def merge(
    theme_ids: Annotated[list[int], typer.Argument(metavar="ID ID...", help="The others join the first.")],
    tenant: Tenant = DEFAULT_ID,
    as_json: AsJson = False,
) -> None:
    """Make one theme of several themes or topics.

    Example: memsync themes merge 12 31 --tenant acme
    """
    from memsync_pipeline.pipeline.corrections import merge_themes

    with open_home() as store:
        say_recorded(merge_themes(store, tenant, theme_ids), as_json)


@themes.command()
def hide(theme_id: ThemeId, tenant: Tenant = DEFAULT_ID, as_json: AsJson = False) -> None:
    """Count a theme's or topic's memories under "Other".

    Example: memsync themes hide 12 --tenant acme
    """
    from memsync_pipeline.pipeline.corrections import hide_theme

    with open_home() as store:
        say_recorded(hide_theme(store, tenant, theme_id), as_json)
