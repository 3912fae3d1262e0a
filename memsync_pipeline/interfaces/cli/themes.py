"""Commands for a scope's themes."""

import typer

from memsync_pipeline.errors import NotFound
from memsync_pipeline.interfaces.cli.shared import AsJson, OptionalUser, Tenant, open_home, say, say_json
from memsync_pipeline.model.scope import DEFAULT_ID, Scope

app = typer.Typer()
themes = typer.Typer(name="themes", help="Show a tenant's or a user's themes.", no_args_is_help=True)
app.add_typer(themes)


@themes.command("list")
def list_command(tenant: Tenant = DEFAULT_ID, user: OptionalUser = None, as_json: AsJson = False) -> None:
    """Print the themes with their topics, largest first, and then "Other".

    Example: memsync themes list --tenant acme
    """
    from memsync_pipeline.pipeline.reads import published_snapshot
    from memsync_pipeline.snapshots.stored import clean_snapshot
    from memsync_pipeline.snapshots.themes import list_themes
    from memsync_pipeline.store.scopes import read_states

    scope = Scope(tenant, user)
    with open_home() as store:
        if (clean_snapshot(store, scope) or published_snapshot(store, scope)).version == 0:
            raise NotFound(f"There is no {scope}. `memsync show` lists the scopes.")
        with store.read() as db:
            found = [theme for state in read_states(db, [scope]) for theme in list_themes(db, state)]
    if as_json:
        say_json([theme.as_json() for theme in found])
        return
    total = sum(theme.memory_count for theme in found)
    lines = [f"{'Id':>6}  {'Memories':>9}  {'Share':>5}  {'Users':>7}  Title"]
    for theme in found:
        for each in (theme, *theme.children):
            counts = f"{each.memory_count:>9,}  {each.memory_count / total:>5.0%}  {each.user_count:>7,}"
            lines.append(f"{each.id:>6}  {counts}  {'  ' * (each is not theme)}{each.title}")
    say("\n".join(lines) if found else "There are no memories.")
