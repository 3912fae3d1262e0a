"""What a load says about how it read its input, wherever another reading was possible."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from memsync_pipeline.ingest.normalize.validation import ValidatedRows
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import counted
from memsync_pipeline.model.scope import DEFAULT_ID, Scope
from memsync_pipeline.model.times import now, to_stored

SKIPPED = {
    "repeated": "whose id, or without one whose whole content, comes again further down. The last row of each counts.",
    "deleted_earlier": "that a `deleted` event loaded earlier had already deleted.",
    "erased": "of erased tenants, users or memories. --restore-erased loads them again.",
}
_FIRST = {"dmy": "day", "mdy": "month", "ymd": "year"}


def notes_on(rows: ValidatedRows, options: IngestOptions, counts: Counter[str], scopes: set[Scope]) -> Iterator[str]:
    yield from rows.source.table.notes
    for position, (owner, given) in enumerate((("tenant", options.tenant), ("user", options.user))):
        if given is None and (unnamed := rows.parser.unnamed[f"{owner}_id"]):
            yield f"{counted(unnamed)} named no {owner} and went to {owner} {DEFAULT_ID!r}. --{owner} names another."
        elif given is not None and any(scope[position] != given for scope in scopes):
            yield f"Rows that name their own {owner} kept it: --{owner} is for rows that name none."
    yield from (f"Skipped {counted(counts[cause])} {why}" for cause, why in SKIPPED.items() if counts[cause])
    if counts["journaled"]:
        yield f"{counted(counts['journaled'])} went to the journal, as context: `memsync recall-raw` searches it."
    yield from _on_dates(rows, options)
    if not rows.counts["rows"] and not rows.source.skipped and rows.source.origin == "rows":
        yield "There were no rows."


def _on_dates(rows: ValidatedRows, options: IngestOptions) -> Iterator[str]:
    dates, field = rows.parser.dates, rows.parser.time_field
    if column := rows.parser.time_column:
        yield f"Times were taken from the column {column!r}. --map {field}= leaves the rows undated."
    elif rows.time_columns:
        columns = ", ".join(map(repr, rows.time_columns))
        yield f"The rows are undated, though {columns} may hold times. Name one with --map {field}=COLUMN."
    elif rows.kind == "memories" and len(rows.keys) and not dates.latest and not rows.source.amends:
        yield "No times were found, so these memories are undated and count toward no trend."
    if len(dates.orders) == 1 and not options.date_order:
        yield f"Dates were read with the {_FIRST[dates.orders[0]]} first, as one of them shows."
    if dates.zoneless and options.timezone == "UTC":
        yield f"Read {counted(dates.zoneless, 'time')} without a zone as UTC. --timezone names another."
    if dates.placeholders:
        yield f"Read {counted(dates.placeholders, 'placeholder')} such as 0001-01-01 or 9999-12-31 as no date."
    if dates.latest > to_stored(now() + timedelta(days=2)):
        yield f"The latest date, {dates.latest[:10]}, is in the future. Check it."
