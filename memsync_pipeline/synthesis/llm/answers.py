"""The answer that a model is asked for, and how it is read out of whatever the model sends."""

import json
import re
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints, ValidationError

from memsync_pipeline.model.snapshot import INSIGHT_KINDS, InsightKind
from memsync_pipeline.model.themes import MAX_THEMES
from memsync_pipeline.synthesis.profiles import DOUBTS
from memsync_pipeline.text.reader import KINDS

MAX_PER_LIST = 8
MAX_CITED = 6
LISTS = {name: kind.key for name, kind in INSIGHT_KINDS.items() if kind.by_model}
CATEGORIES: dict[InsightKind, tuple[str, ...]] = {"theme": (), "risk": KINDS, "skepticism": DOUBTS}

Level = Literal["high", "medium", "low"]

_MAX_OPENINGS = 50
_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]+")


def _one_line(value: object) -> object:
    return _UNPRINTABLE.sub(" ", value).strip() if isinstance(value, str) else "" if value is None else value


def _level(value: object) -> object:
    named = str(value).lower()
    return named if named in get_args(Level) else "medium"


class Claim(BaseModel):
    """An insight as the model wrote it."""

    kind: InsightKind
    memory_ids: list[int] = Field(min_length=1)
    title: Annotated[str, StringConstraints(min_length=1, max_length=160), BeforeValidator(_one_line)]
    text: Annotated[str, StringConstraints(min_length=1, max_length=1200), BeforeValidator(_one_line)]
    quote: Annotated[str, BeforeValidator(_one_line)] = ""
    category: Annotated[str, BeforeValidator(_one_line)] = ""
    confidence: Annotated[Level, BeforeValidator(_level)] = "medium"


class Answer(BaseModel):
    summary: Annotated[str, BeforeValidator(_one_line)]
    claims: list[Claim]
    dropped: int = 0


def answer_schema() -> dict[str, Any]:
    """In the subset that every strict server takes, so no `maxItems`. Sources come first, for the words to follow."""

    def strict(**properties: Any) -> dict[str, Any]:
        return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}

    text = {"type": "string"}
    cited = {"type": "array", "items": {"type": "integer"}, "minItems": 1}
    level = {"type": "string", "enum": list(get_args(Level))}
    lists = {}
    for kind, name in LISTS.items():
        quoted = {"quote": text, "category": {"type": "string", "enum": list(CATEGORIES[kind])}}
        item = strict(memory_ids=cited, **(quoted if CATEGORIES[kind] else {}), title=text, text=text, confidence=level)
        lists[name] = {"type": "array", "items": item}
    return strict(**lists, summary=text)


def parse_answer(reply: str) -> Answer | None:
    """None if the reply holds no complete answer. Malformed insights are counted as dropped."""
    found = _find_object(without_reasoning(reply))
    if found is None:
        return None
    summary = found.get("summary")
    answer = Answer(summary=summary if isinstance(summary, str) else "", claims=[])
    for kind, name in LISTS.items():
        items = found.get(name)
        for item in items[: MAX_THEMES if kind == "theme" else MAX_PER_LIST] if isinstance(items, list) else []:
            try:
                answer.claims.append(Claim.model_validate({**item, "kind": kind}))
            except (ValidationError, TypeError):
                answer.dropped += 1
    return answer


def without_reasoning(reply: str) -> str:
    """Reasoning often holds a draft of the answer, which must not be taken for it."""
    if reply.lstrip().startswith("{"):
        return reply
    rest = re.split(r"</(?:think|thinking|reasoning)>", reply, maxsplit=1)[-1]
    return "" if re.match(r"\s*<(?:think|thinking|reasoning)>", rest) else rest


def _find_object(reply: str) -> dict[str, Any] | None:
    """The answer amid any code fence or remark."""
    decoder = json.JSONDecoder(strict=False)
    answer, start = None, reply.find("{")
    for _ in range(_MAX_OPENINGS):
        if start < 0:
            break
        try:
            value, end = decoder.raw_decode(reply, start)
        except (ValueError, RecursionError):
            value, end = {}, start + 1
        if any(isinstance(value.get(name), list) for name in LISTS.values()):
            answer = value
        start = reply.find("{", end)
    return answer
