"""Turn standings, assumptions and self-rated confidence into a snapshot's risks and skepticism points."""

from collections.abc import Sequence
from textwrap import shorten

from memsync_pipeline.intelligence.synthesis.ids import insight_id
from memsync_pipeline.model.evidence import Findings
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import Insight, InsightKind
from memsync_pipeline.store import Db
from memsync_pipeline.why.memories import load_memories
from memsync_pipeline.why.sql import in_scope
from memsync_pipeline.why.standing import LOW_CONFIDENCE, Fault, StandingRow, read_standings
from memsync_pipeline.why.stored import StoredMemory

MAX_RISKS = 20
MAX_DOUBTS = 5
"""The newest get an insight each; the others share one."""
_MAX_SHARED_CITATIONS = 100
_MAX_CHAIN = 5
_QUOTE_CHARACTERS = 140


def findings(db: Db, scope: Scope, sampled_ids: Sequence[int]) -> Findings:
    """The risks and skepticism points that the scope's reasons and edges give."""
    if not db.first(f"SELECT 1 FROM standings WHERE {in_scope(scope)} LIMIT 1", **scope.key):
        return Findings()
    risky, doubtful = (
        _newest(db, scope, flag, most) for flag, most in (("is_risk", MAX_RISKS), ("is_doubt", MAX_DOUBTS))
    )
    rows = read_standings(db, scope.tenant_id, {*risky[:MAX_RISKS], *doubtful[:MAX_DOUBTS], *sampled_ids})
    chains = {node: chain_of(db, scope.tenant_id, rows[node]) for node in risky[:MAX_RISKS]}
    replaced = {node: rows[node].rival_node or 0 for node in sampled_ids if node in rows}
    replaced = {node: rival for node, rival in replaced.items() if rows[node].standing == "superseded"}
    wanted = {*risky, *doubtful, *replaced.values(), *(node for chain in chains.values() for node in chain)}
    wanted |= {rows[node].rival_node or 0 for node in chains}
    memories = load_memories(db, scope, [node for node in wanted if node > 0])

    found = Findings(replaced_by={node: rival for node, rival in replaced.items() if rival in memories})
    for node, chain in chains.items():
        if node in memories and (fault := rows[node].fault):
            found.risks.append(_risk(scope, memories[node], fault, chain, memories))
    found.risks.sort(key=lambda insight: -insight["confidence"])
    found.skepticism_points = [_doubt(scope, memories[n], rows[n]) for n in doubtful[:MAX_DOUBTS] if n in memories]
    if others := [memories[node] for node in risky[MAX_RISKS:] if node in memories]:
        wording = "contested or undermined decision"
        found.risks.append(_shared(db, scope, "risk", "is_risk", MAX_RISKS, others, wording))
    if others := [memories[node] for node in doubtful[MAX_DOUBTS:] if node in memories]:
        wording = "unbacked or low-confidence record"
        found.skepticism_points.append(_shared(db, scope, "skepticism", "is_doubt", MAX_DOUBTS, others, wording))
    return found


def _newest(db: Db, scope: Scope, flag: str, most: int) -> list[int]:
    sql = f"SELECT memory_id FROM standings WHERE {in_scope(scope)} AND {flag} = 1 ORDER BY memory_id DESC LIMIT :limit"
    return db.column(sql, limit=most + _MAX_SHARED_CITATIONS, **scope.key)


def chain_of(db: Db, tenant_id: str, row: StandingRow) -> list[int]:
    """The nodes from what the memory rests on down to the root of its fault. A long chain loses its middle."""
    fault = row.fault
    if fault is None or not fault.steps:
        return []
    root = fault.root_node
    chain: list[int] = []
    while fault is not None and fault.steps > 1 and len(chain) < _MAX_CHAIN - 1:
        chain.append(fault.via_node)
        step = read_standings(db, tenant_id, [fault.via_node]).get(fault.via_node)
        fault = step.fault if step else None
    return [*chain, root]


def _short(text: str, width: int = _QUOTE_CHARACTERS) -> str:
    start = " ".join(text[: width * 4].split())
    cut = shorten(start, width, placeholder="…")
    # Unspaced scripts have no word to break at.
    return (cut if len(cut) >= min(len(start), width // 2) else start[: width - 1] + "…").rstrip(".")


def _quote(text: str) -> str:
    return f"“{_short(text)}”"


def _risk(
    scope: Scope, decision: StoredMemory, fault: Fault, chain: list[int], memories: dict[int, StoredMemory]
) -> Insight:
    def named(node: int) -> str:
        if node in memories:
            return _quote(memories[node].text)
        # Entries may be secret, and other users' words are not this scope's to quote.
        if node < 0:
            return "a journal entry"
        is_gone = scope.user_id is None or (fault.cause == "deleted" and node == fault.root_node)
        return "a memory" if is_gone else "another user's memory"

    fate = {"deleted": "has since been deleted", "edited": "has been edited since"}.get(
        fault.cause, f"is {fault.cause} by {named(fault.rival_node)}"
    )
    text = _quote(decision.text)
    for number, node in enumerate(chain, 1):
        skipped = fault.steps - len(chain) if number == len(chain) else 0
        rests = f"rests, through {skipped} more, on" if skipped else "rests on"
        text += f"{', which' if number > 1 else ''} {rests} {named(node)}"
    joint = "" if not chain else ", which" if chain[-1] in memories else " that"
    text += f"{joint} {fate}."
    cited = [decision, *(memories[node] for node in dict.fromkeys([*chain, fault.rival_node]) if node in memories)]
    title = f"{fault.standing.capitalize()} decision: {_short(decision.text, 70)}"
    # The links are certain; how much they matter is less so with each step.
    confidence = max(0.6, 0.95 - 0.05 * max(fault.steps - 1, 0) - 0.1 * (fault.cause == "edited"))
    insight = _insight(scope, "risk", decision.memory_id, title, text, cited, confidence)
    insight["category"] = f"{fault.standing}_decision"
    place = "It is" if not fault.steps else "What it rests on was"
    insight["meta"] = {"rationale": f"{place} {fault.cause}, going by the edges and evidence in the records' meta."}
    return insight


def _doubt(scope: Scope, memory: StoredMemory, row: StandingRow) -> Insight:
    sentences = []
    assumptions = [assumption for assumption in memory.meta.get("assumptions", ()) if assumption.strip()]
    if row.unbacked:
        listed = " and ".join(map(_quote, assumptions[:3]))
        more = f" and {len(assumptions) - 3} more" if len(assumptions) > 3 else ""
        sentences.append(f"{_quote(memory.text)} assumes {listed}{more}, and gives no evidence.")
    if row.confidence is not None and row.confidence < LOW_CONFIDENCE:
        subject = "it" if sentences else _quote(memory.text)
        sentences.append(f"The writer's own confidence in {subject} is only {row.confidence:g}.")
    title = f"Low self-rated confidence: {_short(memory.text, 70)}"
    if row.unbacked and assumptions:
        title = f"Unbacked assumption: {_short(assumptions[0], 70)}"
    confidence = 0.7 + 0.1 * len(sentences)
    insight = _insight(scope, "skepticism", memory.memory_id, title, " ".join(sentences), [memory], confidence)
    insight["category"] = "unbacked_assumption" if row.unbacked else "low_confidence"
    return insight


def _shared(
    db: Db, scope: Scope, kind: InsightKind, flag: str, shown: int, cited: list[StoredMemory], noun: str
) -> Insight:
    count = db.value(f"SELECT count(*) FROM standings WHERE {in_scope(scope)} AND {flag} = 1", **scope.key) - shown
    title = f"{count:,} more {noun}{'s' * (count > 1)}"
    text = f"Besides the newest {shown}, {title}, such as {_quote(cited[0].text)}."
    insight = _insight(scope, kind, "others", title, text, cited, 0.6)
    insight["memory_count"] = count
    insight["category"] = "decisions_at_risk" if kind == "risk" else "doubtful_reasons"
    return insight


def _insight(
    scope: Scope,
    kind: InsightKind,
    subject: int | str,
    title: str,
    text: str,
    cited: list[StoredMemory],
    confidence: float,
) -> Insight:
    days = sorted(memory.created_at[:10] for memory in cited if memory.created_at)
    memory_ids = list(dict.fromkeys(memory.memory_id for memory in cited))
    return Insight(
        id=insight_id(scope, kind, "why", subject),
        title=title,
        text=text,
        memory_ids=memory_ids,
        confidence=round(confidence, 2),
        topic_id=None,
        memory_count=len(memory_ids),
        user_count=len({memory.user_id for memory in cited}),
        first_seen=days[0] if days else None,
        last_seen=days[-1] if days else None,
    )
