"""Turn standings, assumptions and self-rated confidence into a snapshot's risks and skepticism points."""

from collections import defaultdict
from collections.abc import Sequence
from textwrap import shorten

from memsync_pipeline.model.evidence import Findings
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import Insight, InsightKind, insight_id
from memsync_pipeline.store import Db
from memsync_pipeline.store.memories import load_memories
from memsync_pipeline.store.queries import in_scope
from memsync_pipeline.store.records import StoredMemory
from memsync_pipeline.text.masking import mask
from memsync_pipeline.why.standing import (
    LOW_CONFIDENCE,
    REPLACED,
    Fault,
    StandingRow,
    fault_is_seen_sql,
    read_standings,
)

MAX_RISKS = 20
"""The newest decisions at risk get an insight each. In a user's snapshot, older ones get one for each cause."""
MAX_CAUSES = 80
MAX_EXPLAINED = 500
"""Beyond these bounds, which keep a refresh's cost flat, decisions share one insight that counts them all."""
MAX_DOUBTS = 5
_MAX_SHARED_CITATIONS = 100
_MAX_CHAIN = 5
_QUOTE_CHARACTERS = 140


def findings(db: Db, scope: Scope, sampled_ids: Sequence[int]) -> Findings:
    """The risks and skepticism points that the scope's reasons and edges give."""
    if not db.first(f"SELECT 1 FROM standings WHERE {in_scope(scope)} LIMIT 1", **scope.key):
        return Findings()
    explained = MAX_RISKS if scope.user_id is None else MAX_EXPLAINED
    risky = _newest(db, scope, "is_risk", explained + _MAX_SHARED_CITATIONS)
    doubtful = _newest(db, scope, "is_doubt", MAX_DOUBTS + _MAX_SHARED_CITATIONS)
    rows = read_standings(db, scope, {*risky, *doubtful[:MAX_DOUBTS], *sampled_ids})
    groups = [[node] for node in risky[:MAX_RISKS]] + _by_cause(risky[MAX_RISKS:explained], rows)[:MAX_CAUSES]
    chains = [_chain_of_group(db, scope, [rows[node] for node in group]) for group in groups]
    replaced = {node: rows[node].rival_node or 0 for node in sampled_ids if node in rows}
    replaced = {node: rival for node, rival in replaced.items() if rows[node].standing == "superseded"}
    wanted = {*risky, *doubtful, *replaced.values(), *(node for chain in chains for node in chain)}
    wanted |= {rows[group[0]].rival_node or 0 for group in groups}
    memories = load_memories(db, scope, [node for node in wanted if node > 0])

    risks = []
    for group, chain in zip(groups, chains, strict=True):
        decisions = [memories[node] for node in group if node in memories]
        if decisions and (fault := rows[group[0]].fault):
            describe = _risk if len(group) == 1 else _common_risk
            risks.append(describe(scope, decisions, fault, chain, memories))
    risks.sort(key=lambda insight: -insight["confidence"])
    doubts = [_doubt(scope, memories[n], rows[n]) for n in doubtful[:MAX_DOUBTS] if n in memories]
    told = {node for group in groups for node in group}
    if others := [memories[node] for node in risky if node in memories and node not in told]:
        risks.append(_shared(db, scope, "risk", len(told), others))
    if others := [memories[node] for node in doubtful[MAX_DOUBTS:] if node in memories]:
        doubts.append(_shared(db, scope, "skepticism", MAX_DOUBTS, others))
    return Findings(
        [("risk", risk) for risk in risks] + [("skepticism", doubt) for doubt in doubts],
        {node: rival for node, rival in replaced.items() if rival in memories},
    )


def _flagged(scope: Scope, flag: str) -> str:
    is_seen = f"AND {fault_is_seen_sql(scope)}" if flag == "is_risk" else ""
    return f"FROM standings WHERE {in_scope(scope)} AND {flag} = 1 {is_seen}"


def _newest(db: Db, scope: Scope, flag: str, most: int) -> list[int]:
    sql = f"SELECT memory_id {_flagged(scope, flag)} ORDER BY memory_id DESC LIMIT :limit"
    return db.column(sql, limit=most, **scope.key)


def _by_cause(nodes: list[int], rows: dict[int, StandingRow]) -> list[list[int]]:
    """Decisions that fell for one reason go together. The largest groups come first, then the newest."""
    groups: defaultdict[object, list[int]] = defaultdict(list)
    for node in nodes:
        groups[rows[node].standing, rows[node].cause, rows[node].root_node].append(node)
    return sorted(groups.values(), key=len, reverse=True)


def _chain_of_group(db: Db, scope: Scope, rows: list[StandingRow]) -> list[int]:
    return chain_of(db, scope, rows[0]) if len(rows) == 1 else [rows[0].root_node or 0]


def chain_of(db: Db, scope: Scope, row: StandingRow) -> list[int]:
    """The nodes from what the memory rests on down to the root of its fault. A long chain loses its middle."""
    fault = row.fault
    if fault is None or not fault.steps:
        return []
    root = fault.root_node
    chain: list[int] = []
    while fault is not None and fault.steps > 1 and len(chain) < _MAX_CHAIN - 1:
        chain.append(fault.via_node)
        step = read_standings(db, scope, [fault.via_node]).get(fault.via_node)
        fault = step.fault if step else None
    return [*chain, root]


def _short(text: str, width: int = _QUOTE_CHARACTERS) -> str:
    start = " ".join(mask(text)[: width * 4].replace("\x00", "\ufffd").split())
    cut = shorten(start, width, placeholder="…")
    # Unspaced scripts have no word to break at.
    return (cut if len(cut) >= min(len(start), width // 2) else start[: width - 1] + "…").rstrip(".")


def _quote(text: str) -> str:
    return f"“{_short(text)}”"


def attribution(user_id: str) -> str:
    """Erasure finds a user's name in other users' snapshots by this."""
    return f" of user “{user_id}”"


def _named(node: int, fault: Fault, memories: dict[int, StoredMemory]) -> str:
    """Entries may be secret, and other users' words are not a user's to quote."""
    name = _quote(memories[node].text) if node in memories else "a journal entry" if node < 0 else "a memory"
    return name + attribution(fault.rival_user) if fault.rival_user and node == fault.rival_node else name


def _fate(fault: Fault, memories: dict[int, StoredMemory]) -> str:
    """The end of a sentence that has just named the fault's root."""
    joint = "" if not fault.steps else ", which" if fault.root_node in memories else " that"
    # The quote is the new wording, which the decision never rested on.
    edited = "has since been edited to say this" if fault.root_node in memories else "has been edited since"
    fate = {"deleted": "has since been deleted", "edited": edited}.get(fault.cause)
    inferred = " (inferred from their words)" * (fault.cause == REPLACED)
    return f"{joint} {fate or f'is {fault.cause} by {_named(fault.rival_node, fault, memories)}'}{inferred}."


def _heading(decision: StoredMemory) -> str:
    """What was decided, in the meta's words if they say enough to stand alone."""
    decided = decision.meta.get("decision", "")
    return _short(decided if len(decided.split()) > 1 else decision.text, 60)


def _risk(
    scope: Scope, decisions: list[StoredMemory], fault: Fault, chain: list[int], memories: dict[int, StoredMemory]
) -> Insight:
    [decision] = decisions
    text = _quote(decision.text)
    for number, node in enumerate(chain, 1):
        skipped = fault.steps - len(chain) if number == len(chain) else 0
        rests = f"rests, through {skipped} more, on" if skipped else "rests on"
        text += f"{', which' if number > 1 else ''} {rests} {_named(node, fault, memories)}"
    text += _fate(fault, memories)
    cited = [decision, *(memories[node] for node in dict.fromkeys([*chain, fault.rival_node]) if node in memories)]
    title = f"{fault.standing.capitalize()} decision: {_heading(decision)}"
    title += f" (basis {fault.cause})" if fault.steps else ""
    # The links are certain; how much they matter is less so with each step.
    confidence = max(0.6, 0.95 - 0.05 * max(fault.steps - 1, 0) - {"edited": 0.1, REPLACED: 0.2}.get(fault.cause, 0))
    insight = _insight(scope, "risk", decision.memory_id, title, text, cited, confidence)
    insight["category"] = f"{fault.standing}_decision"
    place = "It is" if not fault.steps else "What it rests on was"
    source = (
        "as the reader infers" if fault.cause == REPLACED else "going by the edges and evidence in the records' meta"
    )
    insight["meta"] = {"rationale": f"{place} {fault.cause}, {source}."}
    return insight


def _common_risk(
    scope: Scope, decisions: list[StoredMemory], fault: Fault, chain: list[int], memories: dict[int, StoredMemory]
) -> Insight:
    title = f"{len(decisions):,} earlier decisions are undermined (basis {fault.cause})"
    text = (
        f"{_quote(decisions[0].text)} and {len(decisions) - 1:,} more rest, directly or through a chain, on "
        f"{_named(fault.root_node, fault, memories)}{_fate(fault, memories)}"
    )
    cited = [*decisions, *(memories[node] for node in (*chain, fault.rival_node) if node in memories)]
    insight = _insight(scope, "risk", f"{fault.cause} {fault.root_node}", title, text, cited, 0.6)
    insight["category"] = "decisions_at_risk"
    return insight


def _doubt(scope: Scope, memory: StoredMemory, row: StandingRow) -> Insight:
    sentences = []
    assumptions = [assumption for assumption in memory.meta.get("assumptions", ()) if assumption.strip()]
    if row.unbacked:
        listed = " and ".join(map(_quote, assumptions[:3]))
        more = f" and {len(assumptions) - 3} more" if len(assumptions) > 3 else ""
        sentences.append(f"{_quote(memory.text)} assumes {listed}{more}, with no evidence on record.")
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


def _shared(db: Db, scope: Scope, kind: InsightKind, shown: int, cited: list[StoredMemory]) -> Insight:
    flag = "is_risk" if kind == "risk" else "is_doubt"
    noun = "contested or undermined decision" if kind == "risk" else "unbacked or low-confidence record"
    count = db.value(f"SELECT count(*) {_flagged(scope, flag)}", **scope.key) - shown
    title = f"{count:,} more {noun}{'s' * (count > 1)}"
    text = f"Besides the {shown:,} described, {title}, such as {_quote(cited[0].text)}."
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
