"""Commands that bring rows in: `ingest`, `pull` and `rejected`."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.interfaces.cli.shared import (
    EXIT_FAILED,
    EXIT_REJECTED,
    AsJson,
    OptionalTenant,
    OptionalUser,
    note,
    open_home,
    progress_bars,
    say,
    say_json,
)

if TYPE_CHECKING:
    from memsync_pipeline.ingest.options import Batch, IngestOptions, IngestResult
    from memsync_pipeline.store import Store

app = typer.Typer()

_REJECTIONS_SHOWN = 5


def _reading(flag: str, description: str, **more: Any) -> Any:
    return typer.Option(flag, help=description, rich_help_panel="Reading the file", **more)


def _known_format(name: str | None) -> str | None:
    if name is not None:
        from memsync_pipeline.ingest.importers import FORMATS

        if name not in FORMATS:
            raise typer.BadParameter(f"Use one of: {', '.join(FORMATS)}.")
    return name


Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...", help="JSON Lines, JSON, CSV, xlsx, Parquet, a dump, chats, Markdown or a folder."
    ),
]
KindOption = Annotated[
    Literal["memories", "events", "recalls"] | None,
    typer.Option("--kind", help="What the rows are. By default the columns tell."),
]
MapOption = Annotated[
    list[str] | None,
    _reading("--map", "The column, dotted path or `a+b` that holds a field. Repeatable.", metavar="FIELD=COLUMN"),
]
FormatOption = Annotated[
    str | None,
    _reading("--format", "The importer, or `rows` for none. By default the content tells.", callback=_known_format),
]
DateOrderOption = Annotated[Literal["dmy", "mdy", "ymd"] | None, _reading("--date-order", "How to read 03/04/26.")]
TimezoneOption = Annotated[str, _reading("--timezone", "The zone of times that have none, such as Europe/Berlin.")]
ImportanceScaleOption = Annotated[float, _reading("--importance-scale", "The top of the importance scale.", min=1)]
EncodingOption = Annotated[str | None, _reading("--encoding", "The text encoding, if not Unicode or Windows-1252.")]
SheetOption = Annotated[str | None, _reading("--sheet", "The workbook's sheet to read.")]
UserSegmentOption = Annotated[
    int | None,
    _reading("--user-segment", "Which part of a LangGraph namespace is the user, from 1; 0 for none.", min=0),
]
CompleteOption = Annotated[
    bool, typer.Option("--complete", help="The file holds all memories of its users: delete those that it lacks.")
]
ConfirmDeletesOption = Annotated[
    bool, typer.Option("--confirm-deletes", help="Delete what is missing, though the listing looks cut short.")
]
RestoreErasedOption = Annotated[
    bool,
    typer.Option("--restore-erased", help="Load rows of erased tenants, users and memories, and lift the erasure."),
]


def ingest_options(map: list[str] | None = None, **flags: Any) -> "IngestOptions":
    """The options that a command's flags give. Each has the name of its field; other flags are passed over."""
    from memsync_pipeline.ingest.options import IngestOptions

    pairs = [pair.partition("=") for pair in map or ()]
    if not all(field and equals for field, equals, _ in pairs):
        raise typer.BadParameter("Write FIELD=COLUMN, such as text=note.", param_hint="--map")
    given = {option.name: flags[option.name] for option in fields(IngestOptions) if option.name in flags}
    return IngestOptions(map={field: column for field, _, column in pairs}, **given)


def load_file(store: "Store", path: Path, options: "IngestOptions") -> "IngestResult":
    """Load with a progress bar, and tell on stderr how the file was read and what was rejected."""
    from memsync_pipeline.ingest.loading import ingest_file

    try:
        with progress_bars(reading=f"Reading {path.name}", loading="Loading") as bar:
            result = ingest_file(store, path, options, lambda stage, n, total: bar(stage, completed=n, total=total))
    except InvalidInput as error:
        raise InvalidInput(" ".join([str(error), *getattr(error, "__notes__", ())])) from None
    note(f"Read {path} as {result.kind} ({result.format}).")
    if result.columns:
        readings = (column if column == field else f"{column} -> {field}" for column, field in result.columns.items())
        note(f"  Columns: {' '.join(', '.join(readings).split())}")
    _tell_notes(store, result)
    return result


def _tell_notes(store: "Store", result: "IngestResult") -> None:
    from memsync_pipeline.ingest.rejected import list_rejected

    for remark in result.notes:
        note(f"  {remark}")
    if result.rejected:
        with store.read() as db:
            for row in list_rejected(db, result.file, _REJECTIONS_SHOWN):
                note(f"  Rejected {_rejection(row)}")
        note("  `memsync rejected` lists the rejected rows. Correct them and load again.")


def _rejection(row: dict[str, Any]) -> str:
    return f"{row['unit']} {row['line']}: {row['reason']}" + (f" (id {row['source_id']!r})" if row["source_id"] else "")


def summary_line(result: "IngestResult") -> str:
    """Such as "12 added, 1 rejected"."""
    counts = [f"{n:,} {name}" for name, n in result.counts.items() if n or name == "added"]
    return ", ".join(counts)


def _finish(batch: "Batch", as_json: bool) -> None:
    if as_json:
        say_json({**batch.counts, "files": [result.to_json() for result in batch.results], "errors": batch.errors})
    elif any(result.changed and result.kind != "recalls" for result in batch.results):
        note("Next: `memsync refresh` writes the snapshots.")
    if not as_json and any(result.changed and result.kind == "recalls" for result in batch.results):
        note("Recalls mark no snapshot dirty. Run `memsync refresh --force` to see them now.")
    if batch.errors or batch.counts["rejected"]:
        raise typer.Exit(EXIT_FAILED if batch.errors else EXIT_REJECTED)


@app.command()
def ingest(
    context: typer.Context,
    files: Files,
    kind: KindOption = None,
    tenant: OptionalTenant = None,
    user: OptionalUser = None,
    map: MapOption = None,
    format: FormatOption = None,
    date_order: DateOrderOption = None,
    timezone: TimezoneOption = "UTC",
    importance_scale: ImportanceScaleOption = 1,
    encoding: EncodingOption = None,
    sheet: SheetOption = None,
    user_segment: UserSegmentOption = None,
    complete: CompleteOption = False,
    confirm_deletes: ConfirmDeletesOption = False,
    restore_erased: RestoreErasedOption = False,
    as_json: AsJson = False,
) -> None:
    """Load memories, events or recalls from files. Safe to repeat; exits with 3 if rows were rejected.

    --tenant and --user are for rows that name none.

    Example: memsync ingest export.csv --tenant acme --map text=note
    """
    from memsync_pipeline.ingest.options import Batch

    options = ingest_options(**context.params)
    if complete and len(files) > 1:
        raise typer.BadParameter("Give one file: each would delete the others' rows.", param_hint="--complete")
    batch = Batch()
    with open_home() as store:
        for path in files:
            try:
                batch.results.append(load_file(store, path, options))
            except InvalidInput as error:
                batch.errors.append(str(error))
                note(f"Error: {error}")
                continue
            if not as_json:
                say(f"{path}: {summary_line(batch.results[-1])}")
    _finish(batch, as_json)


@app.command()
def pull(
    name: Annotated[str | None, typer.Argument(help="Only this source, and not the inbox.")] = None,
    reconcile: Annotated[bool, typer.Option("--reconcile", help="Read everything now, and apply deletes.")] = False,
    confirm_deletes: ConfirmDeletesOption = False,
    as_json: AsJson = False,
) -> None:
    """Load what is new in the live SQL sources and in the inbox folder.

    Example: memsync pull langgraph --reconcile
    """
    from memsync_pipeline.ingest.inbox import load_inbox
    from memsync_pipeline.ingest.sql.pull import pull

    with open_home() as store:
        batch = pull(store, name, reconcile=reconcile, confirm_deletes=confirm_deletes)
        if name is None:
            files = load_inbox(store)
            batch.results += files.results
            batch.errors += files.errors
        for result in batch.results:
            if not as_json:
                say(f"{result.file}: {summary_line(result)}")
            _tell_notes(store, result)
        for error in batch.errors:
            note(f"Error: {error}")
        if not batch.results and not batch.errors:
            note(f"Nothing to pull: memsync.toml names no source, and {store.settings.inbox_folder} has no new file.")
    _finish(batch, as_json)


@app.command()
def rejected(
    file: Annotated[Path | None, typer.Argument(help="Only this file's rows.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most rows to list.")] = 100,
    clear: Annotated[bool, typer.Option("--clear", help="Discard the rows instead of listing them.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the rows that could not be loaded, with file, line and reason. --json adds each row as it was read.

    Example: memsync rejected export.csv --json
    """
    from memsync_pipeline.ingest.rejected import clear_rejected, count_rejected, file_key, list_rejected
    from memsync_pipeline.ingest.source import counted

    key = None if file is None else file_key(file)
    with open_home() as store, store.write() if clear else store.read() as db:
        total = clear_rejected(db, key) if clear else count_rejected(db, key)
        rows = list_rejected(db, key, limit)
    if as_json:
        say_json({"discarded": total} if clear else rows)
    elif clear or not total:
        say(f"Discarded {counted(total, 'rejected row')}." if clear else "No rejected rows.")
    else:
        for row in rows:
            say(f"{row['file']}, {_rejection(row)}" if row["line"] else row["reason"])
    if not clear and total > len(rows):
        note(f"Listed {len(rows):,} of {total:,}. --limit shows more.")
