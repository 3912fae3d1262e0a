"""Commands that serve the store, and manage the keys to it."""

import signal
from typing import Annotated

import typer

from memsync_pipeline.errors import MemsyncError
from memsync_pipeline.interfaces.cli.shared import (
    AsJson,
    OptionalTenant,
    OptionalUser,
    Tenant,
    command_group,
    note,
    open_home,
    say,
    say_json,
    table,
    until_stopped,
)
from memsync_pipeline.model.scope import DEFAULT_ID, Scope

app = typer.Typer()
key_commands = command_group(
    app, "keys", "Create, list and revoke API keys.\n\nExample: memsync keys create --tenant acme"
)


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs keys.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The HTTP port; 0 takes a free one.")] = 8420,
    grpc_port: Annotated[int | None, typer.Option(min=0, max=65535, help="Also serve gRPC, on this port.")] = None,
    tenant: Tenant = DEFAULT_ID,
    access_log: Annotated[bool, typer.Option("--access-log", help="Log each HTTP request.")] = False,
) -> None:
    """Serve the HTTP API, with its OpenAPI page at /docs.

    Each key decides its own tenant. Until the first key is created, the server acts for --tenant, and answers only
    programs on this machine.

    Example: memsync serve --port 8420 --grpc-port 8421
    """
    import logging

    from memsync_pipeline.interfaces.server import serving
    from memsync_pipeline.store.keys import check_key

    with until_stopped(), open_home() as store:
        if access_log:
            logging.getLogger("uvicorn.access").setLevel(logging.INFO)
        with serving(store, host, port, grpc_port=grpc_port, keyless_tenant=tenant, access_log=access_log) as running:
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            note(f"Serving {running.url} (OpenAPI page: {running.url}/docs)")
            if running.grpc_address:
                note(f"Serving gRPC at {running.grpc_address}")
            if not check_key(store, None).required:
                note(f"There are no keys, so any program on this machine can act for tenant {tenant!r} (--tenant).")
            elif tenant != DEFAULT_ID:
                note("--tenant has no effect: there are keys, and each decides its own tenant.")
            running.stopped.wait()
            raise MemsyncError("The server stopped unasked. The lines above say why.")


@app.command()
def mcp(tenant: Tenant = DEFAULT_ID, user: OptionalUser = None) -> None:
    """Serve MCP tools over stdio, for an agent's host to launch.

    With --user the agent is bound to that user, and cannot read the tenant's snapshot. Without, it writes as the user
    `default`, and can.

    Example: memsync mcp --tenant acme --user ana
    """
    from memsync_pipeline.interfaces.mcp_server import serve_stdio

    with open_home() as store:
        serve_stdio(store, Scope(tenant, user))


@key_commands.command("create")
def create_key(
    tenant: Tenant,
    user: OptionalUser = None,
    name: Annotated[str | None, typer.Option(help="What the key is for, to tell it apart in the list.")] = None,
) -> None:
    """Print a new key, which cannot be shown again. With --user it reaches only that user's records.

    From the first key on, every request needs one.

    Example: memsync keys create --tenant acme --name support-bot
    """
    from memsync_pipeline.store import keys

    with open_home() as store:
        key, secret = keys.create_key(store, Scope(tenant, user), name)
    say(secret)
    note(f"Created key {key.key_id} for {Scope(tenant, user)}. Keep it now: only its digest is stored.")


@key_commands.command("list")
def list_keys(tenant: OptionalTenant = None, as_json: AsJson = False) -> None:
    """List the keys by id, revoked ones included.

    Example: memsync keys list --tenant acme
    """
    from memsync_pipeline.store import keys

    with open_home() as store:
        found = keys.list_keys(store, tenant)
    if as_json:
        return say_json([key._asdict() for key in found])
    if not found:
        return note("There are no keys. `memsync keys create --tenant TENANT` makes one.")
    rows = [("ID", "TENANT", "USER", "NAME", "CREATED", "REVOKED")]
    for key in found:
        dates = key.created_at[:10], (key.revoked_at or "")[:10]
        rows.append((key.key_id, key.tenant_id, key.user_id or "(any)", key.name or "", *dates))
    say("\n".join(table(rows)))


@key_commands.command("revoke")
def revoke_key(key: Annotated[str, typer.Argument(help="The key's id from `keys list`, or the key itself.")]) -> None:
    """Revoke a key. Running servers refuse it from their next request on.

    Example: memsync keys revoke 3f9a1c07b2e4
    """
    from memsync_pipeline.store import keys

    with open_home() as store:
        revoked = keys.revoke_key(store, key)
    say(f"Revoked key {revoked.key_id} of {Scope(revoked.tenant_id, revoked.user_id)}.")
