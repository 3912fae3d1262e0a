"""Scores, and the table that shows them."""

from collections.abc import Iterable, Set
from typing import NamedTuple


class Score(NamedTuple):
    measure: str
    result: str
    baseline: str = ""
    target: str = ""
    met: bool | None = None


def at_least(measure: str, value: float, target: float, baseline: str = "") -> Score:
    return Score(measure, f"{value:.3f}", baseline, f"≥ {target:.2f}", value >= target)


def share_at_least(measure: str, outcomes: Iterable[bool], target: float, baseline: str = "") -> Score:
    share, text = _share(outcomes)
    return Score(measure, text, baseline, f"≥ {target:.0%}", share is not None and share >= target)


def share_at_most(measure: str, outcomes: Iterable[bool], target: float, baseline: str = "") -> Score:
    share, text = _share(outcomes)
    return Score(measure, text, baseline, f"≤ {target:.0%}", share is not None and share <= target)


def share_text(outcomes: Iterable[bool]) -> str:
    return _share(outcomes)[1]


def _share(outcomes: Iterable[bool]) -> tuple[float | None, str]:
    """With nothing to count there is no share, and no target is met."""
    counted = list(outcomes)
    if not counted:
        return None, "none to count"
    share = sum(counted) / len(counted)
    return share, f"{share:.1%} ({sum(counted):,} of {len(counted):,})"


def f1(found: Set[str], true: Set[str]) -> float:
    return 2 * len(found & true) / max(len(found) + len(true), 1)


def markdown_table(scores: Iterable[Score]) -> str:
    verdicts = {True: "yes", False: "**no**", None: ""}
    rows = [f"| {s.measure} | {s.baseline} | {s.result} | {s.target} | {verdicts[s.met]} |" for s in scores]
    return "\n".join(["| Measure | Baseline | MemSync | Target | Met |", "|---|---|---|---|---|", *rows])
