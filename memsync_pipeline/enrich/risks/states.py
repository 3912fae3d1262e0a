"""Keep `replaced_by`, `resolved_by` and `risk_state` in line with the stored relations. No model is needed for that."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from memsync_pipeline.enrich.leaders import latest_activity
from memsync_pipeline.enrich.risks.dismissals import Dismissals, unresolved_rows
from memsync_pipeline.enrich.risks.totals import add_to_risks
from memsync_pipeline.enrich.rows import Edits, Enriched, RowKey, read_rows, rows_where, write_rows
from memsync_pipeline.enrich.totals import Counts, add_to_totals, count_rows
from memsync_pipeline.model.corrections import Correction
from memsync_pipeline.store import Db, outbox
from memsync_pipeline.store.scopes import ScopeState
from memsync_pipeline.store.sets import chunks, rows_with_keys

_UNRESOLVED = "IN ('open', 'expired')"


class Relation(NamedTuple):
    """A row of `relations`, which describes the columns."""

    scope_id: int
    earlier_id: int
    later_id: int
    tenant_scope_id: int
    relation: str
    later_at: str
    risk_id: int | None


def settle_states(
    db: Db,
    tenant_id: str,
    edits: Edits,
    gone: Collection[RowKey],
    added: Sequence[Relation],
    scope_ids: Collection[int],
) -> Edits:
    """Store the `added` relations in place of those of the `gone` memories, and write the rows that this changes.

    Call it once `edits` are written and the `as_of` of these scopes is set.
    """
    named = {(scope_id, memory_id) for memory_id, scope_id in gone}
    lost = {*_relations(db, "earlier_id", named), *_relations(db, "later_id", named)}
    db.many("DELETE FROM relations WHERE scope_id = ? AND earlier_id = ? AND later_id = ?", (r[:3] for r in lost))
    db.insert("relations", Relation._fields, added)

    outdated = {(r.earlier_id, r.scope_id) for r in (*lost, *added) if r.relation == "replaces"}
    rows = read_rows(db, outdated)
    replacing = _relations(db, "earlier_id", {(scope_id, memory_id) for memory_id, scope_id in outdated})
    replaced_by = {
        (r.earlier_id, r.scope_id): r.later_id
        for r in sorted(replacing, key=lambda r: (r.later_at, r.later_id), reverse=True)
        if r.relation == "replaces"
    }
    after = {
        key: row._replace(replaced_by=None if '"has_status":' in row.analysis else replaced_by.get(key))
        for key, row in rows.items()
    }

    risks = [row for row in edits.after.values() if row.risk_id and not row.resolved_by]
    risks += rows_where(db, "resolved_by", named, "t.resolved_by IS NOT NULL")
    fixed = {(relation.scope_id, relation.risk_id) for relation in added if relation.risk_id}
    risks += rows_where(
        db, "risk_id", fixed, "t.risk_id IS NOT NULL AND t.risk_state IN ('open', 'expired', 'dismissed')"
    )
    dismissals = Dismissals(db, tenant_id)
    risks += [*_passing(db, scope_ids), *dismissals.update(edits)]
    rows |= {row.key: row for row in risks}
    after |= {row.key: row for row in _with_states(db, risks, dismissals)}
    return _write_changed(db, rows, after)


def restate_risk(db: Db, tenant: ScopeState, dismissal: Correction) -> set[int]:
    """For when it has just been recorded or undone. Returns the users whose memories changed state."""
    rows = unresolved_rows(db, dismissal)
    after = _with_states(db, rows, Dismissals(db, tenant.tenant_id))
    settled = _write_changed(db, {row.key: row for row in rows}, {row.key: row for row in after})
    add_to_risks(db, tenant.scope_id, settled.before.values(), settled.after.values())
    counts: Counts = Counter()
    count_rows(counts, settled.after.values(), settled.before.values())
    add_to_totals(db, tenant.scope_id, counts)
    outbox.mark_unpublished(db, outbox.MEMORY, sorted(memory_id for memory_id, _ in settled.after))
    return {scope_id for _, scope_id in settled.after}


def _write_changed(db: Db, rows: dict[RowKey, Enriched], after: dict[RowKey, Enriched]) -> Edits:
    changed = [key for key, row in after.items() if row != rows[key]]
    settled = Edits({key: rows[key] for key in changed}, {key: after[key] for key in changed})
    write_rows(db, settled)
    return settled


def _relations(db: Db, column: str, keys: Collection[tuple[int, int | None]]) -> list[Relation]:
    key = {"scope_id": "BIGINT", column: "BIGINT"}
    rows = rows_with_keys(db, "relations", Relation._fields, key, keys, f"t.{column} IS NOT NULL")
    return list(map(Relation._make, rows))


def _passing(db: Db, scope_ids: Collection[int]) -> list[Enriched]:
    """Passing risks that their user's newest activity has overtaken or, after a delete, no longer has."""
    passing = "FROM facts WHERE scope_id = {} AND expires_at IS NOT NULL AND risk_state {}"
    has_some = f"EXISTS (SELECT 1 {passing.format('s.scope_id', _UNRESOLVED)})"
    query = f"SELECT scope_id FROM scopes s WHERE scope_id IN :ids AND {has_some}"
    users = [scope_id for some in chunks(sorted(scope_ids)) for scope_id in db.column(query, ids=some)]
    select = f"SELECT {', '.join(Enriched._fields)} {passing.format(':id', '= :state')} AND expires_at"
    return [
        Enriched._make(row)
        for scope_id, as_of in latest_activity(db, users).items()
        for state, wrong in (("open", "<"), ("expired", ">="))
        for row in db.all(f"{select} {wrong} :as_of", id=scope_id, state=state, as_of=as_of)
    ]


def _with_states(db: Db, rows: Sequence[Enriched], dismissals: Dismissals) -> Iterable[Enriched]:
    """A fix for one of a user's memories of a risk resolves all their earlier ones too."""
    fixes: dict[tuple[int, int | None], list[Relation]] = defaultdict(list)
    for relation in _relations(db, "risk_id", {(row.scope_id, row.risk_id) for row in rows}):
        fixes[relation.scope_id, relation.risk_id].append(relation)
    as_of = latest_activity(db, {row.scope_id for row in rows if row.expires_at})
    for row in rows:
        if fix := _first_fix(row, fixes[row.scope_id, row.risk_id]):
            yield row._replace(risk_state="resolved", resolved_by=fix)
        elif dismissals.covering(row):
            yield row._replace(risk_state="dismissed", resolved_by=None)
        else:
            has_passed = row.expires_at and row.expires_at < as_of[row.scope_id]
            yield row._replace(risk_state="expired" if has_passed else "open", resolved_by=None)


def _first_fix(row: Enriched, fixes: Sequence[Relation]) -> int | None:
    # An undated fix on an earlier line counts too, unless it follows the trouble there: that has then come back.
    answered = {fix.later_id for fix in fixes if fix.earlier_id < fix.later_id}
    later = (
        (fix.later_at, fix.later_id)
        for fix in fixes
        if (fix.later_at, fix.later_id) > (row.created_at, row.memory_id)
        or not (fix.later_at or row.created_at or fix.later_id in answered or fix.later_id == row.memory_id)
    )
    return min(later, default=("", None))[1]
