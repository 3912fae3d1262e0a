"""Pairs drawn from groups of statements. They teach cheaply which memories are about the same thing."""

import random
import re
from pathlib import Path
from typing import NamedTuple

from memsync_pipeline.errors import InvalidInput
from training.examples import Pair, numbered_rows

_NAMES = (
    *("Mira", "Jonas", "Aisha", "Pedro", "Yuki", "Tom", "Grace", "Omar", "Lena"),
    *("Kwame", "Sofia", "Ravi", "Hannah", "Diego", "Mei", "Noah", "Zara", "Ivan"),
)
_OTHERS = (
    *("sister", "brother", "friend", "colleague", "neighbour", "cousin"),
    *("mother", "father", "boss", "flatmate", "aunt", "ex"),
)
_LATELY = ("{} now", "{} these days", "Update: {}", "{} since last month", "As of this week, {}", "Currently {}")
_AS_I = {"is": "am", "has": "have", "does": "do", "goes": "go", "was": "was", "carries": "carry", "relies": "rely"}
_NEAR = 6
"""Groups this near in their file are on like subjects, so they make the hardest unrelated pairs."""


class Group(NamedTuple):
    relation: str
    """Between any two of `statements`."""
    statements: list[str]
    endings: list[str]
    """Each replaces or resolves any of `statements`."""
    harmless: list[str]
    """Each is unrelated to any of `statements`."""


def read_groups(file: Path) -> list[Group]:
    groups = []
    for place, line in numbered_rows(file):
        (relation, *statements), *rest = (part.split(" | ") for part in line.split(" || "))
        if relation not in ("replaces", "same", "unrelated") or len(statements) < 2 or len(rest) not in (0, 2):
            raise InvalidInput(f"{place}: this is not a group. See training/LABELS.md.")
        groups.append(Group(relation, statements, *(rest or ([], []))))
    return groups


def _said(statement: str, subject: str) -> str:
    """A statement that starts in lower case has no subject of its own."""
    if not statement[0].islower():
        return statement
    if subject == "I":
        verb, _, rest = statement.partition(" ")
        statement = f"{_AS_I.get(verb, verb.removesuffix('s'))} {rest}"
        statement = re.sub(r"\band (is|has)\b", lambda match: f"and {_AS_I[match[1]]}", statement).replace(
            "their", "my"
        )
    return f"{subject} {statement}".strip()


def _draw(groups: list[Group], place: int, chance: random.Random) -> Pair:
    group, name = groups[place], chance.choice(_NAMES)
    earlier, later = chance.sample(group.statements, 2)
    subject = later_subject = chance.choice(["", "", "", "User", "The user", "I", "I", name])
    relation, roll = group.relation, chance.random()
    if roll < 0.2:
        reach = _NEAR if chance.random() < 0.7 else len(groups)
        other = chance.choice([g for g in groups[max(0, place - reach) : place + reach] if g is not group])
        later, relation = chance.choice(other.statements + other.endings * 2), "unrelated"
    elif roll < 0.26 and earlier[0].islower() and (verbs := [s for s in (later, *group.endings) if s[0].islower()]):
        whose = {"": "Their", "I": "My"}.get(subject, f"{subject}'s")
        later_subject = f"{whose} {chance.choice(_OTHERS)}"
        if subject == name and chance.random() < 0.6:
            later_subject = chance.choice([other for other in _NAMES if other != name])
        later, relation = chance.choice(verbs), "unrelated"
    elif roll < 0.43 and group.harmless:
        later, relation = chance.choice(group.harmless), "unrelated"
    elif roll < 0.68 and group.endings:
        later, relation = chance.choice(group.endings), "replaces" if relation == "replaces" else "resolves"
    elif roll < 0.73 and relation == "replaces":
        later, relation = earlier, "same"
    text = _said(later, later_subject)
    if later in group.statements and group.relation != "unrelated" and chance.random() < 0.25:
        text = chance.choice(_LATELY).format(text)
    return Pair(_said(earlier, subject), text, relation, "groups")


def drawn_pairs(files: list[Path], count: int, chance: random.Random) -> list[Pair]:
    """Every group is as likely as another."""
    places = [(groups, place) for groups in map(read_groups, sorted(files)) for place in range(len(groups))]
    return [_draw(*chance.choice(places), chance) for _ in range(count)]
