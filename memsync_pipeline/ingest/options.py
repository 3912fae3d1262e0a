"""What a caller asks of a load, and what the load reports."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.settings.sources import LoadSettings

Kind = Literal["memories", "events", "recalls"]
DateOrder = Literal["dmy", "mdy", "ymd"]

Progress = Callable[[str, int, int | None], None]
"""Called with a stage ("reading" or "loading"), the work done, and the total where it is known."""


@dataclass(frozen=True, slots=True)
class IngestOptions:
    """How to read a file. Each field is the `memsync ingest` flag of the same name."""

    kind: Kind | None = None
    """Told from the columns if not given."""
    tenant: str | None = None
    """For rows that name none, as is `user`."""
    user: str | None = None
    map: Mapping[str, str] = field(default_factory=dict)
    """The column, or dotted path, that holds each field: `{"text": "note"}`."""
    format: str | None = None
    date_order: DateOrder | None = None
    timezone: str = "UTC"
    importance_scale: float = 1
    encoding: str | None = None
    sheet: str | None = None
    user_segment: int | None = None
    complete: bool = False
    confirm_deletes: bool = False
    restore_erased: bool = False

    @classmethod
    def from_settings(cls, reading: LoadSettings) -> Self:
        return cls(**reading.model_dump(include={option.name for option in fields(cls)}))


@dataclass(slots=True)
class IngestResult:
    """What one load did. `skipped` rows were valid but left out, and `notes` says why."""

    file: str
    format: str = "rows"
    kind: Kind = "memories"
    added: int = 0
    edited: int = 0
    deleted: int = 0
    unchanged: int = 0
    skipped: int = 0
    rejected: int = 0
    journaled: int = 0
    """Rows that went to the journal and are no memories, such as an assistant's turns."""
    notes: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    """The field that each column was read as."""
    scopes: set[Scope] = field(default_factory=set, repr=False)
    """The users that the valid rows belong to, changed or not."""

    @property
    def tenants(self) -> list[str]:
        return sorted({scope.tenant_id for scope in self.scopes})

    @property
    def changed(self) -> int:
        return self.added + self.edited + self.deleted

    @property
    def counts(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in COUNTS}

    def to_json(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "format": self.format,
            "kind": self.kind,
            **self.counts,
            "tenants": self.tenants,
            "users": len(self.scopes),
            "columns": self.columns,
            "notes": self.notes,
        }


@dataclass(slots=True)
class Batch:
    """Several loads, of which some may have failed. The errors hold no memory text."""

    results: list[IngestResult] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @property
    def counts(self) -> dict[str, int]:
        return {name: sum(result.counts[name] for result in self.results) for name in COUNTS}


COUNTS = ("added", "edited", "deleted", "unchanged", "skipped", "rejected", "journaled")
