"""The labelled sets: a folder for each, with `memories.jsonl` and its `gold_*.jsonl` answers."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memsync_pipeline.errors import InvalidInput

Row = dict[str, Any]


@dataclass(frozen=True)
class DataFolder:
    path: Path

    def memories(self, data_set: str) -> list[Row]:
        return self._read(self.path / data_set / "memories.jsonl")

    def gold(self, data_set: str, name: str) -> list[Row]:
        return self._read(self.path / data_set / f"gold_{name}.jsonl")

    def intents(self) -> dict[str, str]:
        """The intent of each `clinc150` row, by id."""
        return {row["id"]: row["intent"] for row in self.gold("clinc150", "topics")}

    @staticmethod
    def _read(file: Path) -> list[Row]:
        try:
            with file.open(encoding="utf-8-sig") as lines:
                return [json.loads(line) for line in lines if line.strip()]
        except (OSError, ValueError) as error:
            raise InvalidInput(f"Cannot read {file}: {error}. docs/quality.md describes the data folder.") from None


def grouped(rows: Iterable[Row], field: str) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[field]].append(row)
    return dict(groups)


def scopes_of(rows: Iterable[Row]) -> list[tuple[str, str | None]]:
    """Every user, then every tenant."""
    users = sorted({(row["tenant_id"], row["user_id"]) for row in rows})
    return [*users, *((tenant, None) for tenant in sorted({tenant for tenant, _ in users}))]
