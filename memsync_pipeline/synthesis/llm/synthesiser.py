"""The model synthesiser: one call for each content type whose memories changed, then the built-in merge."""

import math
import threading
import time
from collections.abc import Iterable
from functools import partial
from typing import Any

from memsync_pipeline.model.evidence import Evidence
from memsync_pipeline.model.synthesis import ModelUsage, Synthesis
from memsync_pipeline.store import Store
from memsync_pipeline.synthesis.assembly import assemble
from memsync_pipeline.synthesis.builtin import draft_groups
from memsync_pipeline.synthesis.drafts import BUILTIN, Draft
from memsync_pipeline.synthesis.identity import synthesiser_identity
from memsync_pipeline.synthesis.llm.answers import Answer
from memsync_pipeline.synthesis.llm.budget import Budget
from memsync_pipeline.synthesis.llm.cache import keep_answers, read_answers
from memsync_pipeline.synthesis.llm.client import ModelClient
from memsync_pipeline.synthesis.llm.points import to_points
from memsync_pipeline.synthesis.llm.prompts import build_prompt, content_key, worth_showing
from memsync_pipeline.synthesis.llm.server import FILTERED, FailedCall
from memsync_pipeline.synthesis.llm.titles import examples, titles_in, titles_key, titles_prompt
from memsync_pipeline.synthesis.profiles import load_profiles
from memsync_pipeline.synthesis.routing import Group, route
from memsync_pipeline.synthesis.survey import Survey
from memsync_pipeline.synthesis.themes.points import theme_points
from memsync_pipeline.synthesis.trends.detection import Trend, find_trends

_Answers = dict[str, Answer]
_NOT_TO_BE_SENT = Answer(summary="", claims=[])
"""Kept in place of an answer that a content filter stopped, so that the same memories are not sent again."""


class ModelSynthesiser:
    """Serves one run, whose budget it holds."""

    def __init__(self, store: Store, deadline_seconds: float | None = None) -> None:
        self._store = store
        self._settings = store.settings
        self._identity = synthesiser_identity(store.settings)
        self._name = f"llm:{self._settings.llm_model}"
        self._profiles = load_profiles(self._settings.home)
        self._deadline = math.inf if deadline_seconds is None else time.monotonic() + deadline_seconds
        self._client: ModelClient | None = None
        self._lock = threading.Lock()
        self.concurrency = self._settings.llm_concurrency
        self.budget = Budget(self._settings.llm_run_tokens)

    def synthesise(self, evidence: Evidence) -> Synthesis:
        usage = ModelUsage(calls=0, cached_groups=0, prompt_tokens=0, completion_tokens=0, dropped_insights=0)
        groups = route(evidence, self._profiles)
        cached, used = read_answers(self._store, evidence.scope), dict[str, Answer]()
        answers = self._answers(evidence, groups, cached, used, usage)
        titles = self._titles(evidence, cached, used, usage)
        if used != cached:
            keep_answers(self._store, evidence, used)
        answered = {content_type: answer for content_type, answer in answers.items() if isinstance(answer, Answer)}
        reasons = sorted({answer.reason for answer in (*answers.values(), titles) if isinstance(answer, FailedCall)})
        # Summaries of only some groups would mislead; without any, assembly writes one from all the insights.
        summarised = not reasons and all(answer.summary for answer in answered.values())

        survey = Survey(evidence, self._settings.min_users)
        survey.titles.rename(titles if isinstance(titles, dict) else {})
        unanswered = [group for group in groups if group.content_type not in answered]
        stand_ins = iter(draft_groups(survey, unanswered) if unanswered else ())
        drafts = [
            Draft(group, to_points(evidence, group, answer), answer.summary if summarised else "", self._name)
            if (answer := answered.get(group.content_type))
            else next(stand_ins)
            for group in groups
        ]
        if drafts and titles is not None:
            # A tenant of two levels shows its tree, whatever themes the model saw in the sample.
            for draft in drafts:
                draft.points = [point for point in draft.points if point.kind != "theme"]
            drafts[0].points += theme_points(survey, groups)
        name = BUILTIN if not answered else f"{self._name}+{BUILTIN}" if reasons else self._name
        synthesis = assemble(evidence, drafts, min_users=self._settings.min_users, synthesiser=name, survey=survey)
        synthesis["usage"] = usage if any(usage.values()) else None
        synthesis["provisional"] = bool(reasons)
        synthesis["fallback_reason"] = "; ".join(reasons)
        return synthesis

    def _titles(
        self, evidence: Evidence, cached: _Answers, used: _Answers, usage: ModelUsage
    ) -> dict[int, str] | FailedCall | None:
        """By theme; None unless the themes are the model's to name."""
        if not self._names_themes(evidence):
            return None
        key = titles_key(self._identity, evidence)
        answer: Answer | FailedCall | None = cached.get(key)
        if not isinstance(answer, Answer) or titles_in(answer, evidence) is None:
            answer = self._open_client().ask(partial(titles_prompt, evidence), usage)
        if isinstance(answer, FailedCall) and answer != FILTERED:
            return answer
        used[key] = answer if isinstance(answer, Answer) else _NOT_TO_BE_SENT
        return titles_in(used[key], evidence) or {}

    def _names_themes(self, evidence: Evidence) -> bool:
        return self._settings.min_users == 1 and bool(examples(evidence))

    def _answers(
        self, evidence: Evidence, groups: list[Group], cached: _Answers, used: _Answers, usage: ModelUsage
    ) -> dict[str, Answer | FailedCall]:
        """By content type, for the groups that are the model's to write. Adds to `used` what is worth keeping."""
        trends = find_trends(evidence)
        answers: dict[str, Answer | FailedCall] = {}
        for key, group in self._keyed(evidence, groups, trends).items():
            usage["cached_groups"] += key in cached
            answer = cached.get(key) or self._open_client().ask(partial(build_prompt, evidence, group, trends), usage)
            answers[group.content_type] = FILTERED if answer == _NOT_TO_BE_SENT else answer
            if isinstance(answer, Answer) or answer == FILTERED:
                used[key] = answer if isinstance(answer, Answer) else _NOT_TO_BE_SENT
        return answers

    def estimate(self, evidences: Iterable[Evidence]) -> dict[str, Any]:
        calls = cached_groups = prompt_tokens = 0
        for evidence in evidences:
            trends = find_trends(evidence)
            cached = read_answers(self._store, evidence.scope)
            for key, group in self._keyed(evidence, route(evidence, self._profiles), trends).items():
                if key in cached:
                    cached_groups += 1
                else:
                    calls += 1
                    prompt_tokens += build_prompt(evidence, group, trends, self._settings.llm_prompt_tokens).tokens
            if self._names_themes(evidence) and titles_key(self._identity, evidence) not in cached:
                calls += 1
                prompt_tokens += titles_prompt(evidence, self._settings.llm_prompt_tokens).tokens
        reply_tokens = calls * self._settings.llm_reply_tokens
        return {
            "model": self._settings.llm_model,
            "calls": calls,
            "cached_groups": cached_groups,
            "prompt_tokens": prompt_tokens,
            "max_completion_tokens": reply_tokens,
            "run_tokens": self._settings.llm_run_tokens,
            "within_budget": prompt_tokens + reply_tokens <= self._settings.llm_run_tokens,
        }

    def _keyed(self, evidence: Evidence, groups: list[Group], trends: list[Trend]) -> dict[str, Group]:
        """The groups that are the model's to write, by the key of their content."""
        if evidence.scope.user_id is None and self._settings.min_users > 1:
            return {}  # no check could show that a model's wording gives no single user away
        return {content_key(self._identity, evidence, group, trends): group for group in groups if worth_showing(group)}

    def _open_client(self) -> ModelClient:
        with self._lock:
            if self._client is None:
                self._client = ModelClient(self._settings, self._deadline, self.budget)
            return self._client
