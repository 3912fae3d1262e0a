"""The explorer's pages for the largest tenant and user of the large corpus."""

from collections import Counter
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
    home, owners = loaded_home(bench, size), bench.owners(size)
    tenant = Counter(tenant for tenant, _ in owners).most_common(1)[0][0]
    user = next(user for owner, user in owners if owner == tenant)
    with Engine(home) as engine:
        snapshot = engine.snapshot(tenant)
    theme, risk = snapshot["themes"][0], next(risk for risk in snapshot["risks"] if "risk_id" in risk)
    pages = {
        "all tenants": address(""),
        f"the largest tenant, of {snapshot['memory_count']:,}": address("tenant", tenant=tenant),
        **{f"its {name}": address(name, tenant=tenant) for name in ("users", "risks", "decisions", "memories")},
        f"its largest theme, of {theme['memory_count']:,}": address("theme", tenant=tenant, id=theme["theme_id"]),
        f"its first risk, of {risk['memory_count']:,}": address("risk", tenant=tenant, id=risk["risk_id"]),
        "its largest user": address("user", tenant=tenant, user=user),
        "a search of it": address("search", tenant=tenant, q=theme["title"]),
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
