"""The tools. Their docstrings and parameter descriptions are what the agent reads."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Annotated, Any, Literal

from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field, create_model

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.interfaces.failures import failure_of
from memsync_pipeline.interfaces.serving.access import Caller
from memsync_pipeline.interfaces.serving.limits import MAX_BATCH, MAX_GRAPH_DEPTH, check_request
from memsync_pipeline.interfaces.serving.snapshots import Snapshots, shortened
from memsync_pipeline.interfaces.why_plane import calls, requests
from memsync_pipeline.model.fields import Closed, dump_json, load_json, validated
from memsync_pipeline.model.why.meta import RELATIONS
from memsync_pipeline.model.why.records import EntrySource, SecrecyLevel, Speaker, StoreName, Visibility
from memsync_pipeline.pipeline.why import explain
from memsync_pipeline.search.ranking import MAX_HITS
from memsync_pipeline.snapshots.shared import as_end_user_sees
from memsync_pipeline.why.explain import insight_scope, inspect_record
from memsync_pipeline.why.outline import outline
from memsync_pipeline.why.stats import record_stats

_VALENCES = {"joy": 1, "trust": 0.7, "fear": -0.8, "surprise": 0, "sadness": -1, "disgust": -0.9, "anger": -0.9}
_VALENCES |= {"anticipation": 0.4}
_OTHER_LABELS = {"happy": "joy", "happiness": "joy", "sad": "sadness", "angry": "anger", "anticipatory": "anticipation"}

EmotionLabel = Annotated[str | None, Field(description=f"One of {', '.join(_VALENCES)}.")]
# Some hosts send a JSON value where a string that holds JSON was asked for, so both are taken.
MetaJson = Annotated[
    str | dict[str, Any] | None,
    Field(
        description="The reasons, as a JSON object. All keys are optional: intent, rationale, trigger, decision "
        "(text); goals, assumptions, tags (lists of text); confidence (0 to 1); alternatives [{option, reason, "
        "chosen}]; evidence [{record_id, raw_record_id, label, excerpt, uri}]; context_edges [{target_id, relation, "
        f"rationale}}], where relation is one of {', '.join(RELATIONS)}."
    ),
]
RecordsJson = Annotated[
    str | list[dict[str, Any]],
    Field(description=f"A JSON array of up to {MAX_BATCH} objects, each with the single tool's parameters."),
]
RecordName = Annotated[str | int, Field(description="A record's UUID, its source id, or a memory id from a snapshot.")]
Importance = Annotated[float | None, Field(description="From 0 (trivia) to 1 (vital). Inferred if left out.")]
Levels = Annotated[str | None, Field(description="Comma-separated: public, sensitive, secret. Default: the first two.")]
Moment = Annotated[str | None, Field(description="Inclusive, like 2026-01-31T09:30:00Z.")]


def reported(tool: Callable[..., Any]) -> Callable[..., str]:
    """Results become JSON text, and errors become tool errors that the agent can act on."""

    @wraps(tool)
    def run(**arguments: Any) -> str:
        try:
            check_request(arguments)
            result = tool(**arguments)
        except Exception as error:
            raise ToolError(failure_of(error).message) from None
        return result if isinstance(result, str) else dump_json(result)

    return run


def _parsed(name: str, value: Any) -> Any:
    if isinstance(value, str):
        value = load_json(name, value)
        check_request(value)
    return value


def _emotion(label: str) -> dict[str, float]:
    name = label.strip().lower()
    name = _OTHER_LABELS.get(name, name)
    if name not in _VALENCES:
        raise InvalidInput(f"emotion is unknown. Use one of: {', '.join(_VALENCES)}.")
    return {name: 1.0, "intensity": 1.0, "valence": _VALENCES[name]}


def _fields(content: str | None, meta_json: Any, emotion: str | None = None, **others: Any) -> dict[str, Any]:
    """A tool's parameters as a request's fields."""
    fields = others | {
        "content": None if content is None else requests.text_content(content),
        "meta": _parsed("meta_json", meta_json or None),
        "emotion": _emotion(emotion) if emotion else None,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _records(records_json: Any, tool: Callable[..., Any]) -> dict[str, Any]:
    """Each record holds the parameters of `tool`."""
    parameters: dict[str, Any] = {
        name: (one.annotation, ... if one.default is one.empty else one.default)
        for name, one in signature(tool).parameters.items()
    }
    shape = create_model("Record", __base__=Closed, **parameters)
    records = _parsed("records_json", records_json)
    if not isinstance(records, list) or len(records) > MAX_BATCH:
        raise InvalidInput(f"records_json must hold a JSON array of at most {MAX_BATCH} records.")
    checked = []
    for index, record in enumerate(records):
        try:
            checked.append(_fields(**dict(validated(shape, record))))
        except InvalidInput as error:
            raise InvalidInput(f"records_json[{index}]: {error}") from None
    return {"records": checked}


def _listed(text: str | None) -> list[str] | None:
    return [item.strip() for item in (text or "").split(",") if item.strip()] or None


def _readable(record: dict[str, Any]) -> dict[str, Any]:
    """Text in place of lists of byte values, which would only fill the agent's context."""
    blocks = [
        {"modality": block["modality"], "format": block["format"], "size_bytes": len(block["data"])}
        for block in record["content"]["blocks"]
    ]
    return record | {"text": requests.text_of(record["content"]), "content": record["content"] | {"blocks": blocks}}


def _hit(recalled: dict[str, Any]) -> dict[str, Any]:
    record = recalled["record"]
    strongest = max(_VALENCES, key=record["emotion"].get)
    return {
        "record_id": record["id"],
        "text": requests.text_of(record["content"]),
        **{name: recalled[name] for name in ("memory_id", "relevance_score", "matched_field", "excerpt")},
        **{name: recalled[name] for name in ("standing", "replaced_by", "inferred")},
        "store": record["store"],
        "fidelity": record["fidelity"]["score"],
        "emotion": strongest if record["emotion"][strongest] > 0 else None,
        "created_at": record["created_at"],
    }


class Tools:
    def __init__(self, snapshots: Snapshots, caller: Caller) -> None:
        self._snapshots, self._store, self._caller, self._user = snapshots, snapshots.store, caller, caller.user()

    def store(
        self,
        content: str,
        store: StoreName | None = None,
        emotion: EmotionLabel = None,
        meta_json: MetaJson = None,
        importance: Importance = None,
        topic: str | None = None,
        content_type: str | None = None,
    ) -> Any:
        """Remember a fact or a decision, in words that stand on their own. Returns its record_id."""
        fields = _fields(
            content, meta_json, emotion, store=store, importance=importance, topic=topic, content_type=content_type
        )
        return calls.encode(self._store, self._user, validated(requests.StoreRequest, fields))

    def batch_store(self, records_json: RecordsJson) -> Any:
        """Like `store` for many memories. Stores all of them or none."""
        request = validated(requests.BatchRequest, _records(records_json, self.store))
        return calls.encode_batch(self._store, self._user, request)

    def update(
        self,
        record_id: RecordName,
        content: str | None = None,
        emotion: EmotionLabel = None,
        meta_json: MetaJson = None,
        importance: Importance = None,
    ) -> Any:
        """Correct a memory. Each parameter that is given replaces the stored value; meta_json replaces all the meta."""
        request = validated(requests.UpdateRequest, _fields(content, meta_json, emotion, importance=importance))
        return calls.update(self._store, self._user, str(record_id), request)

    def store_raw(
        self,
        content: str,
        session_id: str,
        turn_id: str | None = None,
        topic_id: str | None = None,
        source: EntrySource = "conversation",
        speaker: Speaker = "user",
        visibility: Visibility = "normal",
        secrecy_level: SecrecyLevel = "public",
        meta_json: MetaJson = None,
    ) -> Any:
        """Add what was said, word for word, to the journal. `dream_tick` later summarises entries as memories."""
        fields = _fields(content, meta_json, session_id=session_id, turn_id=turn_id, topic_id=topic_id)
        fields |= {"source": source, "speaker": speaker, "visibility": visibility, "secrecy_level": secrecy_level}
        return calls.encode_raw(self._store, self._user, validated(requests.StoreRawRequest, fields))

    def batch_store_raw(self, records_json: RecordsJson) -> Any:
        """Like `store_raw` for many entries. Stores all of them or none."""
        request = validated(requests.BatchRawRequest, _records(records_json, self.store_raw))
        return calls.encode_raw_batch(self._store, self._user, request)

    def recall(
        self,
        query: Annotated[str | None, Field(description="Without one, the newest memories are listed.")] = None,
        limit: int = 10,
        stores: Annotated[str | None, Field(description="Comma-separated, like episodic,semantic.")] = None,
        reconsolidate: Annotated[bool, Field(description="Whether the hits count as recalled.")] = True,
        activation_depth: Annotated[int, Field(description="Has no effect.")] = 2,
    ) -> Any:
        """Search memories by their words and their reasons, best first. `inspect` and `why` tell more of a hit."""
        cue: dict[str, Any] = {"text": query} if query and query.strip() else {"temporal": {}}
        fields: dict[str, Any] = {"cue": cue, "stores": _listed(stores), "reconsolidate": reconsolidate}
        fields |= {"limit": min(max(limit, 1), MAX_HITS), "activation_depth": activation_depth}
        request = validated(requests.RecallRequest, fields)
        found = calls.recall(self._store, self._user, request, newest_first=True)
        return {"memories": [_hit(one) for one in found["memories"]], "total_candidates": found["total_candidates"]}

    def recall_raw(
        self,
        query: str | None = None,
        session_id: str | None = None,
        start: Moment = None,
        end: Moment = None,
        limit: int = 10,
        include_private_scratch: bool = False,
        include_sealed: bool = False,
        secrecy_levels: Levels = None,
    ) -> Any:
        """Search the verbatim journal, or without a query list it, oldest first."""
        fields = {
            "query": query,
            "session_id": session_id,
            "temporal": {"start": start, "end": end},
            "limit": min(max(limit, 1), MAX_HITS),
            "include_private_scratch": include_private_scratch,
            "include_sealed": include_sealed,
            "secrecy_levels": _listed(secrecy_levels),
        }
        found = calls.recall_raw(self._store, self._user, validated(requests.RecallRawRequest, fields))
        return found | {"records": [_readable(record) for record in found["records"]]}

    def inspect(self, record_id: RecordName) -> Any:
        """A whole memory or journal entry, with its meta."""
        return _readable(inspect_record(self._store, self._user, record_id))

    def stats(self) -> Any:
        """How many memories, journal entries and recalls the user has."""
        return record_stats(self._store, self._user)

    def dream_tick(
        self,
        session_id: str | None = None,
        dry_run: bool = False,
        max_groups: int = 10,
        promote_semantic: bool = True,
        include_private_scratch: bool = False,
        include_sealed: bool = False,
        secrecy_levels: Levels = None,
    ) -> Any:
        """Summarise new journal entries as memories that link back to them. Secret and sealed words stay out."""
        fields = {
            "session_id": session_id,
            "dry_run": dry_run,
            "max_groups": max_groups,
            "promote_semantic": promote_semantic,
            "include_private_scratch": include_private_scratch,
            "include_sealed": include_sealed,
            "secrecy_levels": _listed(secrecy_levels),
        }
        return calls.dream_tick(self._store, self._user, validated(requests.DreamRequest, fields))

    def forget(
        self,
        record_ids: Annotated[str, Field(description="Comma-separated UUIDs.")],
        confirm: Annotated[bool, Field(description="Must be true.")],
        cascade: Annotated[bool, Field(description="Also delete the memories that these are associated with.")] = False,
    ) -> Any:
        """Delete memories for good. Decisions that rest on them become undermined."""
        fields = {"record_ids": _listed(record_ids), "confirm": confirm, "cascade": cascade}
        reply = calls.forget(self._store, self._user, validated(requests.ForgetRequest, fields))
        if reply["records_deleted"]:
            self._snapshots.publish_soon()
        return reply

    def intelligence(
        self,
        scope: Literal["user", "tenant"] = "user",
        force: Annotated[bool, Field(description="Recompute even if nothing has changed.")] = False,
        limit: Annotated[int | None, Field(ge=1, description="At most this many insights in each list.")] = None,
    ) -> Any:
        """What is true across all memories: a summary, themes, trends, risks and doubts, each citing its memories."""
        is_shared = scope == "tenant" and self._caller.acts_for_user()
        stored = self._snapshots.read(self._caller.snapshot_scope(scope), force=force and not is_shared)
        snapshot = (as_end_user_sees(self._store, stored) if is_shared else stored).parsed()
        return snapshot if limit is None else shortened(snapshot, limit)

    def why(
        self,
        id: Annotated[str | int, Field(description="An insight's id from `intelligence`, or any id of a record.")],
        depth: Annotated[int, Field(ge=0, le=MAX_GRAPH_DEPTH)] = 6,
    ) -> str:
        """The reasoning behind an insight or a record, as a tree, with whether each decision in it still holds."""
        owner = self._caller.owner
        with self._store.read() as db:
            is_of_tenant = owner.user_id is None and insight_scope(db, str(id), owner) == owner
        tree = explain(self._store, owner if is_of_tenant else self._user, id, depth=depth)
        if tree["kind"] == "insight":
            self._snapshots.publish_soon()  # explaining it may have recomputed its snapshot
        return outline(tree)
