"""One batch's comparisons: made with the reader before its transaction, and stored within it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from operator import attrgetter

from memsync_pipeline.enrich.risks.grouping import group_risks
from memsync_pipeline.enrich.risks.passages import StoredPassage, write_passages
from memsync_pipeline.enrich.risks.relations import find_pairs
from memsync_pipeline.enrich.risks.states import Relation, settle_states
from memsync_pipeline.enrich.risks.totals import add_to_risks
from memsync_pipeline.enrich.rows import Edits, RowKey
from memsync_pipeline.model.evidence import Passage
from memsync_pipeline.store import Db, Store
from memsync_pipeline.text.reader import Reader
from memsync_pipeline.why.standing import update_standings

_what_was_compared = attrgetter("wording_hash", "created_at", "reader", "analysis")
_OUTCOMES = ("risk_id", "risk_state", "resolved_by", "replaced_by")


@dataclass(slots=True)
class RelationChanges:
    gone: set[RowKey] = field(default_factory=set)
    """Memories whose passages and relations no longer hold."""
    passages: list[StoredPassage] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    material: set[int] = field(default_factory=set)
    """Users with a new relation that matters by itself. Two passing remarks that disagree can wait."""

    def write(self, db: Db, tenant_id: str, tenant_scope_id: int, edits: Edits, scope_ids: Collection[int]) -> Edits:
        """Call it once `edits` are written and these users' `as_of` is set. Returns the further edits that it made."""
        write_passages(db, self.gone, self.passages)
        settled = settle_states(db, tenant_id, edits, self.gone, self.relations, scope_ids)
        before, after = ([*first.values(), *then.values()] for first, then in zip(edits, settled, strict=True))
        add_to_risks(db, tenant_scope_id, before, after)
        # Only this user's snapshot and the tenant's are told of what a replaced fact undermines.
        if replaced := [
            key[0] for key, row in settled.after.items() if row.replaced_by != settled.before[key].replaced_by
        ]:
            update_standings(db, tenant_id, replaced)
        return settled


def compare(
    store: Store, reader: Callable[[], Reader], edits: Edits, passages: Mapping[RowKey, Passage | None]
) -> RelationChanges:
    """`passages` has a key for each memory that was read. Gives the risks among `edits.after` their ids."""
    before, after = edits
    gone, new = before.keys() - after.keys(), []
    for key, passage in passages.items():
        if key in before:
            if _what_was_compared(before[key]) == _what_was_compared(after[key]):
                after[key] = after[key]._replace(**{name: getattr(before[key], name) for name in _OUTCOMES})
                continue
            gone.add(key)
        if passage:
            new.append(StoredPassage.of(after[key], passage))
    if not new:
        return RelationChanges(gone)

    pairs = find_pairs(store, reader(), new, gone)
    earlier_ids = {key: risk_id for key in gone if (risk_id := before[key].risk_id)}
    with store.read() as db:
        risk_ids = group_risks(db, [passage for passage in new if passage.role == "risk"], pairs, gone, earlier_ids)
    for key, risk_id in risk_ids.items():
        after[key] = after[key]._replace(risk_id=risk_id, risk_state="open")
    relations = [
        Relation(
            pair.later.scope_id,
            pair.earlier.memory_id,
            pair.later.memory_id,
            pair.later.tenant_scope_id,
            pair.relation,
            pair.later.created_at,
            (pair.earlier.risk_id or risk_ids[pair.earlier.key]) if pair.ends_a_risk else None,
        )
        for pair in pairs
        if pair.relation != "same"
    ]
    material = {
        pair.later.scope_id
        for pair in pairs
        if pair.relation != "same" and {pair.earlier.role, pair.later.role} != {"remark"}
    }
    stored = [passage._replace(risk_id=risk_ids.get(passage.key)) for passage in new]
    return RelationChanges(gone, stored, relations, material)
