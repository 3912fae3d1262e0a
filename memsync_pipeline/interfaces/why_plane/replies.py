"""The shapes of the replies, which the OpenAPI description is made from."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from memsync_pipeline.model.why.content import Content
from memsync_pipeline.model.why.meta import MetaEdge, MetaMemory
from memsync_pipeline.model.why.records import AssociationType, MemoryRecord, RawRecord, StoreName


class Stored(TypedDict):
    record_id: str
    memory_id: int
    store: StoreName
    initial_fidelity: float
    associations_created: int


class StoredBatch(TypedDict):
    results: list[Stored]
    associations_inferred: int


class StoredRaw(TypedDict):
    record_id: str
    session_id: str
    visibility: str
    secrecy_level: str


class StoredRawBatch(TypedDict):
    results: list[StoredRaw]


class Recalled(TypedDict):
    record: MemoryRecord
    memory_id: int
    relevance_score: float
    matched_field: str | None
    standing: str
    replaced_by: int | None
    inferred: bool
    excerpt: str | None
    activation_path: None
    rendered_content: Content


class QueryMetadata(TypedDict):
    total_records_scanned: int
    stores_searched: list[StoreName]
    fidelity_filtered: int


class RecallReply(TypedDict):
    memories: list[Recalled]
    activation_trace: None
    total_candidates: int
    query_metadata: QueryMetadata


class RecallRawReply(TypedDict):
    records: list[RawRecord]
    total_candidates: int


class GraphRecord(TypedDict):
    id: str
    source_id: str
    summary: str
    meta: NotRequired[MetaMemory]


class GraphNode(GraphRecord):
    memory_id: int
    store: StoreName
    fidelity: float
    standing: str | None


class GraphEdge(TypedDict):
    source: str
    target: str
    edge_type: AssociationType
    weight: float


class GraphReply(TypedDict):
    nodes: list[GraphNode]
    edges: list[GraphEdge]
    total_nodes: int
    meta_edges: list[MetaEdge]
    journal_entries: list[GraphRecord]
    truncated: bool


class DreamReply(TypedDict):
    groups_processed: int
    raw_records_processed: int
    episodic_summaries_created: int
    semantic_nodes_created: int


class ForgetReply(TypedDict):
    records_deleted: int


class ExportReply(TypedDict):
    archive_id: str
    size_bytes: int
    record_count: int
    checksum: str
    archive_data: list[int]


class ImportReply(TypedDict):
    records_imported: int
    added: int
    replaced: int
    kept: int
    erased: int
    deleted: int


Reply = dict[str, Any]
