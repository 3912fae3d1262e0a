"""Settings of the live sources and the inbox."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, SecretStr

_Id = Annotated[str, Field(min_length=1, max_length=200)]


class LoadSettings(BaseModel):
    """How to read rows. Each key is the `memsync ingest` flag of the same name."""

    model_config = ConfigDict(extra="forbid")

    kind: Literal["memories", "events", "recalls"] | None = Field(None, description="What the rows are.")
    tenant: _Id | None = Field(None, description="The tenant of rows that name none.")
    user: _Id | None = Field(None, description="The user of rows that name none.")
    map: dict[str, str] = Field({}, description="The column, or dotted path, that holds a field.")
    format: str | None = Field(None, description="The importer that reads the rows, or `rows` for none.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(None, description="How to read 03/04/26.")
    timezone: str = Field("UTC", description="The zone of times that have none.")
    importance_scale: float = Field(1, ge=1, description="The top of the importance scale.")
    user_segment: int | None = Field(None, ge=0, description="Which part of a LangGraph namespace is the user.")


class SqlSource(LoadSettings):
    """A query on another SQLite or PostgreSQL database, which is only ever read."""

    url: SecretStr = Field(
        description="`postgresql://...`, or `sqlite:///PATH`, absolute or relative to the home folder."
    )
    query: str = Field(min_length=1, description="One SELECT of all live rows. Its columns are read like a file's.")
    cursor: str = Field(min_length=1, description="The column that rises when a row is added or changed.")
    lookback_seconds: float = Field(3600, ge=0, le=1e9, description="How far behind a time cursor each pull starts.")
    lookback_ids: int = Field(1000, ge=0, description="How far behind a counting cursor each pull starts.")
    reconcile_hours: float = Field(24, ge=0, description="How often a pull reads everything and applies deletes.")
    quiet_hours: float = Field(
        48, gt=0, description="How long the source may deliver nothing before it counts as quiet."
    )


class InboxRule(LoadSettings):
    """How to read some of the inbox's files."""

    pattern: str = Field("*", description="A glob over the path within the inbox, such as `acme/*.csv`.")
    encoding: str | None = Field(None, description="The text encoding, if not Unicode or Windows-1252.")
    sheet: str | None = Field(None, description="The workbook's sheet to read.")
    complete: bool = Field(False, description="Each file holds all memories of its users: delete those it lacks.")


class SourceSettings(BaseModel):
    """Sources"""

    sources: dict[str, SqlSource] = Field({}, description="Live SQL sources, each a `[sources.NAME]` table.")
    pull_cron: str = Field("*/15 * * * *", description="When Dagster pulls the sources.")
    inbox: Path | None = Field(
        None, description="The folder whose files are loaded as they arrive. By default `inbox` in the home folder."
    )
    inbox_settle_seconds: float = Field(
        30, ge=0, description="How long a file in the inbox must stay unchanged before it is loaded."
    )
    inbox_rules: list[InboxRule] = Field(
        [], description="Options for the inbox's files, each an `[[inbox_rules]]` table. The first match applies."
    )

    if TYPE_CHECKING:
        home: Path  # a field of the whole `Settings`

    @property
    def inbox_folder(self) -> Path:
        return self.home / (self.inbox or Path("inbox")).expanduser()
