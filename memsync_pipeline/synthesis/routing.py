"""The router: splits a sample by content type and gives each part its profile."""

from typing import NamedTuple

from memsync_pipeline.model.evidence import Evidence, Memory
from memsync_pipeline.synthesis.profiles import Profile, Profiles


class Group(NamedTuple):
    """The memories of one content type, in id order."""

    content_type: str
    profile: Profile
    memories: list[Memory]


def route(evidence: Evidence, profiles: Profiles) -> list[Group]:
    """One group per content type, largest first."""
    by_type: dict[str, list[Memory]] = {}
    for memory in evidence.memories:
        by_type.setdefault(memory.content_type, []).append(memory)
    groups = [Group(name, profiles.for_type(name), memories) for name, memories in by_type.items()]
    return sorted(groups, key=lambda group: (-len(group.memories), group.content_type))
