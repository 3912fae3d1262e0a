"""A snapshot as plain text, for a terminal."""

import textwrap
from collections.abc import Iterator

from memsync_pipeline.model.snapshot import INSIGHT_KINDS, INSIGHT_LISTS, Insight, Snapshot

_CITATIONS_SHOWN = 4


def snapshot_text(snapshot: Snapshot, width: int = 110, *, per_kind: int | None = None) -> str:
    """`per_kind` shows only the strongest few insights of each kind."""
    return "\n".join(_lines(snapshot, max(width, 40), per_kind))


def _lines(snapshot: Snapshot, width: int, per_kind: int | None) -> Iterator[str]:
    def wrapped(text: str, indent: int) -> str:
        margin = " " * indent
        return textwrap.fill(text, width, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False)

    user = snapshot["user_id"]
    facts = [
        f"{snapshot['tenant_id']} / {user}" if user else f"{snapshot['tenant_id']} (tenant)",
        _count(snapshot["memory_count"], "memory", "memories"),
        *([] if user else [_count(snapshot["user_count"], "user", "users")]),
        *([f"as of {snapshot['as_of'][:10]}"] if snapshot["as_of"] else []),
        f"version {snapshot['version']}",
        f"confidence {snapshot['confidence']:.2f}" + " (low)" * snapshot["low_confidence"],
    ]
    yield wrapped(" · ".join(facts), 0)
    yield ""
    yield wrapped(snapshot["summary"], 0)
    sources = {memory["memory_id"]: memory["source_id"] for memory in snapshot["memories"]}
    for kind, name in INSIGHT_LISTS.items():
        insights = snapshot[name]
        if kind == "tracker" and not insights:
            continue
        yield ""
        shown, count = len(insights[:per_kind]), snapshot["open_risk_count"] if kind == "risk" else 0
        yield INSIGHT_KINDS[kind].heading.upper() + f" ({shown} of {count:,})" * (count > shown)
        if reason := snapshot["not_assessed"].get(name):
            yield wrapped(reason if "not assessed" in reason.lower() else f"Not assessed. {reason}", 2)
        elif not insights:
            yield "  None."
        for insight in insights[:per_kind]:
            yield wrapped(insight["title"], 2)
            yield wrapped(f"{insight['text']} {_citations(insight, sources)}", 4)
        if per_kind is not None and len(insights) > per_kind and not count:
            yield f"  and {len(insights) - per_kind} more"
    for content_type, result in snapshot["profiles"].items():
        if result["low_confidence"]:
            yield ""
            yield wrapped(
                f"Low confidence for {content_type}: found {result['risks']} of {result['min_risks']} expected risks "
                f"and {result['skepticism_points']} of {result['min_skepticism_points']} expected skepticism points.",
                0,
            )


def _count(n: int, one: str, many: str) -> str:
    return f"{n:,} {one if n == 1 else many}"


def _citations(insight: Insight, sources: dict[int, str]) -> str:
    # A generated id is long and tells the reader nothing, so the memory's number stands in for it.
    names = [sources[n] if len(sources[n]) < 32 else f"#{n}" for n in insight["memory_ids"]]
    more = [f"+{len(names) - _CITATIONS_SHOWN}"] if len(names) > _CITATIONS_SHOWN else []
    return f"[{', '.join(names[:_CITATIONS_SHOWN] + more)}]" if names else ""
