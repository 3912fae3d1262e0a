"""Builders for snapshots of a few memories in plain view."""

import itertools
from datetime import UTC, datetime, timedelta

import pytest

START = datetime(2025, 3, 1, 9, tzinfo=UTC)


class Scenario:
    """One tenant's memories, events and recalls. Day 0 is 1 March 2025."""

    def __init__(self, engine, tenant):
        self.engine, self.tenant = engine, tenant
        self._numbers = itertools.count()
        self._rows = {"memories": [], "events": [], "recalls": []}

    def _add(self, kind, user, **fields):
        self._rows[kind].append({"tenant_id": self.tenant, "user_id": user, **fields})

    def note(self, text, day=None, user="u1", **fields):
        """Adds a memory, by default a day after the last, and returns its source id."""
        number = next(self._numbers)
        at = START + timedelta(days=number if day is None else day, seconds=number)
        self._add("memories", user, id=f"m{number}", text=text, created_at=at.isoformat(), **fields)
        return f"m{number}"

    def notes(self, *texts, **fields):
        return [self.note(text, **fields) for text in texts]

    def event(self, source_id, kind, day, user="u1"):
        self._add("events", user, source_id=source_id, type=kind, at=(START + timedelta(days=day)).isoformat())

    def recall(self, source_id, day, user="u1"):
        self._add("recalls", user, source_id=source_id, at=(START + timedelta(days=day)).isoformat())

    def snapshot(self, user="u1"):
        for kind, rows in self._rows.items():
            if rows:
                assert not self.engine.ingest(rows, kind=kind).rejected
                rows.clear()
        return self.engine.snapshot(self.tenant, user, force=True)

    @staticmethod
    def cited(snapshot, insight):
        """The source ids that an insight cites."""
        source_ids = {memory["memory_id"]: memory["source_id"] for memory in snapshot["memories"]}
        return {source_ids[memory_id] for memory_id in insight["memory_ids"]}


@pytest.fixture
def new_scenario(engine):
    tenants = (f"t{number}" for number in itertools.count())
    return lambda own_engine=engine: Scenario(own_engine, next(tenants))


@pytest.fixture
def scenario(new_scenario):
    return new_scenario()
