from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CaptureStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CAPTURE_STATUS_UNSPECIFIED: _ClassVar[CaptureStatus]
    CAPTURE_STATUS_PROVIDED: _ClassVar[CaptureStatus]
    CAPTURE_STATUS_INFERRED: _ClassVar[CaptureStatus]
    CAPTURE_STATUS_LEGACY: _ClassVar[CaptureStatus]
    CAPTURE_STATUS_UNAVAILABLE: _ClassVar[CaptureStatus]

class Relation(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RELATION_UNSPECIFIED: _ClassVar[Relation]
    RELATION_MOTIVATED_BY: _ClassVar[Relation]
    RELATION_CAUSED_BY: _ClassVar[Relation]
    RELATION_DERIVED_FROM: _ClassVar[Relation]
    RELATION_SUPPORTS: _ClassVar[Relation]
    RELATION_CONTRADICTS: _ClassVar[Relation]
    RELATION_CHOSE_OVER: _ClassVar[Relation]
    RELATION_EXPLAINS: _ClassVar[Relation]
    RELATION_CONTEXT_OF: _ClassVar[Relation]
CAPTURE_STATUS_UNSPECIFIED: CaptureStatus
CAPTURE_STATUS_PROVIDED: CaptureStatus
CAPTURE_STATUS_INFERRED: CaptureStatus
CAPTURE_STATUS_LEGACY: CaptureStatus
CAPTURE_STATUS_UNAVAILABLE: CaptureStatus
RELATION_UNSPECIFIED: Relation
RELATION_MOTIVATED_BY: Relation
RELATION_CAUSED_BY: Relation
RELATION_DERIVED_FROM: Relation
RELATION_SUPPORTS: Relation
RELATION_CONTRADICTS: Relation
RELATION_CHOSE_OVER: Relation
RELATION_EXPLAINS: Relation
RELATION_CONTEXT_OF: Relation

class MetaMemory(_message.Message):
    __slots__ = ("schema_version", "capture_status", "intent", "rationale", "trigger", "goals", "evidence", "assumptions", "alternatives", "decision", "confidence", "source_record_ids", "parent_meta_ids", "context_edges", "tags", "captured_at", "extra_json")
    SCHEMA_VERSION_FIELD_NUMBER: _ClassVar[int]
    CAPTURE_STATUS_FIELD_NUMBER: _ClassVar[int]
    INTENT_FIELD_NUMBER: _ClassVar[int]
    RATIONALE_FIELD_NUMBER: _ClassVar[int]
    TRIGGER_FIELD_NUMBER: _ClassVar[int]
    GOALS_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    ASSUMPTIONS_FIELD_NUMBER: _ClassVar[int]
    ALTERNATIVES_FIELD_NUMBER: _ClassVar[int]
    DECISION_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_RECORD_IDS_FIELD_NUMBER: _ClassVar[int]
    PARENT_META_IDS_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_EDGES_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    CAPTURED_AT_FIELD_NUMBER: _ClassVar[int]
    EXTRA_JSON_FIELD_NUMBER: _ClassVar[int]
    schema_version: int
    capture_status: CaptureStatus
    intent: str
    rationale: str
    trigger: str
    goals: _containers.RepeatedScalarFieldContainer[str]
    evidence: _containers.RepeatedCompositeFieldContainer[Evidence]
    assumptions: _containers.RepeatedScalarFieldContainer[str]
    alternatives: _containers.RepeatedCompositeFieldContainer[Alternative]
    decision: str
    confidence: float
    source_record_ids: _containers.RepeatedScalarFieldContainer[str]
    parent_meta_ids: _containers.RepeatedScalarFieldContainer[str]
    context_edges: _containers.RepeatedCompositeFieldContainer[MetaEdge]
    tags: _containers.RepeatedScalarFieldContainer[str]
    captured_at: str
    extra_json: str
    def __init__(self, schema_version: _Optional[int] = ..., capture_status: _Optional[_Union[CaptureStatus, str]] = ..., intent: _Optional[str] = ..., rationale: _Optional[str] = ..., trigger: _Optional[str] = ..., goals: _Optional[_Iterable[str]] = ..., evidence: _Optional[_Iterable[_Union[Evidence, _Mapping]]] = ..., assumptions: _Optional[_Iterable[str]] = ..., alternatives: _Optional[_Iterable[_Union[Alternative, _Mapping]]] = ..., decision: _Optional[str] = ..., confidence: _Optional[float] = ..., source_record_ids: _Optional[_Iterable[str]] = ..., parent_meta_ids: _Optional[_Iterable[str]] = ..., context_edges: _Optional[_Iterable[_Union[MetaEdge, _Mapping]]] = ..., tags: _Optional[_Iterable[str]] = ..., captured_at: _Optional[str] = ..., extra_json: _Optional[str] = ...) -> None: ...

class Evidence(_message.Message):
    __slots__ = ("record_id", "raw_record_id", "label", "excerpt", "uri", "confidence", "extra_json")
    RECORD_ID_FIELD_NUMBER: _ClassVar[int]
    RAW_RECORD_ID_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    EXCERPT_FIELD_NUMBER: _ClassVar[int]
    URI_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    EXTRA_JSON_FIELD_NUMBER: _ClassVar[int]
    record_id: str
    raw_record_id: str
    label: str
    excerpt: str
    uri: str
    confidence: float
    extra_json: str
    def __init__(self, record_id: _Optional[str] = ..., raw_record_id: _Optional[str] = ..., label: _Optional[str] = ..., excerpt: _Optional[str] = ..., uri: _Optional[str] = ..., confidence: _Optional[float] = ..., extra_json: _Optional[str] = ...) -> None: ...

class Alternative(_message.Message):
    __slots__ = ("option", "reason", "chosen", "extra_json")
    OPTION_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    CHOSEN_FIELD_NUMBER: _ClassVar[int]
    EXTRA_JSON_FIELD_NUMBER: _ClassVar[int]
    option: str
    reason: str
    chosen: bool
    extra_json: str
    def __init__(self, option: _Optional[str] = ..., reason: _Optional[str] = ..., chosen: _Optional[bool] = ..., extra_json: _Optional[str] = ...) -> None: ...

class MetaEdge(_message.Message):
    __slots__ = ("source_id", "target_id", "relation", "rationale", "evidence", "confidence", "created_at", "extra_json")
    SOURCE_ID_FIELD_NUMBER: _ClassVar[int]
    TARGET_ID_FIELD_NUMBER: _ClassVar[int]
    RELATION_FIELD_NUMBER: _ClassVar[int]
    RATIONALE_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    EXTRA_JSON_FIELD_NUMBER: _ClassVar[int]
    source_id: str
    target_id: str
    relation: Relation
    rationale: str
    evidence: _containers.RepeatedCompositeFieldContainer[Evidence]
    confidence: float
    created_at: str
    extra_json: str
    def __init__(self, source_id: _Optional[str] = ..., target_id: _Optional[str] = ..., relation: _Optional[_Union[Relation, str]] = ..., rationale: _Optional[str] = ..., evidence: _Optional[_Iterable[_Union[Evidence, _Mapping]]] = ..., confidence: _Optional[float] = ..., created_at: _Optional[str] = ..., extra_json: _Optional[str] = ...) -> None: ...

class Content(_message.Message):
    __slots__ = ("blocks", "summary")
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    blocks: _containers.RepeatedCompositeFieldContainer[Block]
    summary: str
    def __init__(self, blocks: _Optional[_Iterable[_Union[Block, _Mapping]]] = ..., summary: _Optional[str] = ...) -> None: ...

class Block(_message.Message):
    __slots__ = ("modality", "format", "data", "embedding")
    MODALITY_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    EMBEDDING_FIELD_NUMBER: _ClassVar[int]
    modality: str
    format: str
    data: bytes
    embedding: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, modality: _Optional[str] = ..., format: _Optional[str] = ..., data: _Optional[bytes] = ..., embedding: _Optional[_Iterable[float]] = ...) -> None: ...

class Association(_message.Message):
    __slots__ = ("target_id", "association_type", "weight")
    TARGET_ID_FIELD_NUMBER: _ClassVar[int]
    ASSOCIATION_TYPE_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    target_id: str
    association_type: str
    weight: float
    def __init__(self, target_id: _Optional[str] = ..., association_type: _Optional[str] = ..., weight: _Optional[float] = ...) -> None: ...

class StoreRequest(_message.Message):
    __slots__ = ("text", "content", "meta", "store", "metadata_json", "associations", "emotion", "importance", "topic", "content_type", "tags")
    class EmotionEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    TEXT_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    META_FIELD_NUMBER: _ClassVar[int]
    STORE_FIELD_NUMBER: _ClassVar[int]
    METADATA_JSON_FIELD_NUMBER: _ClassVar[int]
    ASSOCIATIONS_FIELD_NUMBER: _ClassVar[int]
    EMOTION_FIELD_NUMBER: _ClassVar[int]
    IMPORTANCE_FIELD_NUMBER: _ClassVar[int]
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    CONTENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    text: str
    content: Content
    meta: MetaMemory
    store: str
    metadata_json: str
    associations: _containers.RepeatedCompositeFieldContainer[Association]
    emotion: _containers.ScalarMap[str, float]
    importance: float
    topic: str
    content_type: str
    tags: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, text: _Optional[str] = ..., content: _Optional[_Union[Content, _Mapping]] = ..., meta: _Optional[_Union[MetaMemory, _Mapping]] = ..., store: _Optional[str] = ..., metadata_json: _Optional[str] = ..., associations: _Optional[_Iterable[_Union[Association, _Mapping]]] = ..., emotion: _Optional[_Mapping[str, float]] = ..., importance: _Optional[float] = ..., topic: _Optional[str] = ..., content_type: _Optional[str] = ..., tags: _Optional[_Iterable[str]] = ...) -> None: ...

class StoreResponse(_message.Message):
    __slots__ = ("record_id", "memory_id", "store", "associations_created")
    RECORD_ID_FIELD_NUMBER: _ClassVar[int]
    MEMORY_ID_FIELD_NUMBER: _ClassVar[int]
    STORE_FIELD_NUMBER: _ClassVar[int]
    ASSOCIATIONS_CREATED_FIELD_NUMBER: _ClassVar[int]
    record_id: str
    memory_id: int
    store: str
    associations_created: int
    def __init__(self, record_id: _Optional[str] = ..., memory_id: _Optional[int] = ..., store: _Optional[str] = ..., associations_created: _Optional[int] = ...) -> None: ...

class BatchRequest(_message.Message):
    __slots__ = ("records", "infer_associations")
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    INFER_ASSOCIATIONS_FIELD_NUMBER: _ClassVar[int]
    records: _containers.RepeatedCompositeFieldContainer[StoreRequest]
    infer_associations: bool
    def __init__(self, records: _Optional[_Iterable[_Union[StoreRequest, _Mapping]]] = ..., infer_associations: _Optional[bool] = ...) -> None: ...

class BatchResponse(_message.Message):
    __slots__ = ("results", "associations_inferred")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    ASSOCIATIONS_INFERRED_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[StoreResponse]
    associations_inferred: int
    def __init__(self, results: _Optional[_Iterable[_Union[StoreResponse, _Mapping]]] = ..., associations_inferred: _Optional[int] = ...) -> None: ...

class UpdateRequest(_message.Message):
    __slots__ = ("record_id", "text", "content", "meta", "metadata_json", "emotion", "importance", "topic", "content_type", "tags")
    class EmotionEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    RECORD_ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    META_FIELD_NUMBER: _ClassVar[int]
    METADATA_JSON_FIELD_NUMBER: _ClassVar[int]
    EMOTION_FIELD_NUMBER: _ClassVar[int]
    IMPORTANCE_FIELD_NUMBER: _ClassVar[int]
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    CONTENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    record_id: str
    text: str
    content: Content
    meta: MetaMemory
    metadata_json: str
    emotion: _containers.ScalarMap[str, float]
    importance: float
    topic: str
    content_type: str
    tags: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, record_id: _Optional[str] = ..., text: _Optional[str] = ..., content: _Optional[_Union[Content, _Mapping]] = ..., meta: _Optional[_Union[MetaMemory, _Mapping]] = ..., metadata_json: _Optional[str] = ..., emotion: _Optional[_Mapping[str, float]] = ..., importance: _Optional[float] = ..., topic: _Optional[str] = ..., content_type: _Optional[str] = ..., tags: _Optional[_Iterable[str]] = ...) -> None: ...

class UpdateResponse(_message.Message):
    __slots__ = ("record_id", "changed_fields")
    RECORD_ID_FIELD_NUMBER: _ClassVar[int]
    CHANGED_FIELDS_FIELD_NUMBER: _ClassVar[int]
    record_id: str
    changed_fields: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, record_id: _Optional[str] = ..., changed_fields: _Optional[_Iterable[str]] = ...) -> None: ...

class StoreRawRequest(_message.Message):
    __slots__ = ("session_id", "text", "content", "meta", "turn_id", "topic_id", "source", "speaker", "visibility", "secrecy_level", "metadata_json")
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    META_FIELD_NUMBER: _ClassVar[int]
    TURN_ID_FIELD_NUMBER: _ClassVar[int]
    TOPIC_ID_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    SPEAKER_FIELD_NUMBER: _ClassVar[int]
    VISIBILITY_FIELD_NUMBER: _ClassVar[int]
    SECRECY_LEVEL_FIELD_NUMBER: _ClassVar[int]
    METADATA_JSON_FIELD_NUMBER: _ClassVar[int]
    session_id: str
    text: str
    content: Content
    meta: MetaMemory
    turn_id: str
    topic_id: str
    source: str
    speaker: str
    visibility: str
    secrecy_level: str
    metadata_json: str
    def __init__(self, session_id: _Optional[str] = ..., text: _Optional[str] = ..., content: _Optional[_Union[Content, _Mapping]] = ..., meta: _Optional[_Union[MetaMemory, _Mapping]] = ..., turn_id: _Optional[str] = ..., topic_id: _Optional[str] = ..., source: _Optional[str] = ..., speaker: _Optional[str] = ..., visibility: _Optional[str] = ..., secrecy_level: _Optional[str] = ..., metadata_json: _Optional[str] = ...) -> None: ...

class StoreRawResponse(_message.Message):
    __slots__ = ("record_id", "session_id", "visibility", "secrecy_level")
    RECORD_ID_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    VISIBILITY_FIELD_NUMBER: _ClassVar[int]
    SECRECY_LEVEL_FIELD_NUMBER: _ClassVar[int]
    record_id: str
    session_id: str
    visibility: str
    secrecy_level: str
    def __init__(self, record_id: _Optional[str] = ..., session_id: _Optional[str] = ..., visibility: _Optional[str] = ..., secrecy_level: _Optional[str] = ...) -> None: ...

class BatchRawRequest(_message.Message):
    __slots__ = ("records",)
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    records: _containers.RepeatedCompositeFieldContainer[StoreRawRequest]
    def __init__(self, records: _Optional[_Iterable[_Union[StoreRawRequest, _Mapping]]] = ...) -> None: ...

class BatchRawResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[StoreRawResponse]
    def __init__(self, results: _Optional[_Iterable[_Union[StoreRawResponse, _Mapping]]] = ...) -> None: ...

class TimeRange(_message.Message):
    __slots__ = ("start", "end")
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    start: str
    end: str
    def __init__(self, start: _Optional[str] = ..., end: _Optional[str] = ...) -> None: ...

class QueryRequest(_message.Message):
    __slots__ = ("text", "limit", "stores", "temporal", "reconsolidate")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    STORES_FIELD_NUMBER: _ClassVar[int]
    TEMPORAL_FIELD_NUMBER: _ClassVar[int]
    RECONSOLIDATE_FIELD_NUMBER: _ClassVar[int]
    text: str
    limit: int
    stores: _containers.RepeatedScalarFieldContainer[str]
    temporal: TimeRange
    reconsolidate: bool
    def __init__(self, text: _Optional[str] = ..., limit: _Optional[int] = ..., stores: _Optional[_Iterable[str]] = ..., temporal: _Optional[_Union[TimeRange, _Mapping]] = ..., reconsolidate: _Optional[bool] = ...) -> None: ...

class QueryResponse(_message.Message):
    __slots__ = ("memories", "total_candidates")
    MEMORIES_FIELD_NUMBER: _ClassVar[int]
    TOTAL_CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    memories: _containers.RepeatedCompositeFieldContainer[Recalled]
    total_candidates: int
    def __init__(self, memories: _Optional[_Iterable[_Union[Recalled, _Mapping]]] = ..., total_candidates: _Optional[int] = ...) -> None: ...

class Recalled(_message.Message):
    __slots__ = ("record", "memory_id", "relevance_score", "matched_field", "excerpt", "standing", "replaced_by", "inferred")
    RECORD_FIELD_NUMBER: _ClassVar[int]
    MEMORY_ID_FIELD_NUMBER: _ClassVar[int]
    RELEVANCE_SCORE_FIELD_NUMBER: _ClassVar[int]
    MATCHED_FIELD_FIELD_NUMBER: _ClassVar[int]
    EXCERPT_FIELD_NUMBER: _ClassVar[int]
    STANDING_FIELD_NUMBER: _ClassVar[int]
    REPLACED_BY_FIELD_NUMBER: _ClassVar[int]
    INFERRED_FIELD_NUMBER: _ClassVar[int]
    record: Record
    memory_id: int
    relevance_score: float
    matched_field: str
    excerpt: str
    standing: str
    replaced_by: int
    inferred: bool
    def __init__(self, record: _Optional[_Union[Record, _Mapping]] = ..., memory_id: _Optional[int] = ..., relevance_score: _Optional[float] = ..., matched_field: _Optional[str] = ..., excerpt: _Optional[str] = ..., standing: _Optional[str] = ..., replaced_by: _Optional[int] = ..., inferred: _Optional[bool] = ...) -> None: ...

class Record(_message.Message):
    __slots__ = ("id", "text", "content", "meta", "store", "created_at", "updated_at", "version", "metadata_json", "associations", "emotion", "importance", "topic", "content_type", "tags")
    class EmotionEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    META_FIELD_NUMBER: _ClassVar[int]
    STORE_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    UPDATED_AT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    METADATA_JSON_FIELD_NUMBER: _ClassVar[int]
    ASSOCIATIONS_FIELD_NUMBER: _ClassVar[int]
    EMOTION_FIELD_NUMBER: _ClassVar[int]
    IMPORTANCE_FIELD_NUMBER: _ClassVar[int]
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    CONTENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    id: str
    text: str
    content: Content
    meta: MetaMemory
    store: str
    created_at: str
    updated_at: str
    version: int
    metadata_json: str
    associations: _containers.RepeatedCompositeFieldContainer[Association]
    emotion: _containers.ScalarMap[str, float]
    importance: float
    topic: str
    content_type: str
    tags: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, id: _Optional[str] = ..., text: _Optional[str] = ..., content: _Optional[_Union[Content, _Mapping]] = ..., meta: _Optional[_Union[MetaMemory, _Mapping]] = ..., store: _Optional[str] = ..., created_at: _Optional[str] = ..., updated_at: _Optional[str] = ..., version: _Optional[int] = ..., metadata_json: _Optional[str] = ..., associations: _Optional[_Iterable[_Union[Association, _Mapping]]] = ..., emotion: _Optional[_Mapping[str, float]] = ..., importance: _Optional[float] = ..., topic: _Optional[str] = ..., content_type: _Optional[str] = ..., tags: _Optional[_Iterable[str]] = ...) -> None: ...

class RawRequest(_message.Message):
    __slots__ = ("query", "session_id", "temporal", "limit", "include_private_scratch", "include_sealed", "secrecy_levels")
    QUERY_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    TEMPORAL_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_PRIVATE_SCRATCH_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_SEALED_FIELD_NUMBER: _ClassVar[int]
    SECRECY_LEVELS_FIELD_NUMBER: _ClassVar[int]
    query: str
    session_id: str
    temporal: TimeRange
    limit: int
    include_private_scratch: bool
    include_sealed: bool
    secrecy_levels: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, query: _Optional[str] = ..., session_id: _Optional[str] = ..., temporal: _Optional[_Union[TimeRange, _Mapping]] = ..., limit: _Optional[int] = ..., include_private_scratch: _Optional[bool] = ..., include_sealed: _Optional[bool] = ..., secrecy_levels: _Optional[_Iterable[str]] = ...) -> None: ...

class RawResponse(_message.Message):
    __slots__ = ("records", "total_candidates")
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    records: _containers.RepeatedCompositeFieldContainer[RawRecord]
    total_candidates: int
    def __init__(self, records: _Optional[_Iterable[_Union[RawRecord, _Mapping]]] = ..., total_candidates: _Optional[int] = ...) -> None: ...

class RawRecord(_message.Message):
    __slots__ = ("id", "text", "content", "meta", "session_id", "turn_id", "topic_id", "source", "speaker", "visibility", "secrecy_level", "created_at", "metadata_json", "derived_memory_ids")
    ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    META_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    TURN_ID_FIELD_NUMBER: _ClassVar[int]
    TOPIC_ID_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    SPEAKER_FIELD_NUMBER: _ClassVar[int]
    VISIBILITY_FIELD_NUMBER: _ClassVar[int]
    SECRECY_LEVEL_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    METADATA_JSON_FIELD_NUMBER: _ClassVar[int]
    DERIVED_MEMORY_IDS_FIELD_NUMBER: _ClassVar[int]
    id: str
    text: str
    content: Content
    meta: MetaMemory
    session_id: str
    turn_id: str
    topic_id: str
    source: str
    speaker: str
    visibility: str
    secrecy_level: str
    created_at: str
    metadata_json: str
    derived_memory_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, id: _Optional[str] = ..., text: _Optional[str] = ..., content: _Optional[_Union[Content, _Mapping]] = ..., meta: _Optional[_Union[MetaMemory, _Mapping]] = ..., session_id: _Optional[str] = ..., turn_id: _Optional[str] = ..., topic_id: _Optional[str] = ..., source: _Optional[str] = ..., speaker: _Optional[str] = ..., visibility: _Optional[str] = ..., secrecy_level: _Optional[str] = ..., created_at: _Optional[str] = ..., metadata_json: _Optional[str] = ..., derived_memory_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class GraphRequest(_message.Message):
    __slots__ = ("center_id", "depth", "edge_types", "limit_nodes", "include_meta")
    CENTER_ID_FIELD_NUMBER: _ClassVar[int]
    DEPTH_FIELD_NUMBER: _ClassVar[int]
    EDGE_TYPES_FIELD_NUMBER: _ClassVar[int]
    LIMIT_NODES_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_META_FIELD_NUMBER: _ClassVar[int]
    center_id: str
    depth: int
    edge_types: _containers.RepeatedScalarFieldContainer[str]
    limit_nodes: int
    include_meta: bool
    def __init__(self, center_id: _Optional[str] = ..., depth: _Optional[int] = ..., edge_types: _Optional[_Iterable[str]] = ..., limit_nodes: _Optional[int] = ..., include_meta: _Optional[bool] = ...) -> None: ...

class GraphResponse(_message.Message):
    __slots__ = ("nodes", "edges", "total_nodes", "meta_edges", "journal_entries", "truncated")
    NODES_FIELD_NUMBER: _ClassVar[int]
    EDGES_FIELD_NUMBER: _ClassVar[int]
    TOTAL_NODES_FIELD_NUMBER: _ClassVar[int]
    META_EDGES_FIELD_NUMBER: _ClassVar[int]
    JOURNAL_ENTRIES_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.RepeatedCompositeFieldContainer[GraphNode]
    edges: _containers.RepeatedCompositeFieldContainer[GraphEdge]
    total_nodes: int
    meta_edges: _containers.RepeatedCompositeFieldContainer[MetaEdge]
    journal_entries: _containers.RepeatedCompositeFieldContainer[GraphNode]
    truncated: bool
    def __init__(self, nodes: _Optional[_Iterable[_Union[GraphNode, _Mapping]]] = ..., edges: _Optional[_Iterable[_Union[GraphEdge, _Mapping]]] = ..., total_nodes: _Optional[int] = ..., meta_edges: _Optional[_Iterable[_Union[MetaEdge, _Mapping]]] = ..., journal_entries: _Optional[_Iterable[_Union[GraphNode, _Mapping]]] = ..., truncated: _Optional[bool] = ...) -> None: ...

class GraphNode(_message.Message):
    __slots__ = ("id", "source_id", "memory_id", "store", "summary", "standing", "meta")
    ID_FIELD_NUMBER: _ClassVar[int]
    SOURCE_ID_FIELD_NUMBER: _ClassVar[int]
    MEMORY_ID_FIELD_NUMBER: _ClassVar[int]
    STORE_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    STANDING_FIELD_NUMBER: _ClassVar[int]
    META_FIELD_NUMBER: _ClassVar[int]
    id: str
    source_id: str
    memory_id: int
    store: str
    summary: str
    standing: str
    meta: MetaMemory
    def __init__(self, id: _Optional[str] = ..., source_id: _Optional[str] = ..., memory_id: _Optional[int] = ..., store: _Optional[str] = ..., summary: _Optional[str] = ..., standing: _Optional[str] = ..., meta: _Optional[_Union[MetaMemory, _Mapping]] = ...) -> None: ...

class GraphEdge(_message.Message):
    __slots__ = ("source", "target", "edge_type", "weight")
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    EDGE_TYPE_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    source: str
    target: str
    edge_type: str
    weight: float
    def __init__(self, source: _Optional[str] = ..., target: _Optional[str] = ..., edge_type: _Optional[str] = ..., weight: _Optional[float] = ...) -> None: ...
