"""Which risks are dismissed, and when new evidence brings one back."""

from collections import Counter
from collections.abc import Iterable

from memsync_pipeline.enrich.rows import Edits, Enriched, signal_names
from memsync_pipeline.model.corrections import Correction
from memsync_pipeline.model.evidence import GRAVE
from memsync_pipeline.store import Db
from memsync_pipeline.store.corrections import corrections_where, update_correction

NEW_MEMORIES, NEW_SHARE = 3, 0.5
"""A risk returns with this many new memories, if they are also this share of those that were dismissed."""
GRAVER = 0.15
"""Or with one that is grave, and by this much more so than any before; or with the first that speaks of leaving."""


class Dismissals:
    """Those of a tenant and of its users that are in force."""

    def __init__(self, db: Db, tenant_id: str) -> None:
        self._db = db
        found = corrections_where(db, "tenant_id = :tenant AND action = 'dismiss'", tenant=tenant_id)
        self._by_risk = {(c.scope_id, risk_id): c for c in found if not c.has_returned for risk_id in c.risk_ids}

    def covering(self, row: Enriched) -> list[Correction]:
        keys = ((scope_id, row.risk_id or 0) for scope_id in (row.scope_id, row.tenant_scope_id))
        return [self._by_risk[key] for key in keys if key in self._by_risk]

    def update(self, edits: Edits) -> list[Enriched]:
        """Call it once `edits` are written. Returns the stored rows of the risks that they bring back."""
        if not self._by_risk:
            return []
        self._follow(edits)
        raised = (row for row in edits.after.values() if row.risk_id)
        touched = {c.correction_id: c for row in raised for c in self.covering(row) if row.memory_id > c.watermark}
        returned = [dismissal for dismissal in touched.values() if self._has_new_evidence(dismissal)]
        for dismissal in returned:
            dismissal.has_returned = True
            update_correction(self._db, dismissal)
        self._by_risk = {key: dismissal for key, dismissal in self._by_risk.items() if not dismissal.has_returned}
        return [row for dismissal in returned for row in unresolved_rows(self._db, dismissal)]

    def _follow(self, edits: Edits) -> None:
        """Another reader may give the same memories another id. One that is mostly theirs is dismissed with them."""
        sizes = Counter((scope, row.risk_id) for row in edits.after.values() for scope in _owners(row))
        moved: Counter[tuple[int, int, int]] = Counter()
        for key, old in edits.before.items():
            new = edits.after.get(key)
            if new and new.risk_id and old.risk_state == "dismissed" and new.wording_hash == old.wording_hash:
                moved.update((c.scope_id, old.risk_id or 0, new.risk_id) for c in self.covering(old))
        for (scope_id, old_id, new_id), count in sorted(moved.items()):
            if (scope_id, new_id) in self._by_risk or 2 * count <= sizes[scope_id, new_id]:
                continue
            is_open = "SELECT 1 FROM risks WHERE scope_id = :id AND risk_id = :risk"
            if not self._db.first(is_open, id=scope_id, risk=new_id):
                dismissal = self._by_risk[scope_id, new_id] = self._by_risk[scope_id, old_id]
                dismissal.risk_ids.append(new_id)
                update_correction(self._db, dismissal)

    def _has_new_evidence(self, dismissal: Correction) -> bool:
        new = [row for row in unresolved_rows(self._db, dismissal, after=dismissal.watermark) if row.copies]
        return (
            len(new) >= max(NEW_MEMORIES, NEW_SHARE * dismissal.memory_count)
            or any(row.severity >= max(GRAVE, dismissal.severity + GRAVER) for row in new)
            or (speaks_of_leaving(new) and not dismissal.is_leaving)
        )


def _owners(row: Enriched) -> tuple[int, int]:
    return row.scope_id, row.tenant_scope_id


def speaks_of_leaving(rows: Iterable[Enriched]) -> bool:
    return any("leaving" in signal_names(row.signals) for row in rows)


def unresolved_rows(db: Db, dismissal: Correction, after: int = 0) -> list[Enriched]:
    """The memories of a dismissal's risk, in its scope, that no later memory resolves."""
    owner = "scope_id" if dismissal.scope.user_id else "tenant_scope_id"
    rows = db.all(
        f"""SELECT {", ".join(Enriched._fields)} FROM facts WHERE {owner} = :id AND risk_id IN :risks
              AND risk_id IS NOT NULL AND risk_state IN ('open', 'expired', 'dismissed') AND memory_id > :after""",
        id=dismissal.scope_id,
        risks=dismissal.risk_ids,
        after=after,
    )
    return list(map(Enriched._make, rows))
