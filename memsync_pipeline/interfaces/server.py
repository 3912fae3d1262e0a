"""Run the HTTP server, and the gRPC server beside it."""

import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import uvicorn
from starlette.types import ASGIApp

from memsync_pipeline.errors import InvalidInput, InvalidSettings, MemsyncError
from memsync_pipeline.interfaces.http.app import build_app
from memsync_pipeline.interfaces.serving.access import CREATE_A_KEY, is_loopback
from memsync_pipeline.interfaces.serving.snapshots import Snapshots, warm_up
from memsync_pipeline.model.scope import DEFAULT_ID
from memsync_pipeline.store import Store
from memsync_pipeline.store.keys import check_key

GRACE_SECONDS = 20


class Running(NamedTuple):
    url: str
    grpc_address: str | None
    stopped: threading.Event
    """Wait on this. A signal that interrupts `Thread.join` makes Python take the thread for ended."""


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.settled = threading.Event()
        """It has started, or failed to."""
        self.stopped = threading.Event()

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        try:
            super().run(sockets)
        finally:
            self.stopped.set()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        try:
            await super().startup(sockets)
        finally:
            self.settled.set()


@contextmanager
def serving(
    store: Store,
    host: str = "127.0.0.1",
    port: int = 0,
    *,
    grpc_port: int | None = None,
    keyless_tenant: str = DEFAULT_ID,
    access_log: bool = False,
) -> Iterator[Running]:
    """Serve while the block lasts. Its end finishes the requests in hand, then publishes. Port 0 is any free one."""
    if not is_loopback(host) and not check_key(store, None).required:
        raise InvalidInput(f"Without keys the server listens only on loopback, which {host!r} is not. {CREATE_A_KEY}")
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port))
        warm_up(store)
        snapshots = stack.enter_context(Snapshots(store))
        grpc_address = None
        if grpc_port is not None:
            grpc_address = stack.enter_context(_grpc(store, _bracketed(host), grpc_port, keyless_tenant))
        with running(build_app(snapshots, keyless_tenant), host, listener, access_log=access_log) as server:
            yield server._replace(grpc_address=grpc_address)


@contextmanager
def running(app: ASGIApp, host: str, listener: socket.socket, *, access_log: bool = False) -> Iterator[Running]:
    """Run the application in a thread while the block lasts."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=access_log,
        server_header=False,
        # Longer than clients and load balancers keep an idle connection, so that they close it first.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    config.load()
    server = _Server(config)
    url = f"http://{_bracketed(host)}:{listener.getsockname()[1]}"
    thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
    thread.start()
    try:
        server.settled.wait()
        if not server.started:
            raise MemsyncError(f"The server at {url} did not start. The lines above say why.")
        yield Running(url, None, server.stopped)
    finally:
        server.should_exit = True
        thread.join()


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise InvalidInput(f"Cannot listen on {host} port {port}: {reason}. Choose another --host or --port.") from None
    # Connections inherit it. Without it, a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _grpc(store: Store, host: str, port: int, keyless_tenant: str) -> Iterator[str]:
    try:
        from memsync_pipeline.interfaces.grpc_api.server import start_server
    except ImportError:
        raise InvalidSettings("--grpc-port needs the gRPC libraries. Install the `grpc` extra.") from None
    server, bound_port = start_server(store, host, port, keyless_tenant)
    try:
        yield f"{host}:{bound_port}"
    finally:
        server.stop(GRACE_SECONDS).wait()
