"""Profiles say how each content type is read. They come from the bundled TOML and the user's own."""

import hashlib
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from memsync_pipeline.errors import InvalidSettings
from memsync_pipeline.model.snapshot import INSIGHT_LISTS, InsightKind

PROFILES_FILE = "profiles.toml"
FALLBACK = "general"
DOUBTS = ("conflict", "projection", "superlative", "unsourced_figure", "praise", "promise", "hedge")
LEADS = ("themes", "skepticism", "confidence_levels", "plan")

_BUNDLED = Path(__file__).with_name(PROFILES_FILE)


class Profile(NamedTuple):
    name: str
    label: str
    """What a summary calls memories of this kind."""
    prompt: str
    """The instructions for a language model."""
    aliases: tuple[str, ...] = ()
    min_risks: int = 0
    min_skepticism_points: int = 0
    doubts: tuple[str, ...] = ()
    """The kinds of skepticism point that the built-in synthesiser looks for."""
    lead: str = "themes"
    """What the built-in summary stresses."""

    def minimum(self, kind: InsightKind) -> int:
        return int(getattr(self, f"min_{INSIGHT_LISTS[kind]}", 0))


class Profiles(dict[str, Profile]):
    """Profiles by name."""

    def for_type(self, content_type: str) -> Profile:
        """The profile of that name or alias, else the fallback."""
        name = _normal(content_type)
        if name in self:
            return self[name]
        # Backwards, so that a profile that the user added can take over a bundled alias.
        return next((profile for profile in reversed(self.values()) if name in profile.aliases), self[FALLBACK])


def load_profiles(home: Path) -> Profiles:
    """The bundled profiles, with each key that the home folder's file sets taking precedence."""
    profiles = Profiles()
    for path in (_BUNDLED, home / PROFILES_FILE):
        for heading, table in _parse(path).items():
            name = _normal(heading)
            values = _checked(path, heading, table)
            if name in profiles:
                base = profiles[name]
            else:
                inherited = profiles.for_type(name) if profiles else Profile(name, "", "")
                base = inherited._replace(name=name, label=name.replace("_", " "), aliases=())
            profiles[name] = base._replace(**values)
    return profiles


def profiles_digest(home: Path) -> str:
    """Changes when either file does."""
    return hashlib.sha256(_read(_BUNDLED) + b"\x00" + _read(home / PROFILES_FILE)).hexdigest()[:16]


def _normal(content_type: str) -> str:
    return re.sub(r"[\s_-]+", "_", content_type.strip().casefold())


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise InvalidSettings(f"{path} cannot be read: {error.strerror}. Make it a readable file.") from None


def _parse(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_read(path).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InvalidSettings(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InvalidSettings(f"{path} is not valid TOML: {error}. Correct the file.") from None


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 0


_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "label": (_is_text, "text"),
    "prompt": (_is_text, "text"),
    "aliases": (lambda value: isinstance(value, list) and all(map(_is_text, value)), "a list of content types"),
    "min_risks": (_is_count, "a whole number, 0 or more"),
    "min_skepticism_points": (_is_count, "a whole number, 0 or more"),
    "doubts": (
        lambda value: isinstance(value, list) and all(doubt in DOUBTS for doubt in value),
        f"a list drawn from: {', '.join(DOUBTS)}",
    ),
    "lead": (lambda value: value in LEADS, f"one of: {', '.join(LEADS)}"),
}


def _checked(path: Path, heading: str, table: object) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise InvalidSettings(f"{path}: {heading!r} is not a profile. Put its keys under a heading like [pitch_deck].")
    for key, value in table.items():
        if key not in _RULES:
            raise InvalidSettings(f"{path}, profile {heading!r}: {key!r} is unknown. Use: {', '.join(_RULES)}.")
        is_valid, expected = _RULES[key]
        if not is_valid(value):
            raise InvalidSettings(f"{path}, profile {heading!r}: {key} cannot be {value!r}. Use {expected}.")
    lists = {key: tuple(map(_normal, value)) for key, value in table.items() if isinstance(value, list)}
    return table | lists
