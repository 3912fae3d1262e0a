"""Memories and journal entries as writers send them, and as the API and archives give them out."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, StrictBool, model_validator

from memsync_pipeline.model.fields import Closed, Open, Reference, Share, Storable, Time, Uuid
from memsync_pipeline.model.memory import Attributes, Prose
from memsync_pipeline.model.why.content import Content

StoreName = Literal["episodic", "semantic", "procedural", "emotional", "working"]
AssociationType = Literal[
    "temporal", "spatial", "semantic", "emotional", "causal", "sequential", "cross_modal", "user_defined"
]
EntrySource = Literal["conversation", "tool_io", "scratchpad", "summary", "imported"]
Speaker = Literal["user", "assistant", "system", "tool"]
Visibility = Literal["normal", "private_scratch", "sealed"]
SecrecyLevel = Literal["public", "sensitive", "secret"]


def _not_blank(value: str) -> str:
    if not value.strip():
        raise ValueError("is blank. Give some text")
    return value


Text = Annotated[Prose, AfterValidator(_not_blank)]
SessionId = Annotated[Storable, AfterValidator(_not_blank), Field(max_length=400)]
Count = Annotated[int, Field(ge=0, lt=2**62)]


class Fidelity(Open):
    score: Share = 1.0
    noise_level: Share = 0.0
    decay_rate: float = 0.3
    emotional_anchor: float = 1.0
    reinforcement_count: Count = 0
    stability: float = 1.0
    last_decay_tick: Time | None = None


class Emotion(Open):
    joy: float = 0.0
    trust: float = 0.0
    fear: float = 0.0
    surprise: float = 0.0
    sadness: float = 0.0
    disgust: float = 0.0
    anger: float = 0.0
    anticipation: float = 0.0
    intensity: float = 0.0
    valence: float = 0.0


class Association(Open):
    target_id: Uuid
    association_type: AssociationType
    weight: Share
    created_at: Time | None = None
    last_co_activation: Time | None = None


class Writing(Closed):
    """What every write can hold: words, as `text` or `content`, and what is known of them."""

    text: Text | None = None
    content: Content | None = None
    created_at: Time | None = None
    metadata: dict[str, Any] | None = None
    meta: dict[str, Any] | str | None = None

    needs_words: ClassVar[bool] = True

    @model_validator(mode="after")
    def _has_words(self) -> Self:
        if (self.text is None) == (self.content is None) and (self.needs_words or self.text is not None):
            raise ValueError("needs text or content, and not both")
        return self

    def checked_content(self) -> Content:
        content = self.content or Content.of_text(self.text or "")
        content.check_limits()
        return content


class MemoryChange(Attributes, Writing):
    """The fields of a memory to replace; those left out stay."""

    needs_words = False

    store: StoreName | None = None
    emotion: Emotion | None = None
    associations: list[Association] | None = None
    extra: dict[str, Any] | None = None
    """Fields of another API, merged key by key and given back as they came."""


class NewMemory(MemoryChange):
    needs_words = True

    id: Reference | None = None


class NewEntry(Writing):
    """A journal entry to store."""

    id: Reference | None = None
    session_id: SessionId
    turn_id: str | None = None
    topic_id: Storable | None = None
    source: EntrySource = "conversation"
    speaker: Speaker = "user"
    visibility: Visibility = "normal"
    secrecy_level: SecrecyLevel = "public"


class Gate(Closed):
    """Which journal entries a reader sees. Suppressed ones never pass."""

    include_private_scratch: bool = False
    include_sealed: bool = False
    secrecy_levels: Annotated[list[SecrecyLevel], Field(max_length=100)] | None = None


class Identity(Closed):
    """Under the key `memsync` of a record: what we know of it that the archive format has no field for."""

    source_id: Reference | None = None
    user_id: Reference | None = None


class Lapse(Closed):
    """What befell a record that a memory rests on. An archive carries those that its records alone do not show."""

    cause: Literal["edited", "deleted", "contradicted", "superseded"]
    itself: bool = False
    """It befell the memory itself."""
    id: Reference | None = None
    """As the memory's meta names that record. Without it, the lapse lasts until that meta changes."""
    via_others: bool = False


class MemoryExtension(Attributes, Identity):
    undated: bool = False
    undermined: list[Lapse] = Field(default_factory=list)
    extra: dict[str, Any] | None = None


class MemoryRecord(Open):
    id: Uuid
    store: StoreName
    created_at: Time | None = None
    updated_at: Time | None = None
    last_accessed_at: Time | None = None
    access_count: Count = 0
    content: Content
    fidelity: Fidelity = Field(default_factory=Fidelity)
    emotion: Emotion = Field(default_factory=Emotion)
    associations: list[Association] = Field(default_factory=list)
    metadata: Any = Field(default_factory=dict)
    version: Count = 1
    meta: dict[str, Any] | None = None
    memsync: MemoryExtension = Field(default_factory=MemoryExtension)


class RawRecord(Open):
    id: Uuid
    session_id: SessionId
    turn_id: str | None = None
    topic_id: Storable | None = None
    source: EntrySource
    speaker: Speaker
    visibility: Visibility
    secrecy_level: SecrecyLevel
    created_at: Time | None = None
    updated_at: Time | None = None
    content: Content
    metadata: Any = Field(default_factory=dict)
    derived_memory_ids: list[Uuid] = Field(default_factory=list)
    suppressed: StrictBool = False
    meta: dict[str, Any] | None = None
    memsync: Identity = Field(default_factory=Identity)
