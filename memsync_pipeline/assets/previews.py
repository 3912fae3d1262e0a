"""Memory text in Dagster's UI: how it is rendered, and how a run is marked as holding some."""

import re
from collections.abc import Iterable, Sequence

from memsync_pipeline.assets.wiring import Step
from memsync_pipeline.model.snapshot import INSIGHT_KINDS, SnapshotContent

PREVIEWS_TAG = "memsync/previews"
PREVIEW = "memory_preview"
"""The only metadata key that ever holds memory text."""

_INSIGHTS_SHOWN = 5
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_BLANKS = re.compile("[\\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
# The UI makes links of addresses even where they are escaped; an invisible word joiner stops that.
_LINK_STARTS = re.compile(r"(?=://|@)|(?<=www)(?=\.)", re.IGNORECASE)


def allow_previews(step: Step) -> bool:
    """Whether previews are on. Call it before reading their text: it tags the run, so that an erasure finds it."""
    if step.store.settings.dagster_previews:
        step.context.instance.add_run_tags(step.context.run.run_id, {PREVIEWS_TAG: "true"})
    return step.store.settings.dagster_previews


def plain(value: object) -> str:
    """One line of Markdown that shows `value` as it is."""
    line = _LINK_STARTS.sub("\u2060", _BLANKS.sub(" ", str(value)).strip())
    return _PUNCTUATION.sub(r"\\\g<0>", line)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([plain(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def snapshot_markdown(content: SnapshotContent) -> str:
    blocks = [plain(content["summary"])]
    for kind in INSIGHT_KINDS.values():
        if insights := content[kind.key][:_INSIGHTS_SHOWN]:
            items = (f"- **{plain(insight['title'])}** · {plain(insight['text'])}" for insight in insights)
            blocks += [f"### {kind.heading}", "\n".join(items)]
    return "\n\n".join(blocks)
