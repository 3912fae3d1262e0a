"""A real server on loopback, and real clients of it."""

from contextlib import ExitStack

import cerememory
import grpc
import httpx
import pytest
from memorysync import MemorySyncClient

from memsync_pipeline.interfaces.server import serving
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.store import open_store
from memsync_pipeline.store.keys import create_key


class Site:
    """The server, and ways to reach it as some user. Each client gets a new key unless it is given one."""

    def __init__(self, stack, store, running):
        self.stack, self.store, self.url, self.grpc_address = stack, store, running.url, running.grpc_address

    def key(self, tenant="acme", user=None):
        return create_key(self.store, Scope(tenant, user))[1]

    def bare(self, headers=None):
        client = httpx.Client(base_url=self.url, headers=headers, timeout=120, verify=False)  # loading CAs is slow
        return self.stack.enter_context(client)

    def http(self, user="ana", key=None):
        return self.bare({"X-API-Key": key or self.key()} | ({"X-End-User-ID": user.encode()} if user else {}))

    def memorysync(self, user="ana", key=None, **options):
        return self.stack.enter_context(MemorySyncClient(key or self.key(), self.url, end_user_id=user, **options))

    def cerememory(self, user="ana", key=None):
        return self.stack.enter_context(cerememory.Client(self.url, api_key=key or self.key(user=user)))

    def channel(self):
        return self.stack.enter_context(grpc.insecure_channel(self.grpc_address))


@pytest.fixture
def start(migrated_home, monkeypatch):
    """Starts a server with these settings."""
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    with ExitStack() as stack:

        def start_server(grpc_port=None, **settings):
            store = stack.enter_context(open_store(**{"publish_delay_seconds": 3600} | settings))
            return Site(stack, store, stack.enter_context(serving(store, grpc_port=grpc_port)))

        yield start_server


@pytest.fixture
def site(start):
    return start()


@pytest.fixture
def anyio_backend():
    return "asyncio"
