"""Snapshots for a server's many callers: shared recomputes, and publishing in the background."""

import importlib
import logging
import threading
import time
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Self

from memsync_pipeline.enrich.signals import infer
from memsync_pipeline.model.evidence import MemoryText
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import INSIGHT_LISTS, Insight, Snapshot, Statements
from memsync_pipeline.pipeline.reader import fetch_reader
from memsync_pipeline.pipeline.reads import read_snapshot
from memsync_pipeline.pipeline.recall import MOST_AWAITED
from memsync_pipeline.pipeline.refresh import publish
from memsync_pipeline.snapshots.stored import StoredSnapshot, clean_snapshot
from memsync_pipeline.store import Store
from memsync_pipeline.store.failures import describe
from memsync_pipeline.synthesis.synthesisers import open_synthesiser
from memsync_pipeline.text.embedders import embed

RETRY_SECONDS = 30
RECOMPUTES_AT_ONCE = 16
"""Each holds a few of the database's connections."""

_log = logging.getLogger(__name__)


@dataclass
class _Flight:
    """One recompute. Callers join it only until it starts, so that it covers all that they wrote before asking."""

    deadline: float
    started: bool = False
    force: bool = False
    result: Future[StoredSnapshot] = field(default_factory=Future)


class Snapshots:
    """Use it in a `with` block, whose end publishes what is still due."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._lock = threading.Lock()
        self._latest: dict[Scope, _Flight] = {}
        self._slots = threading.Semaphore(RECOMPUTES_AT_ONCE)
        self._due = False
        self._wake = threading.Event()
        self._closing = threading.Event()
        self._publisher = threading.Thread(target=self._keep_publishing, name="publisher", daemon=True)

    def read(self, scope: Scope, *, force: bool = False) -> StoredSnapshot:
        """However many callers wait, and however often the scope is written to, none waits longer than the deadline."""
        with self._lock:
            flight = earlier = self._latest.get(scope)
            if flight is None or flight.started:
                flight = self._latest[scope] = _Flight(time.monotonic() + self.store.settings.read_deadline_seconds)
            flight.force |= force
        if flight is not earlier:
            if earlier is not None:
                wait([earlier.result])
            with self._slots:
                self._run(scope, flight)
        return flight.result.result()

    def read_unless_behind(self, scope: Scope) -> StoredSnapshot | None:
        """None if so many changes wait in its tenant that they are being applied in the background."""
        if clean := clean_snapshot(self.store, scope):
            return clean
        with self.store.read() as db:
            query = f"SELECT 1 FROM changes WHERE tenant_id = :tenant AND op <> 'recall' LIMIT 1 OFFSET {MOST_AWAITED}"
            is_behind = db.first(query, tenant=scope.tenant_id)
        if not is_behind:
            return self.read(scope)
        if scope.tenant not in self._latest:
            threading.Thread(target=self.read, args=[scope.tenant], name="refresh", daemon=True).start()
        return None

    def _run(self, scope: Scope, flight: _Flight) -> None:
        with self._lock:
            flight.started = True
        try:
            seconds = max(flight.deadline - time.monotonic(), 0)
            snapshot = read_snapshot(self.store, scope, force=flight.force, deadline_seconds=seconds)
            if snapshot.recomputed:
                self.publish_soon()
            flight.result.set_result(snapshot)
        except BaseException as error:
            flight.result.set_exception(error)
        with self._lock:
            if self._latest.get(scope) is flight:
                del self._latest[scope]

    def publish_soon(self) -> None:
        self._due = True
        self._wake.set()

    def _keep_publishing(self) -> None:
        while not self._closing.is_set():
            self._wake.wait()
            self._closing.wait(self.store.settings.publish_delay_seconds)
            self._wake.clear()
            if not self._publish_if_due():
                self.publish_soon()
                self._closing.wait(RETRY_SECONDS)
        self._publish_if_due()

    def _publish_if_due(self) -> bool:
        """False if it failed."""
        if not self._due:
            return True
        self._due = False
        try:
            seconds = self.store.settings.read_deadline_seconds
            publish(self.store, open_synthesiser(self.store, deadline_seconds=seconds))
        except Exception as error:
            _log.warning("The warehouse is behind the store, because publishing failed: %s", describe(error))
            return False
        return True

    def __enter__(self) -> Self:
        with self.store.read() as db:
            # A server that was killed may have left a recomputed snapshot unpublished.
            if db.first("SELECT 1 FROM outbox LIMIT 1"):
                self.publish_soon()
        self._publisher.start()
        return self

    def close(self) -> None:
        self._closing.set()
        self._wake.set()
        self._publisher.join()

    def __exit__(self, *_: object) -> None:
        self.close()


def warm_up(store: Store) -> None:
    """Load what the first dirty read would otherwise wait seconds for, and fail now if the settings are unusable."""
    if store.settings.llm_model:
        importlib.import_module("openai")
    open_synthesiser(store)
    embed(["warm up"], store.settings.embedder)
    fetch_reader(store.settings)
    infer([MemoryText("Warming up may fail.")], store.settings)


def shortened(snapshot: Snapshot, limit: int) -> Snapshot:
    """With only the strongest insights of each list, and without the excerpts that only the others cited."""

    def cited() -> set[int]:
        citing: list[Insight | Statements] = [one for name in INSIGHT_LISTS.values() for one in snapshot[name]]
        citing += snapshot["statements"]
        return {memory_id for one in citing for memory_id in one["memory_ids"]}

    snapshot = snapshot.copy()
    cited_before = cited()
    for name in INSIGHT_LISTS.values():
        snapshot[name] = snapshot[name][:limit]
    dropped = cited_before - cited()
    snapshot["memories"] = [memory for memory in snapshot["memories"] if memory["memory_id"] not in dropped]
    return snapshot
