"""When each live source was last pulled, and how that went."""

from datetime import datetime
from typing import NamedTuple

from memsync_pipeline.model.times import from_stored, now, to_stored
from memsync_pipeline.store import Store


class SourceState(NamedTuple):
    name: str
    pulled_at: datetime | None
    """The last pull that read the source."""
    delivered_at: datetime | None
    """The last pull that brought a new or changed row."""
    reconciled_at: datetime | None
    error: str | None
    """Why the last pull failed, if it did."""
    quiet: bool


def source_states(store: Store) -> list[SourceState]:
    with store.read() as db:
        rows = {row.name: row._asdict() for row in db.all("SELECT * FROM source_cursors")}
    states = []
    for name, source in store.settings.sources.items():
        row = rows.get(name, {})
        pulled, delivered, reconciled, first = (
            from_stored(row.get(key)) for key in ("pulled_at", "delivered_at", "reconciled_at", "first_pulled_at")
        )
        quiet = hours_since(delivered or first or now()) > source.quiet_hours
        states.append(SourceState(name, pulled, delivered, reconciled, row.get("error"), quiet))
    return states


def record_pull(store: Store, name: str, **changes: str | None) -> None:
    with store.write() as db:
        db.run(
            "INSERT INTO source_cursors (name, first_pulled_at) VALUES (:name, :now) ON CONFLICT DO NOTHING",
            name=name,
            now=to_stored(now()),
        )
        assignments = ", ".join(f"{column} = :{column}" for column in changes)
        db.run(f"UPDATE source_cursors SET {assignments} WHERE name = :name", name=name, **changes)


def hours_since(moment: datetime) -> float:
    return (now() - moment).total_seconds() / 3600
