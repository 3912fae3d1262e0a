"""Memory text in Dagster's UI: how it is rendered, and how a run is marked as holding some."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import dagster as dg

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import INSIGHT_KINDS, SnapshotContent
from memsync_pipeline.sample.privacy import unquotable
from memsync_pipeline.settings import Settings
from memsync_pipeline.store import Db
from memsync_pipeline.text.masking import mask

PREVIEWS_TAG = "memsync/previews"
PREVIEW = "memory_preview"
"""The only metadata key that ever holds memory text."""
DEMO_TENANTS = "demo-tenants.txt"
"""In the home folder. `memsync demo` lists its fictional tenants there."""

_INSIGHTS_SHOWN = 5
_ROWS_SHOWN = 50
_CHARACTERS_SHOWN = 200
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_BLANKS = re.compile("[\\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
# The UI makes links of addresses even where they are escaped; an invisible word joiner stops that.
_LINK_STARTS = re.compile(r"(?=://|@)|(?<=www)(?=\.)", re.IGNORECASE)


def with_previews(settings: Settings, scopes: Iterable[Scope]) -> set[Scope]:
    """Where the setting is not given, only the demo's tenants: real data loaded beside them stays out of the log."""
    if "dagster_previews" in settings.model_fields_set:
        return set(scopes) if settings.dagster_previews else set()
    listing = settings.home / DEMO_TENANTS
    fictional = listing.read_text(encoding="utf-8").split() if listing.exists() else []
    return {scope for scope in scopes if scope.tenant_id in fictional}


def allow_previews(context: dg.OpExecutionContext, settings: Settings, scopes: Iterable[Scope]) -> set[Scope]:
    """As `with_previews`. Call it before reading their text: it tags the run, so that an erasure finds it."""
    if allowed := with_previews(settings, scopes):
        context.instance.add_run_tags(context.run.run_id, {PREVIEWS_TAG: "true"})
    return allowed


def plain(value: object) -> str:
    """One line of Markdown that shows `value` as it is."""
    line = _LINK_STARTS.sub("\u2060", _BLANKS.sub(" ", str(value)).strip())
    return _PUNCTUATION.sub(r"\\\g<0>", line)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([plain(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def sample_table(db: Db, scope: Scope, picks: Sequence[Sequence[Any]], settings: Settings) -> str:
    """Under `min_users` a tenant's snapshot quotes nobody, so neither does its sample."""
    if scope.kind == "tenant" and settings.min_users > 1:
        return "The setting min\\_users withholds these memories."
    ids = {pick[0] for pick in picks[:_ROWS_SHOWN]}
    found = db.all(
        "SELECT memory_id, user_id, created_at, text FROM memories WHERE memory_id IN :ids AND tenant_id = :tenant",
        ids=list(ids - unquotable(db, scope, ids, settings)),
        tenant=scope.tenant_id,
    )
    live = {row.memory_id: row for row in found if scope.user_id in (None, row.user_id)}
    rows = (
        (key, row.user_id, (row.created_at or "")[:10], f"{importance:.2f}", topic, mask(row.text)[:_CHARACTERS_SHOWN])
        for key, importance, topic in picks
        if (row := live.get(key))
    )
    return table(("memory", "user", "date", "importance", "topic", "text"), rows)


def snapshot_markdown(content: SnapshotContent) -> str:
    blocks = [plain(content["summary"])]
    for kind in INSIGHT_KINDS.values():
        if insights := content.get(kind.key, [])[:_INSIGHTS_SHOWN]:
            items = (f"- **{plain(insight['title'])}** · {plain(insight['text'])}" for insight in insights)
            blocks += [f"### {kind.heading}", "\n".join(items)]
    return "\n\n".join(blocks)
