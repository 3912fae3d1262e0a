"""What a synthesiser hands to the snapshot stage."""

from typing import NotRequired, Protocol, TypedDict

from memsync_pipeline.model.evidence import Evidence
from memsync_pipeline.model.snapshot import ProfileResult, SnapshotContent


class GroupSynthesis(ProfileResult):
    """The result for one content type, before the merge."""

    content_type: str
    synthesiser: str
    summary: str
    memory_ids: list[int]


class ModelUsage(TypedDict):
    calls: int
    cached_groups: int
    prompt_tokens: int
    completion_tokens: int
    dropped_insights: int


class Synthesis(TypedDict):
    content: SnapshotContent
    groups: list[GroupSynthesis]
    topic_titles: list[tuple[int, str]]
    """Of each theme and topic that has a title to show, from this scope's memories."""
    names: list[tuple[object, ...]]
    """What the next refresh needs to keep those titles."""
    usage: ModelUsage | None
    provisional: bool
    """The model did not answer, so this is the built-in result and the scope is due for another try."""
    fallback_reason: NotRequired[str]


class Synthesiser(Protocol):
    """Writes snapshots for one run. `synthesise` is called from up to `concurrency` threads."""

    concurrency: int

    def synthesise(self, evidence: Evidence) -> Synthesis: ...
