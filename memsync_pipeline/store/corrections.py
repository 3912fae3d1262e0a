"""Read and write the table `corrections`."""

from dataclasses import fields

import orjson

from memsync_pipeline.model import times
from memsync_pipeline.model.corrections import Correction
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.store.database import Db
from memsync_pipeline.store.queries import insert_row

_COLUMNS = ("scope_id", "scope", "action", "correction_id", "created_at")


def corrections_where(db: Db, condition: str, **params: object) -> list[Correction]:
    """Oldest first."""
    rows = db.all(
        f"""SELECT scope_id, tenant_id, user_id, action, correction_id, created_at, details FROM corrections
            WHERE {condition} ORDER BY correction_id""",
        **params,
    )
    return [
        Correction(scope_id, Scope.from_key(tenant_id, user_id), action, key, created_at, **orjson.loads(details))
        for scope_id, tenant_id, user_id, action, key, created_at, details in rows
    ]


def corrections_for(db: Db, scope: Scope) -> list[Correction]:
    """The scope's own and its tenant's."""
    return corrections_where(db, "tenant_id = :tenant_id AND user_id IN ('', :user_id)", **scope.key)


def add_correction(db: Db, correction: Correction) -> None:
    """Sets its id and time."""
    correction.created_at = times.to_stored(times.now())
    columns = {name: getattr(correction, name) for name in ("scope_id", "action", "created_at")}
    row = insert_row(db, "corrections", columns | correction.scope.key | {"details": _details(correction)})
    correction.correction_id = row.correction_id


def update_correction(db: Db, correction: Correction) -> None:
    query = "UPDATE corrections SET details = :details WHERE correction_id = :id"
    db.run(query, details=_details(correction), id=correction.correction_id)


def delete_correction(db: Db, correction: Correction) -> None:
    db.run("DELETE FROM corrections WHERE correction_id = :id", id=correction.correction_id)


def _details(correction: Correction) -> str:
    values = {each.name: getattr(correction, each.name) for each in fields(correction) if each.name not in _COLUMNS}
    return orjson.dumps({name: value for name, value in values.items() if value}).decode()
