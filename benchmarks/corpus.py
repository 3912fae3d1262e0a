"""A seeded corpus of invented memories: Zipf-sized users, a year of dates, and no given topic or importance."""

import random
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import accumulate
from pathlib import Path

import orjson

START = datetime(2025, 1, 1, tzinfo=UTC)
DAYS = 365
INTERESTS = 8
_WORDS = tomllib.loads(Path(__file__).with_name("corpus.toml").read_text(encoding="utf-8"))
_SUBJECTS = list(_WORDS["subjects"].values())
_INTEREST_WEIGHTS = list(accumulate(1 / rank for rank in range(1, INTERESTS + 1)))
_KINDS = {"plain": 66, "plan": 12, "risk": 8, "resolved": 3, "boast": 3, "decision": 4, "chatter": 4}
_KIND_WEIGHTS = list(accumulate(_KINDS.values()))
_SLOT = re.compile(r"\{(\w+)\}")

Owner = tuple[str, str]
Writer = Callable[[random.Random, Owner], str]


@cache
def _interests(owner: Owner) -> list[dict[str, list[str]]]:
    return random.Random("/".join(owner)).sample(_SUBJECTS, INTERESTS)


def text(rng: random.Random, owner: Owner, kind: str | None = None) -> str:
    """Mostly about the owner's few interests, sometimes about anything."""
    subject = rng.choices(_interests(owner), cum_weights=_INTEREST_WEIGHTS)[0]
    if rng.random() < 0.1:
        subject = rng.choice(_SUBJECTS)

    def fill(slot: re.Match[str]) -> str:
        if slot[1] == "n":
            return str(rng.randint(2, 95))
        return rng.choice(subject.get(slot[1]) or _WORDS["slots"][slot[1]])

    kind = kind or rng.choices(list(_KINDS), cum_weights=_KIND_WEIGHTS)[0]
    sentences = [rng.choice(_WORDS["sentences"][kind])]
    if kind != "chatter" and rng.random() < 0.4:
        sentences.append(rng.choice(_WORDS["sentences"]["remark"]))
    filled = [_SLOT.sub(fill, sentence) for sentence in sentences]
    return " ".join(sentence[0].upper() + sentence[1:] for sentence in filled)


def zipf_users(users: int, tenants: int, prefix: str = "tenant") -> list[Owner]:
    """Largest first, dealt out to the tenants in turn."""
    return [(f"{prefix}-{rank % tenants}", f"user-{rank}") for rank in range(users)]


def moment(day: float) -> str:
    return (START + timedelta(days=day)).isoformat(timespec="seconds")


def memories(
    count: int, owners: Sequence[Owner], *, name: str = "m", days: tuple[float, float] = (0, DAYS), write: Writer = text
) -> Iterator[dict[str, str]]:
    """In time order. The owner of rank r writes a share proportional to 1/r. `name` seeds it and prefixes the ids."""
    rng = random.Random(f"{name}/{count}/{owners[0]}")
    weights = list(accumulate(1 / rank for rank in range(1, len(owners) + 1)))
    writers = [*owners[:count], *rng.choices(owners, cum_weights=weights, k=max(0, count - len(owners)))]
    rng.shuffle(writers)
    for number, owner in enumerate(writers):
        yield {
            "id": f"{name}{number}",
            "tenant_id": owner[0],
            "user_id": owner[1],
            "text": write(rng, owner),
            "created_at": moment(days[0] + (days[1] - days[0]) * number / count),
        }


def write_lines(path: Path, rows: Iterable[dict[str, str]]) -> Path:
    with path.open("wb") as file:
        file.writelines(orjson.dumps(row) + b"\n" for row in rows)
    return path
