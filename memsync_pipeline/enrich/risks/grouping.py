"""Give each memory that raises a risk the id of its problem, which the whole tenant shares.

It joins the risk of a memory of its user's that the reader finds the same, or else the risk whose memories are likest
to it on average, or else it starts one. Stored memories never move, so ids hold.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, count
from operator import attrgetter

import numpy as np

from memsync_pipeline.enrich.risks.judging import Pair
from memsync_pipeline.enrich.risks.passages import WINDOW, StoredPassage, vectors_of
from memsync_pipeline.enrich.rows import RowKey, stable_hash
from memsync_pipeline.store import Db
from memsync_pipeline.store.corrections import corrections_where
from memsync_pipeline.store.sets import top_rows_sql
from memsync_pipeline.text.embedders import Vectors

SAME_PROBLEM = 0.53
"""The least mean cosine with a risk's memories."""
NEAR_PROBLEM = 0.35
"""The same, where the reader has vouched for one of them. Without it a chain of likenesses could join anything."""
LEADING_RISKS, MEMBERS_READ = 200, 3
"""Besides the risks of the tenant's newest `WINDOW` such memories, these can be joined however long they were quiet."""


def group_risks(
    db: Db,
    new: Sequence[StoredPassage],
    pairs: Sequence[Pair],
    gone: Collection[RowKey],
    earlier_ids: Mapping[RowKey, int],
) -> dict[RowKey, int]:
    """A risk for each of `new`. One that starts a risk keeps its id in `earlier_ids`, if no other memory has that."""
    if not new:
        return {}
    tenant_scope_id = new[0].tenant_scope_id
    risks = _Risks(len(new[0].vector), _members(db, tenant_scope_id, gone), room=len(new))
    same: dict[RowKey, list[StoredPassage]] = defaultdict(list)
    for pair in sorted(pairs, key=lambda pair: -pair.likeness):
        if pair.raises_again:
            same[pair.later.key].append(pair.earlier)
            same[pair.earlier.key].append(pair.later)

    def is_taken(risk_id: int) -> bool:
        holders = db.all(
            "SELECT memory_id, scope_id FROM passages WHERE tenant_scope_id = :tenant AND risk_id = :id LIMIT :limit",
            tenant=tenant_scope_id,
            id=risk_id,
            limit=len(gone) + 1,
        )
        return risk_id in risks.places or any(tuple(holder) not in gone for holder in holders)

    found: dict[RowKey, int] = {}
    ordered = sorted(new, key=attrgetter("order"))
    for passage, vector in zip(ordered, vectors_of([passage.vector for passage in ordered]), strict=True):
        joined = (other.risk_id or found.get(other.key) for other in same[passage.key])
        risk_id = next((key for key in joined if key and risks.admits(key, vector)), None) or risks.nearest(vector)
        if risk_id is None:
            free = chain(filter(None, [earlier_ids.get(passage.key)]), _ids_for(passage.memory_id))
            risk_id = next(candidate for candidate in free if not is_taken(candidate))
        risks.add(risk_id, vector)
        found[passage.key] = risk_id
    return found


def _ids_for(first_memory_id: int) -> Iterator[int]:
    """Hashed, since other users will see it. Their first memory may have started a risk before it was reworded."""
    return (stable_hash(f"{first_memory_id} {attempt}".encode()) % 10**12 + 1 for attempt in count())


def _members(db: Db, tenant_scope_id: int, gone: Collection[RowKey]) -> list[tuple[int, bytes]]:
    columns = ("memory_id", "scope_id", "risk_id", "vector")
    newest = (
        f"SELECT {', '.join(columns)} FROM passages WHERE tenant_scope_id = :id AND risk_id IS NOT NULL "
        f"ORDER BY memory_id DESC LIMIT {WINDOW}"
    )
    rows = list(db.all(newest, id=tenant_scope_id))
    if len(rows) == WINDOW:
        leading = top_rows_sql(
            db,
            outer="SELECT scope_id, risk_id FROM risks WHERE scope_id = :id "
            f"ORDER BY priority DESC, risk_id DESC LIMIT {LEADING_RISKS}",
            table="passages",
            columns=columns,
            match="tenant_scope_id = o.scope_id AND risk_id = o.risk_id",
            order="memory_id",
            limit=str(MEMBERS_READ),
        )
        rows += db.all(leading, id=tenant_scope_id)
        # A dismissed risk leads nothing, and must not come back under a new id.
        of_tenant = "tenant_id = (SELECT tenant_id FROM scopes WHERE scope_id = :id)"
        first = f"SELECT {', '.join(columns)} FROM passages WHERE tenant_scope_id = :id AND risk_id = :risk"
        for dismissal in corrections_where(db, of_tenant, id=tenant_scope_id):
            for risk_id in dismissal.risk_ids:
                rows += db.all(f"{first} ORDER BY memory_id LIMIT {MEMBERS_READ}", id=tenant_scope_id, risk=risk_id)
    members = {(memory_id, scope_id): (risk_id, vector) for memory_id, scope_id, risk_id, vector in rows}
    return [members[key] for key in sorted(members) if key not in gone]


class _Risks:
    """The sum of each risk's vectors."""

    def __init__(self, width: int, members: Sequence[tuple[int, bytes]], room: int) -> None:
        members = [member for member in members if len(member[1]) == width]
        self.places: dict[int, int] = {}
        places = [self.places.setdefault(risk_id, len(self.places)) for risk_id, _ in members]
        self._ids = list(self.places)
        self._sums = np.zeros((len(self._ids) + room, width), np.float32)
        self._sizes = np.bincount(places, minlength=len(self._sums))
        if members:
            vectors = vectors_of([vector for _, vector in members])[np.argsort(places, kind="stable")]
            starts = np.cumsum(self._sizes[: len(self._ids)]) - self._sizes[: len(self._ids)]
            self._sums[: len(self._ids)] = np.add.reduceat(vectors, starts)

    def nearest(self, vector: Vectors) -> int | None:
        likeness = self._sums[: len(self._ids)] @ vector / self._sizes[: len(self._ids)]
        return self._ids[int(likeness.argmax())] if self._ids and likeness.max() >= SAME_PROBLEM else None

    def admits(self, risk_id: int, vector: Vectors) -> bool:
        place = self.places.get(risk_id)
        return place is None or bool(self._sums[place] @ vector >= NEAR_PROBLEM * self._sizes[place])

    def add(self, risk_id: int, vector: Vectors) -> None:
        if risk_id not in self.places:
            self.places[risk_id] = len(self._ids)
            self._ids.append(risk_id)
        self._sums[self.places[risk_id]] += vector
        self._sizes[self.places[risk_id]] += 1
