"""Request bodies. Unlike in Cerememory, a key that is not known is refused, so that nothing sent is lost unseen."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.interfaces.request_fields import (
    ContentInput,
    Deletion,
    Label,
    Metadata,
    MetaInput,
    Request,
    Steering,
    Text,
)
from memsync_pipeline.interfaces.serving.limits import MAX_BATCH, MAX_GRAPH_DEPTH, check_text
from memsync_pipeline.model.fields import Reference, Share, Time, Uuid
from memsync_pipeline.model.why.content import ByteValues, Content
from memsync_pipeline.model.why.meta import Relation
from memsync_pipeline.model.why.records import (
    Association,
    AssociationType,
    Emotion,
    EntrySource,
    Gate,
    SecrecyLevel,
    SessionId,
    Speaker,
    StoreName,
    Visibility,
)
from memsync_pipeline.search.ranking import MAX_HITS
from memsync_pipeline.why.graph import MAX_NODES

_EXAMPLE: dict[str, Any] = {
    "content": {"blocks": [{"modality": "text", "format": "text/plain", "data": list(b"Ship on Friday")}]},
    "meta": {"decision": "Ship on Friday", "alternatives": [{"option": "Monday", "reason": "A holiday"}]},
}
RAW_DEFAULTS = {"source": "conversation", "speaker": "user", "visibility": "normal", "secrecy_level": "public"}
"""What gRPC and MCP callers may leave out of a journal entry."""


def text_content(text: str) -> dict[str, Any]:
    """The `content` of a request that gives plain text."""
    if not text.strip():
        raise InvalidInput("The text is blank. Give some.")
    data = check_text("The text", text).encode()
    return {"blocks": [{"modality": "text", "format": "text/plain", "data": data}]}


def text_of(content: dict[str, Any]) -> str:
    return Content.model_validate(content).text()


Limit = Annotated[int, Field(ge=1, le=MAX_HITS)]
Depth = Annotated[int, Field(ge=0, le=MAX_GRAPH_DEPTH)]
Stores = Annotated[list[StoreName], Field(max_length=100)]


class _WhyRequest(Request):
    ignored = (*Request.ignored, "header", "end_user_id")
    misplaced = ("user_id", "end_user_id")


class TimeRange(BaseModel):
    """Both ends are inclusive."""

    model_config = ConfigDict(extra="forbid")

    start: Time | None = None
    end: Time | None = None


class ClosedTimeRange(TimeRange):
    """Both ends are inclusive."""

    start: Time
    end: Time


class StoreRequest(_WhyRequest, Steering):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    content: ContentInput
    store: StoreName | None = None
    emotion: Emotion | None = None
    context: Metadata | None = Field(default=None, description="Kept as `metadata._context`.")
    associations: Annotated[list[Association], Field(max_length=MAX_BATCH)] | None = None


class BatchRequest(_WhyRequest):
    records: list[StoreRequest] = Field(max_length=MAX_BATCH)
    infer_associations: bool = False


class UpdateRequest(_WhyRequest, Steering):
    """Each field that is given replaces the stored one."""

    ignored = (*_WhyRequest.ignored, "record_id")  # Cerememory demands it here too, and then uses the path's

    content: ContentInput | None = None
    emotion: Emotion | None = None


class StoreRawRequest(_WhyRequest):
    session_id: SessionId
    turn_id: Label | None = None
    topic_id: Label | None = None
    source: EntrySource
    speaker: Speaker
    visibility: Visibility
    secrecy_level: SecrecyLevel
    content: ContentInput
    metadata: Metadata | None = None
    meta: MetaInput | None = None


class BatchRawRequest(_WhyRequest):
    records: list[StoreRawRequest] = Field(max_length=MAX_BATCH)


class Cue(BaseModel):
    model_config = ConfigDict(extra="allow")

    text: Text | None = None
    temporal: TimeRange | None = None


class RecallRequest(_WhyRequest):
    cue: Cue
    stores: Stores | None = None
    limit: Limit = 10
    min_fidelity: Share | None = None
    reconsolidate: bool = Field(default=True, description="Whether the hits are recorded as recalls.")
    activation_depth: Depth = Field(default=2, description="Has no effect.")
    include_decayed: bool = Field(default=False, description="Has no effect.")
    recall_mode: Literal["human", "perfect"] = Field(default="human", description="Has no effect.")


class Gated(_WhyRequest, Gate):
    model_config = ConfigDict(defer_build=False)

    session_id: SessionId | None = None


class RecallRawRequest(Gated):
    query: Text | None = None
    temporal: TimeRange | None = None
    limit: Limit = 10


class GraphRequest(_WhyRequest):
    center_id: Reference | None = None
    depth: Depth = 2
    edge_types: Annotated[list[Literal[AssociationType, Relation]], Field(max_length=100)] | None = None
    limit_nodes: int = Field(default=10, ge=1, le=MAX_NODES)
    include_meta: bool = False


class DreamRequest(Gated):
    dry_run: bool = False
    max_groups: int = Field(default=10, ge=0, le=MAX_BATCH)
    promote_semantic: bool = True


class ForgetRequest(Deletion):
    """Deletes the union of `record_ids`, `store` and `temporal_range`."""

    header: Any = None
    confirm: StrictBool
    record_ids: Annotated[list[Uuid], Field(max_length=MAX_BATCH)] | None = None
    store: StoreName | None = None
    temporal_range: ClosedTimeRange | None = None
    cascade: bool = False


class ExportRequest(_WhyRequest):
    format: Literal["cma", "jsonl"] = "cma"
    stores: Stores | None = None
    include_raw_journal: bool = False
    encrypt: bool = False
    encryption_key: Text | None = None


class ImportRequest(_WhyRequest):
    archive_id: str
    archive_data: ByteValues
    strategy: Literal["merge", "replace"] = "merge"
    conflict_resolution: Literal["keep_newer", "keep_existing", "keep_imported"] = "keep_newer"
    decryption_key: Text | None = None
