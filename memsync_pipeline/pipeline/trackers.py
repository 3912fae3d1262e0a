"""Add, correct and remove a tenant's trackers. Snapshots follow at their next read or refresh."""

from collections.abc import Sequence

import orjson

from memsync_pipeline.enrich import enrich
from memsync_pipeline.enrich.trackers.reading import TenantTrackers
from memsync_pipeline.enrich.trackers.scoring import Scoring
from memsync_pipeline.enrich.trackers.stored import read_trackers
from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model.scope import Scope, check_id
from memsync_pipeline.model.trackers import MAX_EXAMPLES, MAX_QUESTION_LENGTH, MAX_TRACKERS, Tracker
from memsync_pipeline.model.unicode import stored_text
from memsync_pipeline.pipeline.tracker_past import OnRead, read_past
from memsync_pipeline.pipeline.tracker_reports import find_tracker, list_trackers, show_tracker, tracker_matches
from memsync_pipeline.store import Store
from memsync_pipeline.store.queries import only_row, rows_named
from memsync_pipeline.store.scopes import create_scopes, scope_ids
from memsync_pipeline.text.masking import mask

__all__ = ["add_tracker", "judge_match", "list_trackers", "remove_tracker", "show_tracker", "tracker_matches"]


def add_tracker(
    store: Store,
    tenant_id: str,
    name: str,
    question: str,
    examples: Sequence[str] = (),
    counter_examples: Sequence[str] = (),
    *,
    replace: bool = False,
    seconds: float | None = None,
    on_progress: OnRead | None = None,
) -> Tracker:
    """Add it and read the past, for about `seconds` at most. Adding the same again only reads on.

    `replace` changes the question and the examples of one that exists, and keeps its verdicts.
    """
    if mask(check_id("The tracker's name", name)) != name:
        raise InvalidInput("The tracker's name looks like a secret or an address. Choose another.")
    if "/" in name:
        raise InvalidInput("A tracker's name is part of a URL, so it cannot hold a slash. Choose another.")
    asked = (
        _checked("The question", question),
        _listed("examples", examples),
        _listed("counter-examples", counter_examples),
    )
    enrich(store, [Scope(check_id("The tenant", tenant_id))])
    with store.lock("tenant", tenant_id), store.write() as db:
        create_scopes(db, tenant_id, [""])
        trackers = {tracker.name: tracker for tracker in read_trackers(db, tenant_id)}
        if (known := trackers.get(name)) is None:
            if len(trackers) >= MAX_TRACKERS:
                raise InvalidInput(f"Tenant {tenant_id!r} has {MAX_TRACKERS} trackers, the most allowed. Remove one.")
            columns = ("tenant_id", "name", "question", "examples", "counter_examples", "read_to")
            db.insert("trackers", columns, [(tenant_id, name, *asked, 0)])
        elif (known.question, known.examples, known.counter_examples) != asked:
            if not replace:
                raise InvalidInput(
                    f"Tenant {tenant_id!r} has a tracker {name!r} that asks something else. Choose another name, "
                    "or replace it (--replace)."
                )
            known.question, known.examples, known.counter_examples = asked
            known.anchors, known.read_to = None, 0
            known.save(db)
    read_past(store, tenant_id, seconds=seconds, on_read=on_progress)
    return _summary(store, tenant_id, name)


def judge_match(
    store: Store, tenant_id: str, name: str, memory: int | str, right: bool, user_id: str | None = None
) -> Tracker:
    """Say that a memory does or does not answer the question, whether or not it matched. The rest are scored again."""
    scope = Scope(tenant_id, user_id)
    enrich(store, [scope.tenant])
    with store.lock("tenant", tenant_id):
        trackers = TenantTrackers(store, tenant_id)
        with store.read() as db:
            tracker = find_tracker(db, tenant_id, name)
            row = only_row(rows_named(db, "memories", scope, memory), scope, memory, "memory")
            key = row.memory_id, scope_ids(db, tenant_id, [row.user_id]).get(row.user_id, 0)
            texts = trackers.texts(db, {key})
        if not (chosen := trackers.shortlist(tracker, texts)).rows:
            raise InvalidInput(f"Memory {memory!r} has no words, or has only just changed. Name another, or try again.")
        with store.write() as db:
            scoring = Scoring(db, trackers.scope_id, [tracker])
            scoring.add(chosen)
            db.many(
                "UPDATE tracker_scores SET verdict = ? WHERE tracker_id = ? AND memory_id = ? AND scope_id = ?",
                [(int(right), tracker.tracker_id, *key)],
            )
            scoring.refit(tracker)
            scoring.finish()
    return _summary(store, tenant_id, name)


def remove_tracker(store: Store, tenant_id: str, name: str) -> None:
    """With its examples, verdicts and matches."""
    with store.lock("tenant", tenant_id), store.write() as db:
        tracker = find_tracker(db, tenant_id, name)
        scoring = Scoring(db, scope_ids(db, tenant_id, [""])[""], [tracker])
        scoring.forget(tracker, keep_verdicts=False)
        scoring.finish()
        db.run("DELETE FROM trackers WHERE tracker_id = :id", id=tracker.tracker_id)


def _summary(store: Store, tenant_id: str, name: str) -> Tracker:
    return next(tracker for tracker in list_trackers(store, Scope(tenant_id)) if tracker["name"] == name)


def _checked(what: str, text: str) -> str:
    if len(text) > MAX_QUESTION_LENGTH:
        raise InvalidInput(f"{what} is longer than {MAX_QUESTION_LENGTH:,} characters. Say it in a sentence or two.")
    text = " ".join(text.split())
    if not any(map(str.isalnum, text)) or "\0" in text or text.encode(errors="replace").decode() != text:
        raise InvalidInput(f"{what} has no words, or is not valid text. Write it like 'talks about cancelling'.")
    return mask(stored_text(text))


def _listed(what: str, texts: Sequence[str]) -> str:
    if isinstance(texts, str) or len(texts) > MAX_EXAMPLES:
        raise InvalidInput(f"Give the {what} as a list of at most {MAX_EXAMPLES} texts.")
    return orjson.dumps([_checked(f"One of the {what}", text) for text in texts]).decode()
