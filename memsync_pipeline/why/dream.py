"""The dream tick: group journal entries and summarise each group as memories, by rule and without a model."""

import re
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any, NamedTuple

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model.fields import dump_json, exact_time
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.times import now
from memsync_pipeline.model.unicode import normalize
from memsync_pipeline.model.why.content import Content
from memsync_pipeline.model.why.meta import DREAM_TRIGGER, MAX_META_ITEMS, OTHER_TURNS, parse_meta
from memsync_pipeline.model.why.records import Association, Gate, MemoryExtension, MemoryRecord
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.queries import hold, in_scope
from memsync_pipeline.store.records import StoredEntry, column_time, memory_columns
from memsync_pipeline.store.sets import chunks
from memsync_pipeline.store.writes import insert_memory
from memsync_pipeline.text.masking import MARKERS, mask
from memsync_pipeline.why.journal import gate_condition, load_entries

_LONG_GAP = timedelta(minutes=45)
_SHORT_GAP = timedelta(minutes=10)
_MIN_OVERLAP = 0.08
_MAX_TEXTS = 8
_TEXT_BYTES = 160
_SUMMARY_BYTES = 1200
# Groups must be Cerememory's, so these and `_tokens` are not the tokeniser and stop words of `text`.
_IGNORED_TOKENS = frozenset(
    """and are but for from had has have into not note notes only our raw record records session summary than that the
    then this topic was were with you your""".split()  # noqa: SIM905
)
_MARKER = re.compile("|".join(map(re.escape, MARKERS)))
_NAMESPACE = uuid.UUID("3f0c1d6e-5b7a-4c52-9a41-6d1e8b2f7c90")


@dataclass(slots=True)
class DreamResult:
    groups_processed: int = 0
    raw_records_processed: int = 0
    episodic_summaries_created: int = 0
    semantic_nodes_created: int = 0
    groups_left: int = 0
    """Those beyond `max_groups`."""
    scopes: set[Scope] = field(default_factory=set)
    """The users who gained memories."""

    def to_json(self) -> dict[str, int]:
        return {name: value for name, value in asdict(self).items() if name not in ("groups_left", "scopes")}


class EntryGroup(NamedTuple):
    entries: list[StoredEntry]
    """One user's, session's and day's, oldest first."""
    topic: str | None
    hint: str | None

    @property
    def usable(self) -> list[StoredEntry]:
        return [entry for entry in self.entries if entry.is_open]


def dream_tick(
    store: Store,
    scope: Scope | None = None,
    *,
    session_id: str | None = None,
    gate: Gate | None = None,
    max_groups: int | None = None,
    promote_semantic: bool = True,
    dry_run: bool = False,
) -> DreamResult:
    """Summarise the entries that no tick has taken yet: of a user, a tenant or, with no scope, everyone.

    `max_groups` counts per user. Each group commits by itself, so a tick that is killed or run twice does no harm.
    """
    if max_groups is not None and max_groups < 0:
        raise InvalidInput(f"max_groups is {max_groups}. Use 0 or more.")
    passing, params = gate_condition(gate or Gate(), session_id)
    waiting = f"FROM journal WHERE dreamed = 0 AND {passing}"
    of_scope, key = ("", {}) if scope is None else (f"AND {in_scope(scope)}", scope.key)
    with store.read() as db:
        users = db.all(f"SELECT DISTINCT tenant_id, user_id {waiting} {of_scope}", **params, **key)
    result = DreamResult()
    for user in sorted(Scope(*row) for row in users):
        with store.read() as db:
            rows = db.all(f"SELECT * {waiting} AND {in_scope(user)}", **params, **user.key)
        groups = group_entries([StoredEntry.of(row) for row in rows])
        result.groups_left += len(groups) - len(groups[:max_groups])
        for group in groups[:max_groups]:
            promote = promote_semantic and not dry_run and len(group.usable) >= 2 and group.hint is not None
            if not dry_run:
                with store.write() as db:
                    if not _write(db, user, group, promote):
                        continue
                result.scopes.add(user)
            result.groups_processed += 1
            result.raw_records_processed += len(group.entries)
            result.episodic_summaries_created += 1
            result.semantic_nodes_created += promote
    return result


def _first_text(entry: StoredEntry) -> str:
    texts = (block.data.decode() for block in entry.content.blocks if block.modality == "text")
    return mask(next(texts, "")).strip()


def _tokens(entry: StoredEntry) -> set[str]:
    runs = re.findall(r"[^\W_]+", _MARKER.sub(" ", _first_text(entry)).lower())
    return {run for run in runs if len(run.encode()) >= 3} - _IGNORED_TOKENS


def _moment(entry: StoredEntry) -> datetime:
    return datetime.fromisoformat(entry.created_at)


def group_entries(entries: Sequence[StoredEntry]) -> list[EntryGroup]:
    """By day, session and topic; entries without a topic are cut at pauses and changes of subject."""
    buckets: defaultdict[tuple[str, str, str], list[StoredEntry]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: (_moment(entry), entry.uuid)):
        buckets[entry.created_at[:10], entry.session_id, (entry.rest.get("topic_id") or "").strip()].append(entry)
    groups = []
    for (day, _, topic), members in buckets.items():
        if topic:
            # A topic that only withheld entries name is as secret as they are.
            shown = mask(topic) if any(entry.is_open for entry in members) else None
            groups.append(EntryGroup(members, shown, shown))
            continue
        segments = list(_segments(members))
        for index, segment in enumerate(segments):
            counts = Counter(token for entry in segment if entry.is_open for token in _tokens(entry))
            hint = "+".join(sorted(counts, key=lambda token: (-counts[token], token))[:3])
            fallback = f"auto-{day.replace('-', '')}-{index}" if index == len(segments) - 1 else None
            groups.append(EntryGroup(segment, None, hint or fallback))
    # A summary has an edge to each entry, and one to its twin.
    groups = [group._replace(entries=part) for group in groups for part in chunks(group.entries, MAX_META_ITEMS - 1)]
    return sorted(groups, key=lambda group: (_moment(group.entries[0]), group.entries[0].session_id, group.hint or ""))


def _segments(entries: list[StoredEntry]) -> Iterator[list[StoredEntry]]:
    segment, seen = [entries[0]], _tokens(entries[0])
    for entry in entries[1:]:
        tokens, gap = _tokens(entry), _moment(entry) - _moment(segment[-1])
        shared = len(tokens & seen)
        overlap = shared / (len(tokens) + len(seen) - shared) if tokens and seen else 1.0
        if gap > _LONG_GAP or (gap > _SHORT_GAP and overlap < _MIN_OVERLAP):
            yield segment
            segment, seen = [], set()
        segment.append(entry)
        seen |= tokens
    yield segment


def _cut(text: str, size: int) -> str:
    encoded = text.encode()
    return text if len(encoded) <= size else encoded[:size].decode(errors="ignore") + "..."


def summary_text(group: EntryGroup) -> str:
    session, withheld = mask(group.entries[0].session_id), len(group.entries) - len(group.usable)
    redacted = f" [Redacted raw records: {withheld}]" if withheld else ""
    said = sorted((entry for entry in group.usable if _first_text(entry)), key=lambda entry: not _is_users(entry))
    if not said:
        counted = f"{len(group.entries)} raw record{'s' * (len(group.entries) > 1)}"
        return f"Dream summary for session {session}: no text to quote in {counted}{redacted or '.'}"
    quoted = OTHER_TURNS.join(
        " | ".join(_cut(_first_text(entry), _TEXT_BYTES) for entry in turns)
        for _, turns in groupby(said[:_MAX_TEXTS], _is_users)
    )
    topic = f" / topic {group.hint}" if group.hint else ""
    more = f" [Not quoted: {len(said) - _MAX_TEXTS}]" if len(said) > _MAX_TEXTS else ""
    return _cut(f"Dream summary for session {session}{topic}: {quoted}", _SUMMARY_BYTES) + more + redacted


def _is_users(entry: StoredEntry) -> bool:
    return bool(entry.rest["speaker"] == "user")


def _write(db: Db, user: Scope, group: EntryGroup, promote: bool) -> bool:
    """Store the group's memories and mark its entries, unless a tick, import or erasure has touched them meanwhile."""
    hold(db, "links", user.tenant_id)
    current = load_entries(db, user, [entry.entry_id for entry in group.entries])
    if any(current.get(entry.entry_id) != entry for entry in group.entries):
        return False
    at = exact_time(now())
    members = dump_json([user, [entry.uuid for entry in group.entries]])
    episodic_id = str(uuid.uuid5(_NAMESPACE, f"episodic{members}"))
    semantic_ids = [str(uuid.uuid5(_NAMESPACE, f"semantic{members}"))] if promote else []
    for record in _records(group, episodic_id, semantic_ids, at):
        # An archive may have brought back the entries as they were before a tick that has already summarised them.
        if not db.first(f"SELECT 1 FROM memories WHERE {in_scope(user)} AND source_id = :id", id=record.id, **user.key):
            insert_memory(db, memory_columns(record, parse_meta(record.meta)) | user.key, column_time(at))
    marks = {
        "_dream": {"processed_at": at, "last_summary_id": episodic_id},
        "_derived": {"episodic_summary_ids": [episodic_id], "semantic_ids": semantic_ids},
    }
    updates = []
    for entry in group.entries:
        metadata = entry.rest.get("metadata") or {}
        rest = entry.rest | {
            "updated_at": at,
            "derived_memory_ids": [*entry.rest.get("derived_memory_ids", ()), episodic_id, *semantic_ids],
            "metadata": (metadata if isinstance(metadata, dict) else {"value": metadata}) | marks,
        }
        updates.append((dump_json(rest), entry.entry_id))
    db.many("UPDATE journal SET dreamed = 1, record = ? WHERE entry_id = ?", updates)
    return True


def _records(group: EntryGroup, episodic_id: str, semantic_ids: list[str], at: str) -> Iterator[MemoryRecord]:
    entries, text = group.entries, summary_text(group)
    origin = {
        "raw_session_id": entries[0].session_id,
        "raw_topic_id": group.topic,
        "raw_topic_hint": group.hint,
        "raw_topic_inferred": group.topic is None and group.hint is not None,
        "raw_record_ids": [entry.uuid for entry in entries],
        "dream_tick_at": at,
        "raw_record_count": len(entries),
    }
    dream = {"source": "raw_journal", "summary_stats": _statistics(entries)}
    # Enrichment takes no risk or fact of the user's from another speaker.
    said = [entry for entry in group.usable if _first_text(entry)]
    role = {"role": said[0].rest["speaker"]} if said and not any(map(_is_users, said)) else {}
    shared: dict[str, Any] = {
        "created_at": entries[-1].created_at,
        "content": Content.of_text(text, summary=_cut(text, _TEXT_BYTES)),
        "memsync": MemoryExtension(topic=group.topic and normalize(group.topic)),
    }
    span = {"range_start": entries[0].created_at, "range_end": entries[-1].created_at}
    derived = {"_derived": {"semantic_ids": semantic_ids}} if semantic_ids else {}
    meta = _meta(entries, at)
    yield MemoryRecord(
        id=episodic_id,
        store="episodic",
        associations=[Association(target_id=other, association_type="semantic", weight=1.0) for other in semantic_ids],
        metadata={"_origin": origin | span, "_dream": dream | {"kind": "episodic_summary"}} | derived | role,
        meta=meta
        | {
            "intent": "Keep what a stretch of the journal said as one memory.",
            "rationale": "These entries share a day, a session and a subject.",
            "goals": ["summarize_raw_journal", "preserve_traceability"],
            "tags": ["dream_tick", "episodic_summary"],
        },
        **shared,
    )
    for semantic_id in semantic_ids:
        evidence = {"record_id": episodic_id, "label": "source_episodic_summary", "confidence": 1.0}
        edge = _edge(episodic_id, evidence, "Promoted from this summary.")
        yield MemoryRecord(
            id=semantic_id,
            store="semantic",
            associations=[Association(target_id=episodic_id, association_type="semantic", weight=1.0)],
            metadata={
                "_origin": origin | {"raw_summary_record_id": episodic_id},
                "_dream": dream | {"kind": "semantic_summary"},
                **role,
            },
            meta=meta
            | {
                "intent": "Keep a recurring subject of the journal as lasting knowledge.",
                "rationale": "Two or more entries speak of it.",
                "decision": "Promote the summary to the semantic store.",
                "goals": ["promote_topic_signal", "preserve_traceability"],
                "tags": ["dream_tick", "semantic_summary"],
                "context_edges": [edge, *meta["context_edges"]],
            },
            **shared,
        )


def _meta(entries: list[StoredEntry], at: str) -> dict[str, Any]:
    evidence = [{"raw_record_id": entry.uuid, "label": "source_raw_record", "confidence": 1.0} for entry in entries]
    return {
        "capture_status": "inferred",
        "trigger": DREAM_TRIGGER,
        "confidence": 1.0,
        "captured_at": at,
        "source_record_ids": [entry.uuid for entry in entries],
        "evidence": evidence,
        "context_edges": [
            _edge(entry.uuid, item, "Summarised from this entry.")
            for entry, item in zip(entries, evidence, strict=True)
        ],
    }


def _edge(target_id: str, evidence: dict[str, Any], rationale: str) -> dict[str, Any]:
    edge = {"target_id": target_id, "relation": "derived_from", "rationale": rationale}
    return edge | {"evidence": [evidence], "confidence": 1.0}


def _statistics(entries: list[StoredEntry]) -> dict[str, int]:
    kinds = Counter("secret" if entry.secrecy_level == "secret" else entry.visibility for entry in entries)
    redacted = {f"{kind}_redacted": kinds[kind] for kind in ("secret", "sealed", "private_scratch")}
    return {"normal_records": kinds["normal"], **redacted, "redacted_total": sum(redacted.values())}
