"""Slices side by side: the themes and risks whose share differs between a key's values, beyond chance."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from typing_extensions import TypedDict

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import Evidence
from memsync_pipeline.model.snapshot import CitedMemory
from memsync_pipeline.model.themes import OTHER_TITLE
from memsync_pipeline.sample.privacy import safe_evidence
from memsync_pipeline.synthesis.risks.points import risk_quote
from memsync_pipeline.synthesis.wording import capitalised, counted, on_subject, percent
from memsync_pipeline.warehouse.slices.chance import Cell, chance_of
from memsync_pipeline.warehouse.slices.evidence import typical_of
from memsync_pipeline.warehouse.slices.filters import SIGNALS, number
from memsync_pipeline.warehouse.slices.risks import named_risks, risk_totals
from memsync_pipeline.warehouse.slices.selection import SHUFFLED, SliceRows

MAX_GROUPS = 10
MAX_DIFFERENCES = 20
FALSE_ALARMS = 0.05
"""For the whole comparison."""
MIN_HITS = 4
MIN_RATIO = 1.25
"""To the share in the other groups: among a million memories, differences of no consequence are beyond chance too."""
READ = 60

Kind = Literal["theme", "risk", "signal"]


class ComparedSlice(TypedDict):
    value: str
    where: list[str]
    """The filters that give its slice."""
    memory_count: int
    user_count: int
    assessed_count: int
    risk_share: float | None
    """Of the assessed memories, those that name a risk."""


class Share(TypedDict):
    value: str
    count: int
    total: int
    share: float


class Difference(TypedDict):
    kind: Kind
    id: int | None
    title: str
    where: str
    """The filter that gives its memories."""
    text: str
    value: str
    """The group in which it stands out, whose memories it cites."""
    p_value: float
    """Multiplied by the number of tests."""
    shares: list[Share]
    memory_ids: list[int]


class Comparison(TypedDict):
    by: str
    slice: dict[str, object]
    groups: list[ComparedSlice]
    differences: list[Difference]
    difference_count: int
    """How many `differences` would hold if it were not cut."""
    memories: list[CitedMemory]
    not_compared: list[str]


class _Subject(NamedTuple):
    kind: Kind
    id: int | None
    title: str
    where: str
    condition: str
    cells: dict[str, Cell]


class _Found(NamedTuple):
    p_value: float
    subject: _Subject
    value: str


def compare_by(selection: SliceRows, key: str) -> Comparison:
    if key in ("theme", "risk", "tracker", "signal"):
        raise InvalidInput(f"A {key} is no key to compare by. Compare by a metadata key, tag or content_type.")
    selection.load(f"unnest({selection.values(key)})")
    groups, notes = _groups(selection, key)
    found = _differences(selection, [group["value"] for group in groups]) if len(groups) > 1 else []
    cited: dict[int, CitedMemory] = {}
    differences = [_described(selection, key, one, cited) for one in found[:MAX_DIFFERENCES]]
    return Comparison(
        by=key,
        slice=selection.slice.as_json(),
        groups=groups,
        differences=differences,
        difference_count=len(found),
        memories=[cited[memory_id] for memory_id in sorted(cited)],
        not_compared=notes,
    )


def _groups(selection: SliceRows, key: str) -> tuple[list[ComparedSlice], list[str]]:
    """Leaves in the table only the rows that are compared."""
    notes = []
    only_private = "SELECT value FROM slice GROUP BY value HAVING bool_and(private)"
    if selection.is_guarded and selection.all(f"{only_private} LIMIT 1"):
        selection.run(f"DELETE FROM slice WHERE value IN ({only_private})")
        notes.append("Values that only private memories have are left out.")
    [(values, is_numeric)] = selection.all(
        """SELECT count(*), bool_and(isfinite(coalesce(TRY_CAST(value AS DOUBLE), 'nan')))
           FROM (SELECT DISTINCT value FROM slice)"""
    )
    if not values:
        selection.require_key(key)
    if is_numeric and values > MAX_GROUPS + 1:  # 0 to 10 is a scale
        _into_quarters(selection)
    rows = selection.all(
        f"""SELECT value, count(*), count(DISTINCT writer) AS users, count(*) FILTER (assessed),
                   count(*) FILTER (risk {"AND NOT private" * selection.is_guarded}), count(*) OVER ()
            FROM slice WHERE counted GROUP BY value HAVING users >= {selection.min_users}
            ORDER BY 2 DESC, value LIMIT {MAX_GROUPS + bool(is_numeric)}"""
    )
    if is_numeric:
        rows.sort(key=lambda row: number(row[0].partition(" ")[0]) or 0)
    groups = [
        ComparedSlice(
            value=value,
            where=_filters(key, value, bool(is_numeric)),
            memory_count=n,
            user_count=users,
            assessed_count=read,
            risk_share=_share(risks, read),
        )
        for value, n, users, read, risks, _ in rows
    ]
    kept = selection.bind([group["value"] for group in groups])
    if len(groups) < values:
        selection.run(f"DELETE FROM slice WHERE value NOT IN (SELECT unnest({kept}::VARCHAR[]))")
    if len(groups) < 2:
        notes.append(f"{'Only one' if groups else 'No'} value of {key} can be shown here, so nothing was compared.")
    if rows and rows[0][5] > len(rows):
        notes.append(f"These are the {len(rows)} commonest of {rows[0][5]:,} values.")
    if selection.min_users > 1:
        notes.append(f"Values and differences of fewer than {selection.min_users} users are left out.")
    [(unread,)] = selection.all("SELECT count(DISTINCT memory_id) FROM slice WHERE counted AND NOT assessed")
    if unread:
        notes.append(f"Risks were not assessed in {counted(unread, 'memory')} in a language other than English.")
    return groups, notes


def _filters(key: str, value: str, is_numeric: bool) -> list[str]:
    low, is_range, high = value.partition(" to ")
    return [f"{key}>={low}", f"{key}<={high}"] if is_numeric and is_range else [f"{key}={value}"]


def _share(hits: int, size: int) -> float | None:
    return round(hits / size, 4) if size else None


def _into_quarters(selection: SliceRows) -> None:
    """Many different numbers are compared as four ranges."""
    [(cuts,)] = selection.all("SELECT quantile_disc(value::DOUBLE, [0.25, 0.5, 0.75, 1]) FROM slice")
    cases = []
    for low, high in pairwise([float("-inf"), *sorted(set(cuts))]):
        within = f"value::DOUBLE > {selection.bind(low)} AND value::DOUBLE <= {selection.bind(high)}"
        [ends] = selection.all(
            f"SELECT arg_min(value, value::DOUBLE), arg_max(value, value::DOUBLE) FROM slice WHERE {within}"
        )
        cases.append(f"WHEN {within} THEN {selection.bind(' to '.join(dict.fromkeys(ends)))}")
    selection.run(f"UPDATE slice SET value = CASE {' '.join(cases)} END")


def _differences(selection: SliceRows, values: list[str]) -> list[_Found]:
    """The surest first. A topic is told only where its theme is not, or stands out in another group."""
    subjects = [subject for subject in _subjects(selection, values) if len(subject.cells) > 1]
    tests = sum(len(subject.cells) for subject in subjects)
    found = {}
    for subject in subjects:
        cells = list(subject.cells.values())
        hits, size = sum(cell.hits for cell in cells), sum(cell.size for cell in cells)
        candidates = [
            (tests * chance_of(cells, place), -cell.hits / cell.size, value)
            for place, (value, cell) in enumerate(subject.cells.items())
            if cell.hits >= MIN_HITS and cell.hits / cell.size >= MIN_RATIO * (hits - cell.hits) / (size - cell.size)
        ]
        if candidates and (best := min(candidates))[0] <= FALSE_ALARMS:
            found[subject.kind, subject.id or subject.title] = _Found(best[0], subject, best[2])
    for theme in selection.themes:
        for child in theme.children if (parent := found.get(("theme", theme.id))) else ():
            if (own := found.get(("theme", child.id))) and parent and own.value == parent.value:
                del found["theme", child.id]
    shared = [
        one for one in found.values() if selection.min_users == 1 or _users(selection, one) >= selection.min_users
    ]
    return sorted(shared, key=lambda one: (one.p_value, -one.subject.cells[one.value].hits, one.subject.id or 0))


def _users(selection: SliceRows, found: _Found) -> int:
    return int(selection.all(f"SELECT count(DISTINCT writer) FROM slice WHERE {_members(selection, found)}")[0][0])


def _members(selection: SliceRows, found: _Found) -> str:
    return f"counted AND value = {selection.bind(found.value)} AND {found.subject.condition}"


def _subjects(selection: SliceRows, values: list[str]) -> Iterator[_Subject]:
    themes = [theme for theme in selection.themes if theme.title != OTHER_TITLE]
    for level in (themes, [child for theme in selection.themes for child in theme.children]):
        pairs = [(topic_id, theme.id) for theme in level for topic_id in theme.topic_ids]
        rows = f"""slice JOIN (SELECT unnest({selection.bind([pair[0] for pair in pairs])}::BIGINT[]) AS topic_id,
                   unnest({selection.bind([pair[1] for pair in pairs])}::BIGINT[]) AS theme_id) USING (topic_id)"""
        cells = _cells(selection, values, "theme_id", rows, "true")
        for theme in (theme for theme in level if theme.id in cells):
            condition = f"topic_id IN (SELECT unnest({selection.bind(theme.topic_ids)}))"
            yield _Subject("theme", theme.id, theme.title, f"theme={theme.id}", condition, cells[theme.id])
    public = " AND NOT private" * selection.is_guarded
    for signal, title in SIGNALS.items():
        for own in _cells(selection, values, f"if({signal}{public}, 1, NULL)", "slice", "assessed").values():
            yield _Subject("signal", None, title, f"signal={signal}", f"{signal}{public}", own)
    for risk_id, own in _cells(selection, values, f"if(true{public}, open_risk, NULL)", "slice", "assessed").items():
        yield _Subject("risk", risk_id, "", f"risk={risk_id}", f"open_risk = {risk_id}{public}", own)


def _cells(selection: SliceRows, values: list[str], subject: str, rows: str, among: str) -> dict[int, dict[str, Cell]]:
    """By subject and group. `among` says which memories could have had the subject."""
    sizes = f"sizes_{among}"
    selection.run(
        f"""CREATE TEMP TABLE IF NOT EXISTS {sizes} AS
            SELECT value, writer, count(*) AS size FROM slice WHERE counted AND {among} GROUP BY ALL"""
    )
    query = f"SELECT value, sum(size), count(*), sum(size * size) FROM {sizes} GROUP BY value"
    empty = {value: Cell(0, size, users, squares, 0) for value, size, users, squares in selection.all(query)}
    cells = defaultdict[int, dict[str, Cell]](lambda: {value: empty[value] for value in values if value in empty})
    for key, value, hits, spread in selection.all(
        f"""SELECT subject, value, sum(hits), sum(hits * hits / size) FROM (
                SELECT {subject} AS subject, value, writer, count(*) AS hits FROM {rows}
                WHERE counted AND {among} AND subject IS NOT NULL GROUP BY ALL
            ) JOIN {sizes} USING (value, writer) GROUP BY subject, value
            QUALIFY max(sum(hits)) OVER (PARTITION BY subject) >= {MIN_HITS}"""
    ):
        cells[key][value] = empty[value]._replace(hits=hits, spread=spread)
    return cells


def _described(selection: SliceRows, key: str, found: _Found, cited: dict[int, CitedMemory]) -> Difference:
    subject, members = found.subject, _members(selection, found)
    title, quotes = _title_and_quotes(selection, subject, members)
    for quote in quotes:
        cited.setdefault(quote["memory_id"], quote)
    # The group in which it is most surely rare: one of three memories proves nothing.
    rarest = min(
        (value for value in subject.cells if value != found.value),
        key=lambda value: (subject.cells[value].hits + 3) / subject.cells[value].size,
    )
    high, low = (
        f"{percent(cell.hits / cell.size)} of {key}={value} ({cell.hits:,} of {cell.size:,})"
        for value in (found.value, rarest)
        for cell in [subject.cells[value]]
    )
    return Difference(
        kind=subject.kind,
        id=subject.id,
        title=title,
        where=subject.where,
        text=f"{capitalised(high)}, against {low}.",
        value=found.value,
        p_value=float(f"{found.p_value:.2g}"),
        shares=[
            Share(value=value, count=cell.hits, total=cell.size, share=round(cell.hits / cell.size, 4))
            for value, cell in subject.cells.items()
        ],
        memory_ids=[quote["memory_id"] for quote in quotes],
    )


def _title_and_quotes(selection: SliceRows, subject: _Subject, members: str) -> tuple[str, list[CitedMemory]]:
    title = subject.title
    if subject.kind == "risk":
        risks = named_risks(selection, risk_totals(selection, members), None, members)
        phrases = (phrase for risk in risks for phrase, users in risk.phrases.items() if users >= selection.min_users)
        title = capitalised(next(phrases, f"risk {subject.id}"))
        memory_ids = [memory_id for risk in risks for memory_id in risk.memory_ids]
    else:
        order = SHUFFLED if subject.kind == "theme" else "severity DESC"
        query = f"SELECT memory_id FROM slice WHERE {members} AND NOT replaced ORDER BY {order}, memory_id LIMIT {READ}"
        memory_ids = [memory_id for (memory_id,) in selection.all(query)]
    if selection.min_users > 1:
        return title, []
    read = Evidence(selection.state.scope, None, selection.memories(set(memory_ids)), {}, {})
    read.is_guarded = selection.is_guarded
    safe = {memory.memory_id: memory for memory in safe_evidence(read, selection.settings).memories}
    if subject.kind == "theme":
        memory_ids = typical_of(list(safe.values()), title)
    return title, [
        CitedMemory(
            memory_id=memory.memory_id,
            source_id=memory.source_id,
            excerpt=risk_quote(memory)
            if subject.kind != "theme" and "risk" in memory.analysis
            else on_subject(memory.text, title),
            created_at=times.to_json(memory.created_at) if memory.created_at else None,
        )
        for memory in [safe[key] for key in memory_ids if key in safe][:3]
    ]
