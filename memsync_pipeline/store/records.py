"""Rows of `memories` and `journal` as objects, and as the records of the API and archives."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from memsync_pipeline.model.fields import dump_json, exact_time
from memsync_pipeline.model.memory import ATTRIBUTES, Attributes
from memsync_pipeline.model.times import from_stored, to_stored
from memsync_pipeline.model.why.content import Content
from memsync_pipeline.model.why.meta import Meta, complete_meta, meta_digest, stored_meta, unavailable_meta
from memsync_pipeline.model.why.records import MemoryRecord, RawRecord
from memsync_pipeline.store import Row
from memsync_pipeline.store.queries import column_json, column_list, column_text

_LISTS = [name for name, field in ATTRIBUTES.items() if field.is_list]
_ENTRY_COLUMNS = ("session_id", "visibility", "secrecy_level", "suppressed")
"""The fields of a raw record that have a column of the same name in `journal`."""


def _picked(source: object, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}


def _row_fields(row: Row, names: Iterable[str], **converted: Any) -> dict[str, Any]:
    """A field that is not among the converted ones is the row's column of the same name."""
    return {name: converted[name] if name in converted else getattr(row, name) for name in names}


def column_time(exact: str) -> str:
    """A checked time as the store's columns hold it, to the microsecond."""
    moment = from_stored(exact)
    assert moment is not None
    return to_stored(moment)


def _time(column: object, exact: object = None) -> str | None:
    """The column's time, with the nanoseconds of `exact` unless the column has been changed since."""
    moment = from_stored(column)
    if moment is None:
        return None
    return exact_time(exact if from_stored(exact) == moment else moment)


def attributes_of(row: Row) -> dict[str, Any]:
    """Of a row of `memories` or `revisions`."""
    values = _picked(row, ATTRIBUTES)
    return values | {name: column_list(values[name]) for name in _LISTS}


class StoredMemory(Attributes):
    """A live memory. Its attributes hold only what a writer gave."""

    memory_id: int
    uuid: str
    tenant_id: str
    user_id: str
    source_id: str
    text: str
    created_at: str | None
    stored_at: str
    updated_at: str | None
    version: int
    metadata: dict[str, Any]
    meta_json: str | None
    rest: dict[str, Any]
    """The `record` column."""

    @classmethod
    def of(cls, row: Row) -> "StoredMemory":
        rest = column_json(row.record, dict)
        fields = _row_fields(
            row,
            cls.model_fields,
            text=column_text(row.text),
            created_at=_time(row.created_at, rest.get("created_at")),
            stored_at=_time(row.stored_at) or "1970-01-01T00:00:00Z",
            updated_at=_time(row.updated_at, rest.get("updated_at")),
            **attributes_of(row),
            metadata=column_json(row.metadata, dict),
            meta_json=row.meta,
            rest=rest,
        )
        return cls.model_construct(**fields)

    @cached_property
    def meta(self) -> Meta:
        return stored_meta(self.meta_json) or unavailable_meta("encode.store", self.stored_at)

    @cached_property
    def content(self) -> Content:
        return Content.unpacked(self.text, self.rest.get("content", {}))

    @property
    def store(self) -> str:
        return str(self.rest.get("store", "episodic"))

    @property
    def extra(self) -> dict[str, Any]:
        return dict(self.rest.get("memsync", {}).get("extra") or {})

    @property
    def associations(self) -> list[dict[str, Any]]:
        return list(self.rest.get("associations", ()))

    def to_json(self) -> dict[str, Any]:
        """The memory with the field names of an input row."""
        names = ["memory_id", "source_id", "uuid", "tenant_id", "user_id", "text", "created_at", "updated_at"]
        names += ["version", "store", *ATTRIBUTES, "metadata"]
        return _picked(self, names) | {"meta": complete_meta(self.meta)}

    def record(self) -> dict[str, Any]:
        """The memory as a Cerememory MemoryRecord. Our own fields are under `memsync`, where there are any."""
        created_at = self.created_at or self.rest.get("created_at") or self.stored_at
        fields: dict[str, Any] = {"last_accessed_at": created_at, "metadata": {}} | self.rest
        fields |= {"id": "00000000-0000-0000-0000-000000000000", "store": self.store, "content": self.content}
        fields.pop("memsync", None)
        fields |= {"created_at": created_at, "updated_at": self.updated_at or self.stored_at, "version": self.version}
        record = MemoryRecord.model_validate(fields).model_dump(mode="json")
        record["fidelity"]["last_decay_tick"] = record["fidelity"]["last_decay_tick"] or created_at
        for association in record["associations"]:
            association |= {name: association[name] or created_at for name in ("created_at", "last_co_activation")}
        record |= {"id": self.uuid, "metadata": self.metadata or record["metadata"], "meta": complete_meta(self.meta)}
        ours = _picked(self, (*ATTRIBUTES, "extra"))
        ours |= {"source_id": None if self.source_id == self.uuid else self.source_id}
        ours |= {"undated": None if self.created_at else True}
        record["memsync"] = {name: value for name, value in ours.items() if value not in (None, [], {})}
        if not record["memsync"]:
            del record["memsync"]
        return record


@dataclass(frozen=True)
class StoredEntry:
    """A journal entry."""

    entry_id: int
    uuid: str
    tenant_id: str
    user_id: str
    source_id: str
    session_id: str
    visibility: str
    secrecy_level: str
    suppressed: bool
    created_at: str
    text: str
    meta_json: str | None
    rest: dict[str, Any]

    @classmethod
    def of(cls, row: Row) -> Self:
        rest = column_json(row.record, dict)
        converted = {"suppressed": bool(row.suppressed), "created_at": rest["created_at"], "meta_json": row.meta}
        return cls(**_row_fields(row, cls.__dataclass_fields__, **converted, rest=rest))

    @cached_property
    def meta(self) -> Meta:
        return stored_meta(self.meta_json) or unavailable_meta("encode.store_raw", self.created_at)

    @cached_property
    def content(self) -> Content:
        return Content.unpacked(self.text, self.rest.get("content", {}))

    @property
    def is_open(self) -> bool:
        """Whether its words may be shown unasked, or summarised."""
        return self.visibility == "normal" and self.secrecy_level != "secret" and not self.suppressed

    def to_json(self) -> dict[str, Any]:
        names = ("source_id", "uuid", "user_id", "session_id", "visibility", "secrecy_level", "text", "created_at")
        return _picked(self, names) | {"speaker": self.rest["speaker"]}

    def record(self) -> dict[str, Any]:
        """The entry as a Cerememory RawJournalRecord."""
        fields = self.rest | _picked(self, _ENTRY_COLUMNS) | {"id": self.uuid, "content": self.content}
        record = RawRecord.model_validate(fields).model_dump(mode="json", exclude={"memsync"})
        record["meta"] = complete_meta(self.meta)
        return record if self.source_id == self.uuid else record | {"memsync": {"source_id": self.source_id}}


def memory_columns(record: MemoryRecord, meta: Meta | None) -> dict[str, Any]:
    """The row that holds this record, but for its tenant and user."""
    ours = record.memsync
    rest = record.model_dump(
        mode="json", exclude_defaults=True, exclude={"id", "content", "version", "meta", "memsync"}
    )
    rest |= {"content": record.content.packed(), "memsync": {"extra": ours.extra} if ours.extra else {}}
    if ours.undermined:
        rest["memsync"] |= ours.model_dump(include={"undermined"}) | {"meta_digest": meta_digest(meta)}
    columns = _picked(ours, ATTRIBUTES)
    columns |= {name: dump_json(columns[name]) if columns[name] else None for name in _LISTS}
    columns["metadata"] = dump_json(rest.pop("metadata")) if isinstance(rest.get("metadata"), dict) else None
    for name, exact in (("created_at", record.created_at), ("updated_at", record.updated_at)):
        columns[name] = column_time(exact) if exact and not (ours.undated and name == "created_at") else None
        if columns[name] and _time(columns[name]) == exact:
            del rest[name]
    for name, default in (("content", {}), ("memsync", {}), ("store", "episodic")):
        if rest[name] == default:
            del rest[name]
    return columns | {
        "uuid": record.id,
        "source_id": ours.source_id or record.id,
        "text": record.content.text(),
        "version": record.version,
        "meta": None if meta is None else dump_json(meta),
        "record": dump_json(rest) if rest else None,
    }


def entry_columns(record: RawRecord, meta: Meta | None, at: str) -> dict[str, Any]:
    """The row that holds this raw record, but for its tenant and user. `at` stands in for a missing time."""
    in_columns = {"id", *_ENTRY_COLUMNS, "content", "meta", "memsync"}
    rest = record.model_dump(mode="json", exclude_defaults=True, exclude=in_columns)
    rest = {"created_at": at, "updated_at": record.created_at or at} | rest | {"content": record.content.packed()}
    dream = record.metadata.get("_dream") if isinstance(record.metadata, dict) else None
    return _picked(record, _ENTRY_COLUMNS) | {
        "uuid": record.id,
        "source_id": record.memsync.source_id or record.id,
        "suppressed": int(record.suppressed),
        "dreamed": int(isinstance(dream, dict) and dream.get("processed_at") is not None),
        "created_at": column_time(rest["created_at"]),
        "text": record.content.text(),
        "meta": None if meta is None else dump_json(meta),
        "record": dump_json(rest),
    }
