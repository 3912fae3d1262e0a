"""The explorer's pages for the largest tenant and user of the large corpus."""

from collections.abc import Iterator
from functools import partial

import httpx2

from benchmarks.first_load import LARGE, loaded_home
from benchmarks.harness import Bench, Row, at_most, median_ms, seconds
from memsync_pipeline import Engine
from memsync_pipeline.interfaces.explorer import exploring
from memsync_pipeline.interfaces.explorer.visit import address
from memsync_pipeline.store import open_store

REPEATS = 5


def measure(bench: Bench) -> Iterator[Row]:
    size = bench.size(LARGE)
    home, (tenant, user) = loaded_home(bench, size), bench.owners(size)[0]
    with Engine(home) as engine:
        snapshot = engine.snapshot(tenant)
    pages = {
        "all tenants": address(""),
        f"a tenant of {snapshot['memory_count']:,}": address("tenant", tenant=tenant),
        "its largest theme": address("theme", tenant=tenant, id=snapshot["themes"][0]["theme_id"]),
        "its first risk": address("risk", tenant=tenant, id=snapshot["risks"][0]["risk_id"]),
        "its largest user": address("user", tenant=tenant, user=user),
        "a search of it": address("search", tenant=tenant, q=snapshot["themes"][0]["title"]),
    }
    with (
        open_store(home) as store,
        exploring(store, port=0) as (printed, server),
        httpx2.Client(base_url=server.url, timeout=600, trust_env=False) as client,
    ):
        client.get(printed)
        for name, page in pages.items():
            client.get(page).raise_for_status()
            times = [seconds(partial(client.get, page)) for _ in range(REPEATS)]
            yield at_most(f"The explorer's page of {name}", median_ms(times), "ms", 300)
