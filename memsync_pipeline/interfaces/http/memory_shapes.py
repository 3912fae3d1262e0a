"""Requests and replies of the /memory routes. A field that we cannot honour is refused, not ignored."""

from typing import Annotated, Any, Literal, NotRequired, Self, cast

from pydantic import AliasChoices, ConfigDict, Field, StrictBool, model_validator, with_config
from typing_extensions import TypedDict

from memsync_pipeline.interfaces.request_fields import Deletion, Label, Metadata, Request, Steering, Tags, Text
from memsync_pipeline.interfaces.serving.deduplication import importance_of
from memsync_pipeline.interfaces.serving.feedback import Signal
from memsync_pipeline.interfaces.serving.limits import MAX_BATCH, check_text
from memsync_pipeline.interfaces.serving.relations import ClientRelation
from memsync_pipeline.model.fields import Share, Time, validated
from memsync_pipeline.model.memory import ATTRIBUTES
from memsync_pipeline.model.why.meta import DREAM_TRIGGER, Relation, complete_meta
from memsync_pipeline.model.why.records import MemoryChange, NewMemory
from memsync_pipeline.store.records import StoredMemory

MAX_BULK_ADD = 50
MAX_BATCH_UPDATE = 100
MAX_K = 50

MemoryId = Annotated[int, Field(gt=0, strict=True)]
Tier = Literal["hot", "warm", "cold"]

_EXTRA_FIELDS = ("source", "event_type", "session_id")


class _Editable(Steering):
    source: Label | None = None
    event_type: Label | None = None

    def record_fields(self) -> dict[str, Any]:
        fields = {name: value for name in Steering.model_fields if (value := getattr(self, name)) is not None}
        if self.tags:
            fields["tags"] = list(dict.fromkeys(tag.lower() for tag in self.tags))
        extra = {name: value for name in _EXTRA_FIELDS if (value := getattr(self, name, None)) is not None}
        return fields | ({"extra": extra} if extra else {})


class AddItem(_Editable):
    text: str = Field(validation_alias=AliasChoices("text", "content"))
    session_id: Label | None = None
    end_user_id: str | None = None
    client_ref: Annotated[Label, Field(min_length=1)] | None = Field(
        default=None, description="Your own id, kept as `source_id`. A repeat of it stores nothing."
    )
    created_at: Time | None = Field(default=None, description="When it happened. Unset: now.")

    def new_memory(self) -> NewMemory:
        own = {"id": self.client_ref, "text": check_text("text", self.text), "created_at": self.created_at}
        return validated(NewMemory, own | self.record_fields())


class AddRequest(AddItem):
    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "The cutover moved to the week of the 15th."}]})

    deduplicate: bool = True


class BulkAddRequest(Request):
    items: list[AddItem] = Field(min_length=1, max_length=MAX_BULK_ADD)
    deduplicate: bool = True


class EditRequest(_Editable):
    """Each field that is given replaces the stored one."""

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.record_fields():
            raise ValueError(f"changes nothing. Give one of: {', '.join(_Editable.model_fields)}")
        return self

    def change(self) -> MemoryChange:
        return MemoryChange(**self.record_fields())


class BatchEditItem(EditRequest):
    memory_id: MemoryId


class BatchEditRequest(Request):
    items: list[BatchEditItem] = Field(min_length=1, max_length=MAX_BATCH_UPDATE)

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({item.memory_id for item in self.items}) < len(self.items):
            raise ValueError("names a memory twice. Merge those items")
        return self


class DeleteFilters(Deletion):
    """A memory must pass all of these."""

    source: str | None = None
    event_type: str | None = None
    tags: Annotated[Tags, Field(min_length=1)] | None = Field(default=None, description="It has all of them.")
    tier: Tier | None = Field(default=None, description="Every memory is `hot`.")
    before: Time | None = Field(default=None, description="Inclusive.")
    after: Time | None = Field(default=None, description="Inclusive.")

    @model_validator(mode="after")
    def _selects(self) -> Self:
        if not self.model_dump(exclude_none=True):
            raise ValueError("is empty, and would delete everything. Give at least one filter")
        return self


class DeleteRequest(Deletion):
    memory_ids: Annotated[list[MemoryId], Field(min_length=1, max_length=MAX_BATCH)] | None = None
    filters: DeleteFilters | None = None
    reason: str | None = Field(default=None, description="Not kept.")
    dry_run: StrictBool = False

    @model_validator(mode="after")
    def _one_selector(self) -> Self:
        if (self.memory_ids is None) == (self.filters is None):
            raise ValueError("needs memory_ids or filters, and not both")
        return self


class QueryFilters(Request):
    source: str | None = None
    sources: Tags | None = None
    tags: Tags | None = Field(default=None, description="It has any of them.")
    since: Time | None = None
    until: Time | None = None
    include_summaries: bool = Field(default=True, description="Whether the dream tick's summaries are searched.")
    tier: Tier | None = Field(default=None, description="Every memory is `hot`.")


class QueryRequest(Request):
    query: Text
    k: int = Field(default=5, description=f"Brought within 1 to {MAX_K}.")
    filters: QueryFilters | None = None
    session_id: Label | None = Field(default=None, description="Given back; it does not narrow the search.")
    traversal_depth: int | None = Field(default=None, description="Has no effect.")


class FeedbackRequest(Request):
    signal: Signal
    comment: Annotated[str, Field(max_length=2000)] | None = None


class RelationRequest(Request):
    to_memory_id: MemoryId
    relationship_type: Literal[ClientRelation, Relation]
    confidence: Share | None = None
    metadata: Metadata | None = None


@with_config(extra="allow")
class MemoryReply(TypedDict):
    """It also has each other input field, such as `topic`."""

    id: int
    uuid: str
    source_id: str
    end_user_id: str
    text: str
    summary: str | None
    source: Any
    event_type: Any
    session_id: Any
    tags: list[str]
    importance: float
    metadata: dict[str, Any]
    meta: dict[str, Any]
    is_summary: bool
    created_at: str | None
    updated_at: str
    score: NotRequired[float]
    matched_field: NotRequired[str]
    standing: NotRequired[str]
    replaced_by: NotRequired[int | None]


def memory_json(memory: StoredMemory) -> MemoryReply:
    reply = MemoryReply(
        id=memory.memory_id,
        uuid=memory.uuid,
        source_id=memory.source_id,
        end_user_id=memory.user_id,
        text=memory.text,
        summary=memory.content.summary,
        source=memory.extra.get("source"),
        event_type=memory.extra.get("event_type"),
        session_id=memory.extra.get("session_id"),
        tags=memory.tags or [],
        importance=importance_of(memory),
        metadata=memory.metadata,
        meta=complete_meta(memory.meta),
        is_summary=is_summary(memory),
        created_at=_with_offset(memory.created_at) if memory.created_at else None,
        updated_at=_with_offset(memory.updated_at or memory.stored_at),
    )
    return cast(MemoryReply, memory.model_dump(include=set(ATTRIBUTES)) | reply)


def is_summary(memory: StoredMemory) -> bool:
    return memory.meta.get("trigger") == DREAM_TRIGGER


def _with_offset(moment: str) -> str:
    return moment.replace("Z", "+00:00")


class Skipped(TypedDict):
    status: Literal["skipped"]
    reason: str
    memory_ids: list[int]
    candidates_extracted: int
    candidates_stored: int


class BulkResult(TypedDict):
    index: int
    status: Literal["created", "skipped", "rejected"]
    memory_ids: list[int]
    reason: str | None


class BulkReply(TypedDict):
    total: int
    created: int
    skipped: int
    rejected: int
    results: list[BulkResult]


class BatchResult(TypedDict):
    index: int
    memory_id: int
    status: Literal["updated", "not_found"]
    changed_fields: list[str]


class BatchReply(TypedDict):
    total: int
    updated: int
    not_found: int
    results: list[BatchResult]


class QueryReply(TypedDict):
    memories: list[MemoryReply]
    context: str
    latency_ms: float
    session_id: str | None


class History(TypedDict):
    memory_id: int
    total: int
    tracked_fields: list[str]
    revisions: list[dict[str, Any]]


class Export(TypedDict):
    user_id: int
    """A number made from `end_user_id`, because the client demands one."""
    end_user_id: str
    generated_at: str
    memories: list[MemoryReply]


TRACKED_FIELDS = ["text", *_Editable.model_fields, "feedback"]
