"""The templates that the report and the explorer share. Every value is escaped."""

import re
from collections.abc import Mapping
from datetime import date
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from memsync_pipeline.model.snapshot import INSIGHT_KINDS
from memsync_pipeline.synthesis import wording
from memsync_pipeline.why.explain import fault_for

MOST_USERS = 10


def _day(value: str | date | None) -> str:
    return wording.day(date.fromisoformat(value[:10]) if isinstance(value, str) else value) if value else "undated"


def _level(confidence: float, high: float = 0.7, medium: float = 0.4) -> str:
    """A confidence ranks; it is no probability, so it is not shown as a figure."""
    return "high" if confidence >= high else "medium" if confidence >= medium else "low"


def _gravity(severity: float) -> str:
    return (
        "grave" if severity >= 0.75 else "serious" if severity >= 0.55 else "moderate" if severity >= 0.35 else "minor"
    )


def _tally(standings: Mapping[str, int]) -> str:
    return ", ".join(f"{n:,} {'hold' if name == 'holds' and n > 1 else name}" for name, n in standings.items())


@cache
def templates() -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(f"memsync_pipeline.interfaces.{door}") for door in ("report", "explorer")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # The explorer gives each page a `link`. A report stands alone.
    environment.globals.update(kinds=INSIGHT_KINDS, link=None, slice=None, most_users=MOST_USERS)
    environment.filters.update(
        day=_day,
        level=_level,
        gravity=_gravity,
        tally=_tally,
        around_quotes=re.compile("(“[^“”]*”)").split,
        fault_for=fault_for,
        cited_in=lambda memory_id, cited: cited[memory_id],
        percent=wording.percent,
        counted=wording.counted,
        clip=wording.clip,
        words=lambda name: name.replace("_", " "),
        thousands="{:,}".format,
    )
    return environment
