"""The explorer: the snapshots and the memories behind them, as pages rendered on the server."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.interfaces.explorer.access import Sessions
from memsync_pipeline.interfaces.explorer.app import build_app
from memsync_pipeline.interfaces.server import Running, listen, running
from memsync_pipeline.interfaces.serving.access import CREATE_A_KEY, is_loopback
from memsync_pipeline.interfaces.serving.snapshots import Snapshots, warm_up
from memsync_pipeline.settings.serving import EXPLORER_PORT
from memsync_pipeline.store import Store
from memsync_pipeline.store.keys import check_key


@contextmanager
def exploring(store: Store, host: str = "127.0.0.1", port: int | None = None) -> Iterator[tuple[str, Running]]:
    """Serve while the block lasts, and give the address to open. Without a port, the usual one or any that is free."""
    token = secrets.token_urlsafe(24) if is_loopback(host) else None
    if token is None and not check_key(store, None).required:
        raise InvalidInput(f"Off loopback, where {host!r} is, the explorer asks for a tenant's key. {CREATE_A_KEY}")
    try:
        listener = listen(host, EXPLORER_PORT if port is None else port)
    except InvalidInput:
        if port is not None:
            raise
        listener = listen(host, 0)
    with listener, Snapshots(store) as snapshots:
        warm_up(store)
        with running(build_app(snapshots, Sessions(store, token, listener.getsockname()[1])), host, listener) as server:
            yield f"{server.url}/{f'?token={token}' if token else ''}", server
