"""Take erased memories out of trackers: their scores and verdicts, what matchers learned of them, and examples."""

from collections.abc import Collection

import orjson

from memsync_pipeline.enrich.rows import Edits
from memsync_pipeline.enrich.trackers.scoring import Scoring
from memsync_pipeline.enrich.trackers.stored import read_trackers
from memsync_pipeline.operations.erasure.excerpts import SHORTEST_QUOTE
from memsync_pipeline.operations.erasure.traces import Traces
from memsync_pipeline.store import Db
from memsync_pipeline.store.scopes import ScopeState, scope_ids
from memsync_pipeline.text.masking import mask
from memsync_pipeline.text.tokens import essence


def subtract_matches(db: Db, tenant: ScopeState, edits: Edits) -> None:
    """Call it once the facts are written."""
    if trackers := read_trackers(db, tenant.tenant_id):
        scoring = Scoring(db, tenant.scope_id, trackers)
        scoring.follow(edits, refit=True)
        scoring.finish()


def erase_examples(db: Db, tenant_id: str, traces: Traces) -> int:
    """Those that were copied from an erased record. Returns their number."""
    if not (trackers := read_trackers(db, tenant_id)):
        return 0
    erased = {essence(mask(text)) for text in traces.texts}
    scoring, count = Scoring(db, scope_ids(db, tenant_id, [""])[""], trackers), 0
    for tracker in trackers:
        wanted, texts = len(tracker.wanted), [*tracker.wanted, *tracker.unwanted]
        kept = [n for n, text in enumerate(texts) if n == 0 or not _is_copied(essence(text), erased)]
        if len(kept) < len(texts):
            count += len(texts) - len(kept)
            tracker.anchors = tracker.anchor_vectors()[kept].tobytes() if tracker.anchors else None
            tracker.examples = orjson.dumps([texts[n] for n in kept if 0 < n < wanted]).decode()
            tracker.counter_examples = orjson.dumps([texts[n] for n in kept if n >= wanted]).decode()
            scoring.refit(tracker)
    scoring.finish()
    return count


def _is_copied(example: str, erased: Collection[str]) -> bool:
    return example in erased or any(
        min(len(example), len(text)) >= SHORTEST_QUOTE and (example in text or text in example) for text in erased
    )
