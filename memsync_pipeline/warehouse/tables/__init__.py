"""How a part of the store describes what it publishes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from memsync_pipeline.model.schemas.columns import Schema
from memsync_pipeline.store import Db

KEY = "_key"
PUBLISH = "_publish"

Table: TypeAlias = Sequence[Mapping[str, Any]] | Mapping[str, Sequence[Any]]
"""Rows, or for a long table columns: `KEY` and those of its schema. Times and dates are ISO 8601 text."""
Rows: TypeAlias = Mapping[str, Table]


@dataclass(frozen=True)
class TableSource:
    """Stored tables whose rows are replaced together, for each key that the outbox lists under `kind`.

    A key for which `read` gives no rows is deleted.
    """

    kind: str
    tables: Mapping[str, Schema]
    read: Callable[[Db, list[int]], Rows]
    all_keys: str
    """A query for every key, to publish everything again."""
    keys_per_file: int


@dataclass(frozen=True)
class View:
    """`query` names the current rows of a stored table as `{table}`. The schema's docstring is the view's comment."""

    name: str
    schema: Schema
    query: str
