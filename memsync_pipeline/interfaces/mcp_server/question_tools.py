"""Tools for the brief, users at risk and slices. Their docstrings are what the agent reads."""

from typing import Annotated, Any

from pydantic import Field

from memsync_pipeline.interfaces.serving.questions import Kind, Questions
from memsync_pipeline.pipeline import questions
from memsync_pipeline.snapshots.brief import DEFAULT_TOKENS

Where = Annotated[
    list[str] | None,
    Field(description="Filters that must all hold, on metadata, tag, content_type or theme: plan=pro, stars<=2."),
]
Day = Annotated[str | None, Field(description="Inclusive, like 2026-03-31.")]


class QuestionTools:
    def __init__(self, asked: Questions) -> None:
        self._asked, self._store = asked, asked.snapshots.store

    def brief(self, scope: Kind = "user", max_tokens: int = DEFAULT_TOKENS) -> str:
        """What to know before you answer: current facts, open risks, decisions in doubt and recent subjects."""
        return self._asked.brief(scope, max_tokens)

    def users(
        self,
        at_risk: bool = True,
        risk: Annotated[str | int | None, Field(description="Only those with this risk of the tenant's.")] = None,
        limit: Annotated[int, Field(ge=1, le=1000)] = 20,
        offset: Annotated[int, Field(ge=0)] = 0,
    ) -> Any:
        """The tenant's users, gravest first, each with a reason and evidence: whom to call first."""
        found = self._asked.users(at_risk, risk, limit + 1, offset)
        return {"users": found[:limit], "more": len(found) > limit}

    def slice(self, where: Where = None, start: Day = None, end: Day = None, scope: Kind = "user") -> Any:
        """Like `intelligence`, for only the memories that match. An unknown key lists the known ones."""
        return questions.slice_snapshot(self._store, self._asked.slice(scope, where or (), start, end))

    def compare(self, by: str, where: Where = None, start: Day = None, end: Day = None, scope: Kind = "user") -> Any:
        """The themes and risks that differ, beyond chance, between values of a metadata key, tag or content_type."""
        return questions.compare(self._store, self._asked.slice(scope, where or (), start, end), by)
