"""Commands for the alert rules in memsync.toml."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from memsync_pipeline.interfaces.cli.shared import EXIT_FAILED, AsJson, command_group, note, open_home, say, say_json

if TYPE_CHECKING:
    from memsync_pipeline.operations.alerts.sending import Delivery

app = typer.Typer()
alerts = command_group(app, "alerts", "Send the alerts that memsync.toml asks for.")


@alerts.command()
def send(
    digests: Annotated[bool, typer.Option("--digests", help="Send the daily digests now.")] = False,
    back_off: Annotated[bool, typer.Option("--back-off", help="Skip rules that failed a moment ago.")] = False,
    as_json: AsJson = False,
) -> None:
    """Send the alerts that are due, as Dagster's sensor does. Exits with status 1 if a channel fails.

    Example: memsync alerts send
    """
    from memsync_pipeline.operations.alerts.sending import send_alerts

    with open_home() as store:
        deliveries = send_alerts(store, back_off=back_off, digests_now=digests)
    if not deliveries:
        note("memsync.toml has no alert rule. Add an [alerts.NAME] table.")
    _report(deliveries, as_json, lambda delivery: f"{delivery['sent']:,} sent.")


@alerts.command("test")
def try_command(
    rule: Annotated[str | None, typer.Argument(help="A rule's name. By default, every rule.")] = None,
    as_json: AsJson = False,
) -> None:
    """Send a message that holds no data to a rule's channel.

    Example: memsync alerts test support
    """
    from memsync_pipeline.operations.alerts.sending import try_channels
    from memsync_pipeline.settings import load_settings

    _report(try_channels(load_settings(), rule), as_json, lambda _: "the channel took the test message.")


def _report(deliveries: list["Delivery"], as_json: bool, success: Callable[["Delivery"], str]) -> None:
    if as_json:
        say_json(deliveries)
    for delivery in deliveries:
        if delivery["error"]:
            note(f"Error: alert rule {delivery['rule']!r}: {delivery['error']}")
        elif not as_json:
            say(f"{delivery['rule']}: {success(delivery)}")
    if any(delivery["error"] for delivery in deliveries):
        raise typer.Exit(EXIT_FAILED)
