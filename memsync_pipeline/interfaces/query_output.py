"""A query's result as JSON, CSV, Parquet or a table."""

import csv
import json
import math
from datetime import date, datetime
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import duckdb
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from memsync_pipeline.interfaces.cli.shared import printable
from memsync_pipeline.model import times

TABLE_ROWS = 200
_FORMULA_STARTS = ("=", "+", "-", "@")


def plain(value: Any) -> Any:
    """The value as JSON would hold it."""
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else None
        case Decimal():
            return float(value)
        case datetime() if value.tzinfo:
            return times.to_json(value)
        case date():
            return value.isoformat()
        case list() | tuple():
            return [plain(item) for item in value]
        case dict():
            return {str(key): plain(item) for key, item in value.items()}
    return str(value)


def _cell(value: Any) -> str:
    value = plain(value)
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def spreadsheet_cell(value: Any) -> str:
    """A spreadsheet would run text that starts like a formula; a leading apostrophe keeps it text."""
    risky = isinstance(value, str) and (value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r")))
    return "'" + value if risky else _cell(value)


def json_rows(result: duckdb.DuckDBPyRelation) -> list[dict[str, Any]]:
    names: list[str] = []
    for name in result.columns:
        # A join may repeat a name, and an object would keep only the last value.
        names.append(name if name not in names else f"{name}_{len(names)}")
    return [dict(zip(names, map(plain, row), strict=True)) for row in result.iter_rows()]


def write_csv(result: duckdb.DuckDBPyRelation, file: TextIO) -> None:
    writer = csv.writer(file)
    writer.writerow(map(spreadsheet_cell, result.columns))
    shown = printable if file.isatty() else str
    writer.writerows([shown(spreadsheet_cell(value)) for value in row] for row in result.iter_rows())


def write_file(result: duckdb.DuckDBPyRelation, path: Path) -> None:
    """The file appears whole or not at all."""
    draft = path.with_name(f".{path.name}.partial")
    try:
        if path.suffix.lower() == ".parquet":
            result.write_parquet(str(draft.absolute()))
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                write_csv(result, file)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def print_table(result: duckdb.DuckDBPyRelation) -> bool:
    """Returns whether every row was shown."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in result.columns:
        table.add_column(Text(printable(name)), overflow="fold")
    rows = list(islice(result.iter_rows(), TABLE_ROWS + 1))
    for row in rows[:TABLE_ROWS]:
        table.add_row(*(Text(printable(_cell(value))) for value in row))
    console = Console()
    (console if console.is_terminal else Console(width=10_000)).print(table)
    return len(rows) <= TABLE_ROWS
