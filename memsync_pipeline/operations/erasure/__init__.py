"""Erase memories, users or a tenant: first the rows, in one transaction, and then their bytes in our files.

The transaction also notes the erasure as unfinished, so that whoever comes next can repeat the second step.
"""

import json
import logging
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from memsync_pipeline.errors import InvalidInput, MemsyncError, NotFound, StoreError
from memsync_pipeline.ingest.inbox import load_inbox
from memsync_pipeline.model import times
from memsync_pipeline.model.digests import digest
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.operations.erasure.excerpts import clue_for, erase_excerpts
from memsync_pipeline.operations.erasure.history import prune_history, scopes_silent_on, unname_user
from memsync_pipeline.operations.erasure.inbox import clear_inbox
from memsync_pipeline.operations.erasure.rows import COUNTED, Subject, erase_rows, is_stored, owners_of, was_erased
from memsync_pipeline.operations.erasure.traces import Traces
from memsync_pipeline.operations.erasure.trackers import erase_examples
from memsync_pipeline.operations.files import RECEIPTS_FOLDER, write_durably
from memsync_pipeline.pipeline.refresh import refresh_scopes
from memsync_pipeline.settings import Settings
from memsync_pipeline.store import Store
from memsync_pipeline.store.admin.scrubbing import scrub_store, unscrubbed
from memsync_pipeline.store.erased import LOCK
from memsync_pipeline.store.scopes import read_states
from memsync_pipeline.synthesis.synthesisers import open_synthesiser
from memsync_pipeline.warehouse.purging import purge

__all__ = ["Subject", "erase", "finish_erasures", "receipt_path"]

Receipt = dict[str, Any]
ErasePreviews = Callable[[Settings], object]
"""Clears Dagster's storage, which only a door may touch."""

_CLUES = "clues"
"""Only in an unfinished receipt."""

_log = logging.getLogger(__name__)


def erase(store: Store, subjects: Sequence[Subject], erase_previews: ErasePreviews) -> Receipt:
    """Erase subjects of one tenant. If one of them was never stored or is ambiguous, nothing is erased."""
    if len({subject.tenant_id for subject in subjects}) != 1:
        raise InvalidInput("An erasure covers one tenant. Erase each separately.")
    started = times.now()
    # What waits in the inbox may be the subject's, or quote them.
    load_inbox(store)
    with store.read() as db:
        silent = {subject: scopes_silent_on(db, subject.scope) for subject in subjects if _kind(subject) == "user"}
    counts: Counter[str] = Counter()
    with store.lock(LOCK), store.lock("tenant", subjects[0].tenant_id), store.write() as db:
        stored = [subject for subject in subjects if is_stored(db, subject)]
        for subject in subjects:
            if subject not in stored and not was_erased(db, subject):
                listing = "`memsync show` lists the scopes" if subject.source_id is None else "Name its own id or UUID"
                raise NotFound(f"There is no {subject}, so nothing was erased. {listing}.")
            if len(owners := owners_of(db, subject)) > 1:
                raise InvalidInput(
                    f"{len(owners):,} users have a {subject}, such as {owners[0]!r} and {owners[1]!r}, "
                    "so nothing was erased. Say whose with --user."
                )
        tenant_id, traces = subjects[0].tenant_id, Traces()
        for subject in stored:
            counts.update(erase_rows(db, subject, traces))
            if _kind(subject) == "user":
                unname_user(db, subject.scope, silent[subject])
        # The current version goes too if it holds any of it, so erasing does not depend on a synthesiser that works.
        for state in read_states(db, [Scope(tenant_id), *(Scope(tenant_id, user) for user, _ in traces.names if user)]):
            counts["snapshot_versions"] += prune_history(db, state.scope_id, traces)
        excerpts = erase_excerpts(db, tenant_id, traces) if traces.names else []
        counts["excerpts"] = len(excerpts) + erase_examples(db, tenant_id, traces)
        ids = {name for _, name in traces.names} | {s.user_id or s.tenant_id for s in stored if s.source_id is None}
        receipt: Receipt = {
            "receipt_id": f"{started:%Y%m%dT%H%M%SZ}-{uuid.uuid4().hex[:8]}",
            "subjects": [{"kind": _kind(subject), "digest": digest(tuple(subject)).hex()} for subject in subjects],
            "erased": {name: counts[name] for name in COUNTED},
            "remains": _remains(store, counts["equal_memories"]),
            _CLUES: sorted({*excerpts, *map(clue_for, ids)}),
            "started_at": times.to_json(started),
        }
        db.insert("unfinished_erasures", ("erasure_id", "receipt"), [(receipt["receipt_id"], json.dumps(receipt))])
    finish_erasures(store, erase_previews)
    # From the file, since another process may have been the one to finish it.
    return dict(json.loads(receipt_path(store, receipt).read_bytes()))


def finish_erasures(store: Store, erase_previews: ErasePreviews) -> int:
    """Scrub the files for every unfinished erasure and write its receipt. Returns how many there were."""
    with store.lock("erase"):
        with store.read() as db:
            receipts = [json.loads(text) for text in db.column("SELECT receipt FROM unfinished_erasures")]
        if not receipts:
            return 0
        try:
            inbox = clear_inbox(store, {key for receipt in receipts for key in receipt.pop(_CLUES, ())})
            _rewrite_snapshots(store)
            purge(store)
            scrub_store(store)
            erase_previews(store.settings)
            for receipt in receipts:
                receipt["erased"] |= inbox.counts
                receipt["remains"] += inbox.notes
                finished = receipt | {"finished_at": times.to_json(times.now())}
                write_durably(receipt_path(store, receipt), json.dumps(finished, indent=2) + "\n")
        except (StoreError, OSError) as error:
            raise StoreError(
                f"The rows are erased, but files may still hold their text. {str(error).rstrip('.')}. "
                "`memsync compact` then finishes the erasure."
            ) from None
        with store.write() as db:
            db.many("DELETE FROM unfinished_erasures WHERE erasure_id = ?", ((r["receipt_id"],) for r in receipts))
    return len(receipts)


def receipt_path(store: Store, receipt: Receipt) -> Path:
    return store.settings.home / RECEIPTS_FOLDER / f"{receipt['receipt_id']}.json"


def _rewrite_snapshots(store: Store) -> None:
    """Scopes that cannot be rewritten now stay dirty; that must not hold the erasure up."""
    with store.read() as db:
        # Only an erasure moves a snapshot's cursor past a material change without writing it.
        rows = db.all(
            """SELECT tenant_id, user_id FROM scopes WHERE dirty_since IS NOT NULL AND version > 0
               AND content_cursor < material_cursor AND material_cursor <= snapshot_cursor"""
        )
    try:
        if rows:
            refresh_scopes(store, [Scope.from_key(*row) for row in rows], open_synthesiser(store))
    except StoreError:
        raise
    except MemsyncError as error:
        _log.warning("The next refresh must write the snapshots that were erased. %s", error)


def _kind(subject: Subject) -> str:
    return subject.scope.kind if subject.source_id is None else "memory"


def _remains(store: Store, equal_memories: int) -> list[str]:
    remains = [
        "Source files and source databases. Loading them again skips what was erased.",
        "Backups, reports and exports that were made earlier.",
        "Tenant and user ids, without text, in Dagster's run history, in its partition keys and in logs.",
        # Whatever the settings say now: a resource can turn previews on, and they may have been on earlier.
        "Any previews in a Dagster instance outside the home folder, until its job `delete_previews` runs.",
        "A digest of each erased id, by which loaders skip it.",
        "Whatever surviving records say in their own words, and an erased id in their meta.",
    ]
    if equal_memories:
        remains.append(f"Memories with another id and the same text: {equal_memories:,}.")
    if store.settings.llm_model:
        remains.append("Whatever the language model's provider keeps of the text that it was sent.")
    return remains + unscrubbed(store)
