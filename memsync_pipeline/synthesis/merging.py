"""Turns the points of all drafts into the ranked, grounded lists that a snapshot shows."""

from dataclasses import replace
from datetime import date

from memsync_pipeline.model.evidence import GRAVE, MEMORIES, Total
from memsync_pipeline.model.snapshot import INSIGHT_KINDS, Insight, InsightKind, insight_id
from memsync_pipeline.model.times import from_stored
from memsync_pipeline.synthesis.drafts import Point
from memsync_pipeline.synthesis.routing import Group
from memsync_pipeline.synthesis.sample import Sample, count_of

PLACES_FOR_GRAVE_RISKS = 2


def merge(sample: Sample, points: list[Point]) -> list[Point]:
    """Each grounded point once, with its id and counts, and only as far as `min_users` lets it be shown."""
    merged: dict[str, Point] = {}
    for point in points:
        cited = _grounded(sample, point)
        if not cited:
            continue
        key = point.details.get("id") or insight_id(sample.evidence.scope, point.kind, *point.subject)
        if known := merged.get(key):
            known.memory_ids = list(dict.fromkeys(known.memory_ids + cited))
            known.quotes = point.quotes | known.quotes
        else:
            merged[key] = replace(point, memory_ids=cited, details=point.details | {"id": key})
    for point in merged.values():
        if point.total is None:
            topic_total = sample.total(MEMORIES, point.topic_id)
            counted = count_of(sample.by_id[key] for key in point.memory_ids)
            point.total = topic_total if point.kind == "theme" and topic_total.n else counted
    if sample.min_users == 1:
        return list(merged.values())
    return [
        replace(point, title=point.unquoted[0], text=point.unquoted[1], name=_name(point), quotes={})
        for point in merged.values()
        if point.unquoted and point.total and point.total.users >= sample.min_users
    ]


def _name(point: Point) -> str:
    title = point.unquoted[0] if point.unquoted else ""
    return point.name if point.kind in ("theme", "trend") else title.partition(": ")[2]


def _grounded(sample: Sample, point: Point) -> list[int]:
    # A finding rests on a memory's recorded reasons, which may matter whatever its text is.
    is_finding = "id" in point.details
    return [
        key
        for key in dict.fromkeys(point.memory_ids)
        if key in sample.by_id and (is_finding or "boilerplate" not in sample.by_id[key].signals)
    ]


def from_finding(kind: InsightKind, finding: Insight) -> Point:
    category = finding.get("category", "recorded_reasons")
    first, last = (_day(seen) for seen in (finding["first_seen"], finding["last_seen"]))
    return Point(
        kind,
        (),
        finding["title"],
        finding["text"],
        finding["memory_ids"],
        finding["confidence"],
        finding.get("meta", {}).get("rationale") or "Drawn from the reasons and edges recorded with the memories.",
        topic_id=finding["topic_id"],
        total=Total(finding["memory_count"], finding["user_count"], first, last),
        unquoted=(category.replace("_", " ").capitalize(), "Found in the reasons that several users recorded."),
        details={"id": finding["id"], "category": category},
    )


def _day(text: str | None) -> date | None:
    moment = from_stored(text)
    return moment.date() if moment else None


def ranked(
    sample: Sample, kind: InsightKind, points: list[Point], findings: set[str], groups: list[Group]
) -> list[Point]:
    """The points of one kind to show, strongest first."""
    own = [point for point in points if point.kind == kind]
    found = [point for point in own if point.details["id"] in findings] if findings else []
    if found:
        own = [point for point in own if point.details["id"] not in findings]
    by_users = INSIGHT_KINDS[kind].by_users
    if kind != "trend":
        own.sort(key=lambda point: (-_users(point) * by_users, -point.strength))
    if len(own) > (limit := INSIGHT_KINDS[kind].limit):
        grave = [point for point in own[limit:] if _is_grave(point)][:PLACES_FOR_GRAVE_RISKS]
        shown = {point.details["id"] for point in (*own[: limit - len(grave)], *grave)}
        for group in groups:
            # A larger group must not crowd out what a profile requires.
            shown.update(point.details["id"] for point in citing(sample, own, group)[: group.profile.minimum(kind)])
        own = [point for point in own if point.details["id"] in shown]
    # Findings lead, but one user's shaken decision is not a tenant's top risk while more users share another.
    reach = max(map(_users, found), default=0)
    ahead = max((place for place, point in enumerate(own, 1) if _users(point) > reach), default=0)
    chosen = own[:ahead] + found + own[ahead:]
    return sorted(chosen, key=lambda point: -_users(point)) if sample.is_tenant and by_users else chosen


def citing(sample: Sample, points: list[Point], group: Group) -> list[Point]:
    members = sample.ids_by_type[group.content_type]
    return [point for point in points if not members.isdisjoint(point.memory_ids)]


def _is_grave(point: Point) -> bool:
    return bool(point.details.get("severity", 0) >= GRAVE)


def _users(point: Point) -> int:
    return point.total.users if point.total else 1
