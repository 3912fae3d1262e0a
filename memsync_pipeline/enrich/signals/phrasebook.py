"""The phrase lists in `phrases/`, compiled into one tree so that a text is read in a single pass.

A list is comma-separated. In a phrase, `a/b` is either word, `word*` adds the plural, `word+` adds -s, -ed and -ing,
and `@name` is one of the sets below. `#` is any number and `#year` a year. Hyphens count as spaces, and a contraction
is two words (`won 't`). The longest phrase wins and hides the shorter ones inside it, except in the lists that only
give a text's setting: those neither hide nor are hidden.
"""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

WORD_SETS = {
    "@my": "my/his/her/their/our",
    "@weekday": "monday/tuesday/wednesday/thursday/friday/saturday/sunday",
    "@month": "january/february/march/april/may/june/july/august/september/october/november/december",
    "@offerings": "solutions/tools/systems/platforms/approaches/methods/products/services/providers/options/projects",
}
_SETTING_LISTS = frozenset(["type", "sure_type", "domain", "offering", "weight", "routine", "admission"]) | frozenset(
    ["equipment", "fault", "awaited", "stock", "dwindling", "timed", "gauge", "trade"]
)
_VOWELS = "aeiou"


@dataclass(slots=True)
class Node:
    following: dict[str, "Node"] = field(default_factory=dict)
    tags: list[tuple[str, str]] = field(default_factory=list)
    """For a phrase that ends here, each list that holds it: its table and key, or its name and ''."""
    setting_tags: list[tuple[str, str]] = field(default_factory=list)


@cache
def phrase_tree() -> dict[str, Node]:
    root = Node()
    for tag, phrases in _lists():
        for phrase in phrases.split(","):
            nodes = [root]
            for forms in map(_forms, phrase.split()):
                nodes = [node.following.setdefault(form, Node()) for node in nodes for form in forms]
            for node in nodes:
                tags = node.setting_tags if tag[0] in _SETTING_LISTS else node.tags
                if tag not in tags:
                    tags.append(tag)
    return root.following


def _lists() -> Iterator[tuple[tuple[str, str], str]]:
    for file in sorted((files(__package__) / "phrases").iterdir(), key=lambda file: file.name):
        if not file.name.endswith(".toml"):
            continue
        for name, entry in tomllib.loads(file.read_text(encoding="utf-8")).items():
            for label, phrases in ({"": entry} if isinstance(entry, str) else entry).items():
                yield (name, label), phrases


def _forms(pattern: str) -> list[str]:
    forms = []
    for word in pattern.split("/"):
        stem = word[:-1]
        if word in WORD_SETS:
            forms += WORD_SETS[word].split("/")
        elif word.endswith("*"):
            forms += [stem, _plural(stem)]
        elif word.endswith("+"):
            forms += [stem, _plural(stem), *_participles(stem)]
        else:
            forms.append(word)
    return forms


def _plural(word: str) -> str:
    if word.endswith("y") and word[-2] not in _VOWELS:
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s")


def _participles(verb: str) -> list[str]:
    if verb.endswith("e"):
        return [verb + "d", verb[:-1] + "ing"]
    if verb.endswith("y") and verb[-2] not in _VOWELS:
        return [verb[:-1] + "ied", verb + "ing"]
    # Spelling does not show whether the last letter doubles, and a form that does not exist never matches.
    stems = [verb, verb + verb[-1]] if verb[-2] in _VOWELS else [verb]
    return [stem + ending for stem in stems for ending in ("ed", "ing")]
