"""The why plane of a record: its reasons, evidence, alternatives and typed edges."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model.digests import digest
from memsync_pipeline.model.fields import Open, Reference, Share, Time, load_json, validated

Meta = dict[str, Any]
"""Meta as `parse_meta` returns it: canonical spellings, with unset fields left out."""

Relation = Literal[
    "motivated_by", "caused_by", "derived_from", "supports", "contradicts", "chose_over", "explains", "context_of"
]
RELATIONS: tuple[Relation, ...] = get_args(Relation)
CaptureStatus = Literal["provided", "inferred", "legacy", "unavailable"]
CAPTURE_STATUSES: tuple[CaptureStatus, ...] = get_args(CaptureStatus)

MAX_META_ITEMS = 1000
"""In each list of one record's meta, such as its edges."""
DREAM_TRIGGER = "lifecycle.dream_tick"
DECISION_RECORD_TRIGGER = "ingest.decision_record"
OTHER_TURNS = "\n\nOther speakers: "
"""In a dream summary, what follows this was not said by the user."""
UNAVAILABLE_RATIONALE = "No reason was given when this record was written."
LEGACY_RATIONALE = "This record came from an archive that holds no reason for it."
_OTHER_SPELLINGS = frozenset({"kind", "reason_dropped", "edges"})
_LISTS_OF_IDS = ("context_edges", "edges", "evidence", "source_record_ids", "parent_meta_ids")
_CEREMEMORY_LEGACY_SHA256 = "daa1c12538593ecf5c20a1425af4e5d7a2adb8c6db53612064fb31d6323cd7ab"


def _snake_case(value: object) -> object:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", value).lower() if isinstance(value, str) else value


class _Part(Open):
    @model_validator(mode="before")
    @classmethod
    def _canonical(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        # Columnar files write null for every field that a row lacks, lists included.
        known = cls.model_fields.keys() | _OTHER_SPELLINGS
        return cls.respell({key: item for key, item in value.items() if item is not None or key not in known})

    @classmethod
    def respell(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return fields


class MetaEvidence(_Part):
    record_id: Reference | None = None
    raw_record_id: Reference | None = None
    label: str | None = None
    excerpt: str | None = None
    uri: str | None = None
    confidence: Share | None = None

    @classmethod
    def respell(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if _snake_case(fields.get("kind")) == "raw_journal" and "record_id" in fields and "raw_record_id" not in fields:
            fields["raw_record_id"] = fields.pop("record_id")
        return fields


class Alternative(_Part):
    option: str = ""
    reason: str | None = None
    chosen: StrictBool = False

    @classmethod
    def respell(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if "reason_dropped" in fields and "reason" not in fields:
            fields["reason"] = fields.pop("reason_dropped")
        return fields


class MetaEdge(_Part):
    source_id: Reference | None = None
    target_id: Reference
    relation: Annotated[Relation, BeforeValidator(_snake_case)] = "context_of"
    rationale: str | None = None
    evidence: list[MetaEvidence] = Field(default_factory=list)
    confidence: Share | None = None
    created_at: Time | None = None


class MetaMemory(_Part):
    schema_version: int = Field(default=1, ge=0, lt=2**32, strict=True)
    capture_status: Annotated[CaptureStatus, BeforeValidator(_snake_case)] = "legacy"
    intent: str | None = None
    rationale: str | None = None
    trigger: str | None = None
    goals: list[str] = Field(default_factory=list)
    evidence: list[MetaEvidence] = Field(default_factory=list)
    assumptions: list[str] = Field(default_factory=list)
    alternatives: list[Alternative] = Field(default_factory=list)
    decision: str | None = None
    confidence: Share | None = None
    source_record_ids: list[Reference] = Field(default_factory=list)
    parent_meta_ids: list[Reference] = Field(default_factory=list)
    context_edges: list[MetaEdge] = Field(default_factory=list)
    tags: list[str] = Field(default_factory=list)
    captured_at: Time | None = None

    @classmethod
    def respell(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if "edges" in fields:
            edges, others = fields.pop("edges"), fields.get("context_edges", [])
            if not isinstance(edges, list):
                fields["context_edges"] = edges
            elif isinstance(others, list):
                fields["context_edges"] = others + edges
        return fields


def parse_meta(value: object, *, archived: bool = False, limited: bool = True) -> Meta:
    """Check meta, given as an object or as JSON text, and put it in canonical form. Unknown keys are kept.

    The result depends on `value` alone. A writer's meta counts as `provided` unless it says otherwise; `archived`
    meta keeps the status that it came with.
    """
    if isinstance(value, str | bytes):
        value = load_json("meta", value, unique_keys=True)
    if limited and isinstance(value, dict):
        _check_lengths(value)
    model = validated(MetaMemory, value, "meta")
    if archived and model.schema_version == 0:
        raise InvalidInput("meta.schema_version is 0. Use 1 or more.")
    try:
        meta = model.model_dump(mode="json", exclude_defaults=True)
    except ValueError:
        raise InvalidInput("meta holds a value that is not JSON. Use text, numbers, lists and objects.") from None
    if model.schema_version == 0:
        del meta["schema_version"]
    for edge in meta.get("context_edges", ()):
        edge.setdefault("relation", "context_of")
    meta["capture_status"] = model.capture_status
    if model.capture_status == "legacy" and not archived:
        meta["capture_status"] = "provided"
        if _is_legacy_placeholder(meta.get("rationale", "")):
            del meta["rationale"]
    return meta


def _check_lengths(meta: dict[str, Any]) -> None:
    sizes: Counter[str] = Counter()
    for key, items in meta.items():
        if isinstance(items, list):
            sizes["context_edges" if key == "edges" else key] += len(items)
    for name in MetaMemory.model_fields:
        if sizes[name] > MAX_META_ITEMS:
            raise InvalidInput(f"meta.{name} has {sizes[name]:,} items. Give one record at most {MAX_META_ITEMS:,}.")


def _is_legacy_placeholder(rationale: str) -> bool:
    return rationale == LEGACY_RATIONALE or hashlib.sha256(rationale.encode()).hexdigest() == _CEREMEMORY_LEGACY_SHA256


def _column_meta(text: str, most: int | None) -> Meta:
    value = load_json("meta", text)
    if not isinstance(value, dict):
        return parse_meta(value)
    value |= {name: value[name][:most] for name in _LISTS_OF_IDS if isinstance(value.get(name), list)}
    return parse_meta(value, archived=value.get("capture_status") == "legacy", limited=False)


def stored_meta(text: object, *, most: int | None = None) -> Meta | None:
    """Read a `meta` column. Plain SQL can write anything there; what is not valid meta counts as none."""
    try:
        return _column_meta(text, most) if isinstance(text, str) else None
    except InvalidInput:
        return None


def followed_meta(text: object) -> Meta | None:
    """`stored_meta` for what we derive: edges and ids past the limit, which plain SQL can pass, are left out."""
    return stored_meta(text, most=MAX_META_ITEMS)


def meta_problem(text: object) -> str | None:
    """Why `stored_meta` ignores a column that is not NULL."""
    if not isinstance(text, str):
        return None if text is None else "meta is not text. Write it as JSON text."
    try:
        _column_meta(text, None)
    except InvalidInput as error:
        return str(error)
    return None


def unknown_keys(meta: Meta) -> list[str]:
    """The paths of the keys that are kept but mean nothing to us, which is what a misspelt field becomes."""

    def within(part: _Part, path: str) -> Iterator[str]:
        yield from (f"{path}.{key}" for key in part.model_extra or () if key not in _OTHER_SPELLINGS)
        for name in ("evidence", "alternatives", "context_edges"):
            for index, item in enumerate(getattr(part, name) if name in type(part).model_fields else ()):
                yield from within(item, f"{path}.{name}[{index}]")

    return list(within(MetaMemory.model_validate(meta), "meta"))


def id_slots(meta: Meta) -> Iterator[tuple[Any, Any]]:
    """Each place in meta that holds a record's id, as a container and its key."""
    edges = meta.get("context_edges", [])
    evidence = [*meta.get("evidence", ()), *(item for edge in edges for item in edge.get("evidence", ()))]
    for items, keys in ((edges, ("source_id", "target_id")), (evidence, ("record_id", "raw_record_id"))):
        yield from ((item, key) for item in items for key in keys if item.get(key))
    for name in ("source_record_ids", "parent_meta_ids"):
        yield from ((meta[name], index) for index in range(len(meta.get(name, ()))))


def has_reasons(meta: Meta | None) -> bool:
    """Whether the meta is a writer's or ours, as opposed to a placeholder."""
    return meta is not None and meta["capture_status"] in ("provided", "inferred")


def complete_meta(meta: Meta) -> Meta:
    """The form that is sent out: every field present, in a fixed order."""
    return MetaMemory.model_validate(meta).model_dump(mode="json")


def captured_meta(value: object, operation: str, at: str) -> Meta:
    """Meta that came with a write, with the trigger and time filled in if the writer left them out."""
    return {"trigger": operation, "captured_at": at} | parse_meta(value)


def same_meta(sent: object, column: str | None) -> bool:
    """Whether a retried write carries the meta that is already there, but for what we filled in."""
    meta, stored = parse_meta(sent), stored_meta(column)
    if stored is None:
        return False
    filled = {"captured_at"} | ({"trigger"} if stored.get("trigger", "").startswith("encode.") else set())
    return meta == {key: value for key, value in stored.items() if key in meta or key not in filled}


def meta_digest(meta: Meta | None) -> str:
    return digest(json.dumps(meta, sort_keys=True)).hex()


def unavailable_meta(operation: str, at: str) -> Meta:
    return {
        "capture_status": "unavailable",
        "rationale": UNAVAILABLE_RATIONALE,
        "trigger": operation,
        "captured_at": at,
    }
