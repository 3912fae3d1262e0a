"""Small rows for tests, with the columns that do not matter filled in."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from memsync_pipeline.model.snapshot import INSIGHT_LISTS

START = datetime(2026, 1, 5, 9, tzinfo=UTC)
SUBJECTS = {
    "garden": ["Planted {n} tomato seedlings in the garden", "Watered the garden roses for {n} minutes"],
    "billing": ["Sent invoice {n} to the billing team", "The billing run covered {n} invoices"],
    "running": ["Ran {n} laps of the track before work", "Bought running shoes for race number {n}"],
    "database": ["Added index {n} to the orders database", "The database backup holds {n} tables"],
}
RISK = "The supplier contract is at serious risk, and we may miss the launch deadline."


def day(number):
    return (START + timedelta(days=number)).isoformat()


def memory(id, text=None, *, tenant="acme", user="u1", **fields):
    return {
        "id": str(id),
        "tenant_id": tenant,
        "user_id": user,
        "text": text or f"Note {id}",
        "created_at": day(0),
    } | fields


def everyday(count, *, start=0, labelled=True, **fields):
    """Unremarkable memories that cycle through four subjects, one a day."""
    rows = []
    for n in range(start, start + count):
        topic = list(SUBJECTS)[n % 4]
        given = {"topic": topic} if labelled else {}
        rows.append(
            memory(f"m{n}", SUBJECTS[topic][n // 4 % 2].format(n=n), **{"created_at": day(n % 300)} | given | fields)
        )
    return rows


def write(store, sql, **params):
    with store.write() as db:
        db.run(sql, **params)


def forget(store, source_id):
    write(store, "DELETE FROM memories WHERE source_id = :id", id=source_id)


def dirty(store):
    with store.read() as db:
        return {(row.tenant_id, row.user_id or None) for row in db.all("SELECT * FROM dirty_flags")}


def insights(snapshot):
    return [insight for name in INSIGHT_LISTS.values() for insight in snapshot[name]]


def content(snapshot):
    return {key: value for key, value in snapshot.items() if key not in ("version", "computed_at")}


def column(engine, sql, *params):
    return engine.sql(sql, params).to_series().to_list()


def counted_steps(store):
    """A list that grows with SQLite's virtual machine steps, which unlike time are the same on every run."""
    steps = []
    sa.event.listen(store.engine, "checkout", lambda c, *_: c.set_progress_handler(lambda: steps.append(1), 10))
    return steps
