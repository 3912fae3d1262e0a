"""The product in a temporary home, reached only as a user can reach it. It is given memories, never answers."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from evaluation.data import Row
from memsync_pipeline import Engine
from memsync_pipeline.errors import InvalidInput, RefreshFailed


class Product:
    """Speaks in the data's own ids."""

    def __init__(self, engine: Engine, users: bool = True) -> None:
        self._engine, self._users = engine, users
        self.snapshot = engine.snapshot
        self.brief = engine.brief

    def load(self, rows: list[Row]) -> None:
        if rejected := self._engine.ingest(rows, kind="memories").rejected:
            raise InvalidInput(f"{rejected} rows were rejected. Try `memsync ingest` on the data to see why.")
        if not self._users:
            for tenant in {row["tenant_id"] for row in rows}:
                self.snapshot(tenant)
        elif failed := self._engine.refresh().failed:
            raise RefreshFailed(f"{failed} snapshots failed. Try `memsync refresh` on the data to see why.")

    def source_ids(self) -> dict[int, str]:
        return dict(self._engine.sql("SELECT memory_id, source_id FROM memories").iter_rows())

    def topic_ids(self) -> dict[str, int]:
        return dict(self._engine.sql("SELECT source_id, topic_id FROM memories").iter_rows())

    def theme_ids(self) -> dict[str, int]:
        return dict(self._engine.sql("SELECT source_id, theme_id FROM memories").iter_rows())

    def replaced_by(self) -> dict[str, str]:
        query = """SELECT earlier.source_id, later.source_id
                   FROM memories earlier JOIN memories later ON later.memory_id = earlier.replaced_by"""
        return dict(self._engine.sql(query).iter_rows())

    def sample(self, tenant: str, user: str) -> list[str]:
        query = """SELECT DISTINCT memories.source_id FROM samples JOIN memories USING (memory_id)
                   WHERE samples.tenant_id = ? AND samples.user_id = ?"""
        return self._engine.sql(query, [tenant, user])["source_id"].to_list()

    def recall(self, query: str, tenant: str, limit: int) -> list[str]:
        return [hit["source_id"] for hit in self._engine.recall(query, tenant, limit=limit)]

    def tracked(self, question: str, tenant: str) -> set[str]:
        """What a new tracker matches."""
        self._engine.track(question, question, tenant)
        query = "SELECT source_id FROM tracker_matches WHERE tenant_id = ? AND tracker = ?"
        return set(self._engine.sql(query, [tenant, question])["source_id"])

    def edges_from(self, source_id: str, tenant: str) -> set[tuple[str, str, str]]:
        """Source, relation and target of each edge that one step of `memsync graph` crosses."""
        command = [sys.executable, "-m", "memsync_pipeline", "graph", source_id, "--tenant", tenant, "--depth", "1"]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("MEMSYNC_")}
        environment["MEMSYNC_HOME"] = str(self._engine.home)
        graph = json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
        reached = {node["id"]: node["source_id"] for node in graph["nodes"]}
        return {
            (reached[edge["source_id"]], edge["relation"], reached[edge["target_id"]])
            for edge in graph["meta_edges"]
            if {edge["source_id"], edge["target_id"]} <= reached.keys()
        }


@contextmanager
def loaded(rows: list[Row], embedder: str = "wordllama", reader: bool = True, users: bool = True) -> Iterator[Product]:
    """Without `users`, only the tenants' snapshots are written."""
    # The environment may name someone's real store, or a model that charges for each call.
    settings = {"embedder": embedder, "reader": reader, "database_url": None, "llm_model": None}
    with TemporaryDirectory() as home, Engine(home, **settings) as engine:
        product = Product(engine, users)
        product.load(rows)
        yield product


def cited_ids(snapshot: Row, insight: Row) -> list[str]:
    source_ids = {memory["memory_id"]: memory["source_id"] for memory in snapshot["memories"]}
    return [source_ids[memory_id] for memory_id in insight["memory_ids"]]
