"""Running totals of each risk, for its users and their tenant, kept up to date by differences."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memsync_pipeline.enrich.rows import Enriched, signal_names
from memsync_pipeline.model.evidence import GRAVE
from memsync_pipeline.store import Db
from memsync_pipeline.store.sets import rows_with_keys

RiskKey = tuple[int, int]
"""`scope_id` and `risk_id`."""
Sums = NDArray[np.int64]
"""The columns from `raised` to `memories`."""
Extremes = tuple[float, str, str]
"""`severity`, `first_seen` and `last_seen`."""

_KEY = {"scope_id": "BIGINT", "risk_id": "BIGINT"}
_SUMS = slice(3, 12)


class RiskTotal(NamedTuple):
    """A row of `risks`, which describes the columns."""

    scope_id: int
    risk_id: int
    tenant_scope_id: int | None
    raised: int
    distinct_texts: int
    lasting: int
    quotable: int
    leaving: int
    severity_sum: int
    users: int
    leaving_users: int
    memories: int
    severity: float
    first_seen: str
    last_seen: str
    priority: float


def priority(total: RiskTotal) -> float:
    """Severity leads: it takes hundreds of users for a nuisance to outrank one user's grave risk."""
    # Among many memories one always reads as grave, so the mean counts for as much as the highest.
    severity = (total.severity + total.severity_sum / 1000 / total.raised) / 2
    severity += 2 * max(0.0, severity - GRAVE + 0.1)
    repeated = math.log2(min(total.raised / total.users, 8))
    return round(severity + 0.08 * math.log2(total.users) + 0.04 * repeated + 0.1 * bool(total.leaving), 4)


def add_to_risks(db: Db, tenant_scope_id: int, before: Iterable[Enriched], after: Iterable[Enriched]) -> None:
    """Call it once the rows are written."""
    lost, gained = _sums(before), _sums(after)
    users = {*lost, *gained}
    tenant = {(tenant_scope_id, risk_id) for _, risk_id in users}
    sums = _zeros()
    for row in rows_with_keys(db, "risks", RiskTotal._fields, _KEY, users | tenant):
        sums[row[0], row[1]] += row[_SUMS]
    for key in users:
        now = _of_user(sums[key] + gained[key] - lost[key])
        sums[tenant_scope_id, key[1]] += now - sums[key]
        sums[key] = now
    db.many("DELETE FROM risks WHERE scope_id = ? AND risk_id = ?", sorted(users | tenant))
    for keys, owner, parent in ((users, "scope_id", tenant_scope_id), (tenant, "tenant_scope_id", None)):
        extremes = _extremes(db, owner, [key for key in keys if sums[key][0] > 0])
        db.insert("risks", RiskTotal._fields, _totals(parent, sums, extremes))


def count_user_risks(rows: Collection[Enriched], tenant_scope_id: int) -> list[RiskTotal]:
    """What the totals of these rows should be, counted afresh."""
    members = (
        ((row.scope_id, row.risk_id or 0), (row.severity, row.created_at, row.created_at)) for row in _open(rows)
    )
    return _totals(tenant_scope_id, {key: _of_user(sums) for key, sums in _sums(rows).items()}, _widest(members))


def count_tenant_risks(of_users: Collection[RiskTotal], tenant_scope_id: int) -> list[RiskTotal]:
    sums = _zeros()
    for total in of_users:
        sums[tenant_scope_id, total.risk_id] += np.array(total[_SUMS])
    members = (((tenant_scope_id, t.risk_id), (t.severity, t.first_seen, t.last_seen)) for t in of_users)
    return _totals(None, sums, _widest(members))


def _zeros() -> dict[RiskKey, Sums]:
    return defaultdict(lambda: np.zeros(_SUMS.stop - _SUMS.start, np.int64))


def _open(rows: Iterable[Enriched]) -> Iterable[Enriched]:
    return (row for row in rows if row.risk_state == "open")


def _sums(rows: Iterable[Enriched]) -> dict[RiskKey, Sums]:
    sums = _zeros()
    for row in _open(rows):
        signals = signal_names(row.signals)
        flags = row.copies > 0, not row.passing, "private" not in signals, "leaving" in signals
        sums[row.scope_id, row.risk_id or 0][:6] += (1, *flags, round(row.severity * 1000))
    return sums


def _of_user(sums: Sums) -> Sums:
    raised, distinct_texts, _, _, leaving = sums[:5]
    # A text that is raised again after its fix is open, although the copy that counts is resolved.
    return np.array([*sums[:6], raised > 0, leaving > 0, max(distinct_texts, raised > 0)], np.int64)


def _extremes(db: Db, owner: str, keys: Collection[RiskKey]) -> dict[RiskKey, Extremes]:
    if not keys:
        return {}
    own = f"FROM facts WHERE {owner} = k.scope_id AND risk_id = k.risk_id AND risk_state = 'open'"
    with db.staged("touched_risks", _KEY, keys):
        rows = db.all(
            f"""SELECT scope_id, risk_id, (SELECT max(severity) {own}),
                       (SELECT min(created_at) {own} AND created_at > ''), (SELECT max(created_at) {own})
                FROM touched_risks k"""
        )
    return {(row[0], row[1]): (row[2] or 0.0, row[3] or "", row[4] or "") for row in rows}


def _widest(members: Iterable[tuple[RiskKey, Extremes]]) -> dict[RiskKey, Extremes]:
    found: dict[RiskKey, Extremes] = {}
    for key, (severity, first, last) in members:
        highest, earliest, latest = found.get(key, (severity, first, last))
        found[key] = max(highest, severity), min(filter(None, (earliest, first)), default=""), max(latest, last)
    return found


def _totals(parent: int | None, sums: Mapping[RiskKey, Sums], extremes: Mapping[RiskKey, Extremes]) -> list[RiskTotal]:
    totals = (RiskTotal._make((*key, parent, *sums[key].tolist(), *extremes[key], 0)) for key in sorted(extremes))
    return [total._replace(priority=priority(total)) for total in totals]
