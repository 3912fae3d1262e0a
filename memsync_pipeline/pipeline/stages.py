"""The stages after enrichment. Each works on a set of scopes and stores its output with the cursor that it read."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple

import orjson

from memsync_pipeline.errors import InvalidSettings, ModelError, StoreError
from memsync_pipeline.model.evidence import STRATEGIES, Evidence, Strategy
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import SnapshotContent
from memsync_pipeline.model.synthesis import Synthesis, Synthesiser
from memsync_pipeline.sample.evidence import gather
from memsync_pipeline.sample.strategies import Draw, current_samples, draw, store_samples
from memsync_pipeline.snapshots.freshness import fingerprint, is_material
from memsync_pipeline.snapshots.shared import shared_content
from memsync_pipeline.store import Db, Store, outbox
from memsync_pipeline.store.failures import describe, record_failure, retries_due
from memsync_pipeline.store.scopes import ScopeState, read_states

Effort = Literal["needed", "recompute", "force"]
"""Synthesise where the changes are material; everywhere; or everywhere, and count it as rewritten if unchanged."""


class Synthesised(NamedTuple):
    """Scopes in neither were immaterial."""

    written: dict[Scope, Synthesis]
    failed: dict[Scope, str]


class Gathered(NamedTuple):
    evidence: dict[ScopeState, Evidence]
    drawn: list[Draw]
    failed: dict[Scope, str]


def sample(store: Store, scopes: Iterable[Scope], strategy: Strategy) -> list[Draw]:
    with store.read() as db:
        samples = [draw(db, state, strategy, store.settings) for state in read_states(db, scopes)]
    with store.write() as db:
        store_samples(db, samples, fingerprint(store))
    return samples


def needing_synthesis(db: Db, store: Store, scopes: Iterable[Scope], effort: Effort) -> list[ScopeState]:
    retries = retries_due(db)
    return [
        state
        for state in read_states(db, scopes)
        if not state.is_unused
        and (effort != "needed" or state.scope in retries or is_material(db, state, store.settings, fingerprint(store)))
    ]


def gather_evidence(store: Store, scopes: Iterable[Scope], effort: Effort) -> Gathered:
    """Evidence for the scopes that need synthesis. A stored sample from another cursor is drawn again."""
    current = fingerprint(store)
    gathered = Gathered({}, [], {})
    with store.read() as db:
        states = needing_synthesis(db, store, scopes, effort)
        stored = current_samples(db, states, current) if states else {}
        for state in states:
            samples = []
            for strategy in STRATEGIES:
                if (picks := stored.get((state.scope_id, strategy))) is not None:
                    samples.append(Draw(state, strategy, picks))
                else:
                    samples.append(draw(db, state, strategy, store.settings))
                    gathered.drawn.append(samples[-1])
            try:
                gathered.evidence[state] = gather(db, state, samples, store.settings)
            except (ValueError, TypeError, LookupError, AttributeError) as error:  # bad rows, not a failing database
                gathered.failed[state.scope] = f"Reading the sample failed: {describe(error)}"
    return gathered


def synthesise(
    store: Store, scopes: Iterable[Scope], synthesiser: Synthesiser, effort: Effort = "needed"
) -> Synthesised:
    """Route and synthesise each scope's sample. A scope that fails is recorded and does not stop the others."""
    evidence, drawn, failed = gather_evidence(store, scopes, effort)
    written: dict[ScopeState, Synthesis] = {}
    shared: dict[ScopeState, SnapshotContent | None] = {}

    def write(state: ScopeState) -> None:
        try:
            shared[state] = shared_content(evidence[state], store.settings)
            written[state] = synthesiser.synthesise(evidence[state])
        except (ModelError, StoreError, InvalidSettings):
            raise
        except Exception as error:
            failed[state.scope] = f"Synthesis failed: {describe(error)}"

    if synthesiser.concurrency > 1 and len(evidence) > 1:
        with ThreadPoolExecutor(synthesiser.concurrency) as pool:
            list(pool.map(write, evidence))
    else:
        for state in evidence:
            write(state)

    if written or failed:
        with store.write() as db:
            store_samples(db, drawn, fingerprint(store))
            _store_syntheses(db, sorted(written.items()), shared, fingerprint(store), forced=effort == "force")
            for scope, reason in failed.items():
                record_failure(db, scope, reason)
    return Synthesised({state.scope: synthesis for state, synthesis in written.items()}, failed)


def _store_syntheses(
    db: Db,
    written: Sequence[tuple[ScopeState, Synthesis]],
    shared: Mapping[ScopeState, SnapshotContent | None],
    current: str,
    *,
    forced: bool,
) -> None:
    """A slow run stores nothing: the scope's snapshot or stored synthesis has then passed its cursor."""

    def text(value: object) -> str | None:
        return None if value is None else orjson.dumps(value).decode()

    columns = ("change_cursor", "fingerprint", "watermark", "forced", "provisional", "fallback_reason")
    documents = ("content_groups", "topic_titles", "usage", "content", "shared_content", "names")
    names = (*columns, *documents)
    db.many(
        f"""INSERT INTO syntheses (scope_id, {", ".join(names)})
            SELECT scope_id, {", ".join("?" * len(names))} FROM scopes WHERE scope_id = ? AND snapshot_cursor <= ?
            ON CONFLICT (scope_id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in names)}
            WHERE excluded.change_cursor > syntheses.change_cursor OR (excluded.change_cursor = syntheses.change_cursor
                AND (excluded.provisional <= syntheses.provisional
                     OR excluded.fingerprint <> syntheses.fingerprint))""",
        (
            (
                *(state.change_cursor, current, state.highest_id, int(forced), int(result["provisional"])),
                result.get("fallback_reason"),
                *map(text, (result["groups"], result["topic_titles"], result["usage"], result["content"])),
                *map(text, (shared[state], result["names"])),
                *(state.scope_id, state.change_cursor),
            )
            for state, result in written
        ),
    )
    outbox.mark_unpublished(db, outbox.SCOPE, (state.scope_id for state, _ in written))
