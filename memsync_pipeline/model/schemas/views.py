"""The warehouse's views of snapshots and memories: one schema each, for validation, comments and the docs."""

import pandera.polars as pa
import polars as pl

from memsync_pipeline.model.evidence import RISK_STATES, SIGNALS, STRATEGIES
from memsync_pipeline.model.schemas.columns import IdList, TextList, Timestamp, column, optional
from memsync_pipeline.model.snapshot import INSIGHT_LISTS


class ScopeColumns(pa.DataFrameModel):
    scope: str = column("`user` or `tenant`. Filter on it before you add rows up.", isin=["user", "tenant"])
    tenant_id: str = column("The tenant.")
    user_id: str = optional("The user; null in a tenant's row.")


class SnapshotsSchema(ScopeColumns):
    version: int = column("Rises when the content is rewritten.", ge=1)
    watermark: int = column("The highest memory_id that the snapshot has processed.", ge=0)
    as_of: Timestamp = optional("The scope's newest dated activity.")
    computed_at: Timestamp = column("When the content was last synthesised.")
    synthesiser: str = column("`builtin`, or the model that wrote it.")
    summary: str = column("The executive summary.")
    confidence: float = column("0 to 1.", ge=0, le=1)
    low_confidence: bool = column("Confidence is low, or a profile missed its minimums.")
    memory_count: int = column("Live memories; a user's equal texts count once.", ge=0)
    user_count: int = column("Users with a live memory.", ge=0)
    theme_count: int = column("Themes in the snapshot.", ge=0)
    trend_count: int = column("Trends in the snapshot.", ge=0)
    risk_count: int = column("Risks in the snapshot.", ge=0)
    skepticism_count: int = column("Skepticism points in the snapshot.", ge=0)
    memory_ids: IdList = column("The sample and every cited memory.")


class UserSnapshotsSchema(SnapshotsSchema):
    """One row per user: the current snapshot."""


class TenantSnapshotsSchema(SnapshotsSchema):
    """One row per tenant: the current snapshot."""


class SnapshotHistorySchema(SnapshotsSchema):
    """One row per kept version of a snapshot, as it was when written."""

    snapshot: str = column("The whole snapshot, as JSON text.")


class InsightColumns(ScopeColumns):
    version: int = column("The snapshot's version.", ge=1)
    insight_id: str = column("Opaque; stays the same when the insight is reworded.")
    kind: str = column(f"One of {', '.join(f'`{kind}`' for kind in INSIGHT_LISTS)}.", isin=list(INSIGHT_LISTS))


class InsightsSchema(InsightColumns):
    """One row per insight of a current snapshot."""

    rank: int = column("1 is the strongest of its kind in the snapshot.", ge=1)
    title: str = column("A few words.")
    text: str = column("The insight, in sentences.")
    category: str = optional("A risk's kind, or why a claim is doubtful.")
    risk_id: int = optional("Risks: joins to `memories`, with `tenant_id`.")
    severity: float = optional("Risks: that of the gravest open memory.", ge=0, le=1)
    content_type: str = optional("The content type of its leading memory.")
    confidence: float = column("0 to 1.", ge=0, le=1)
    topic_id: int = optional("Its topic, shared across the tenant; of a theme, its largest.")
    theme_id: int = optional("Of a theme or trend: its theme. A user's one-level snapshot has a topic's id here.")
    memory_count: int = column("Memories behind it, cited or not.", ge=0)
    user_count: int = column("Users behind it.", ge=0)
    first_seen: pl.Date = optional("The day of the first memory behind it.")
    last_seen: pl.Date = optional("The day of the last memory behind it.")
    memory_ids: IdList = column("The cited memories; empty where `min_users` withholds them.")
    direction: str = optional("Trends: `rising`, `falling` or `new`.", isin=["rising", "falling", "new"])
    stream: str = optional("Trends: `memories` or `recalls`.", isin=["memories", "recalls"])
    previous_start: pl.Date = optional("Trends: the earlier window's first day.")
    previous_end: pl.Date = optional("Trends: the earlier window's last day.")
    previous_share: float = optional("Trends: the topic's share of the earlier window.", ge=0, le=1)
    current_start: pl.Date = optional("Trends: the later window's first day.")
    current_end: pl.Date = optional("Trends: the later window's last day.")
    current_share: float = optional("Trends: the topic's share of the later window.", ge=0, le=1)


class CitationsSchema(InsightColumns):
    """One row per current insight and memory that it cites."""

    memory_id: int = column("The cited memory.", ge=1)
    source_id: str = column("The writer's id for it.")
    excerpt: str = column("The part of its text that is cited.")
    created_at: Timestamp = optional("When the memory was made.")


class InsightChangesSchema(InsightColumns):
    """One row per insight that appeared, changed or ended."""

    cursor: int = column("Rises with each change; the cursor of `memsync changes`.", ge=1, unique=True)
    changed_at: Timestamp = column("When the snapshot was written.")
    change: str = column("`appeared`, `changed` or `ended`.", isin=["appeared", "changed", "ended"])
    first_load: bool = column("It is backfill, not news: it came with a first load, or rests on older dates.")
    title: str = column("The insight's title; empty once a memory that it cited is deleted.")
    text: str = column("The insight's text, or why it ended.")
    memory_count: int = column("Memories behind it.", ge=0)
    user_count: int = column("Users behind it.", ge=0)
    memory_ids: IdList = column("The cited memories.")


class SamplesSchema(ScopeColumns):
    """One row per scope, strategy and sampled memory."""

    # pandera's models have a method named `strategy`.
    strategy_: str = column("`importance`, `topic` or `recency`.", isin=list(STRATEGIES), alias="strategy")
    rank: int = column("The order in which the strategy chose it, from 1.", ge=1)
    memory_id: int = column("The sampled memory.", ge=1)
    importance: float = column("0 is trivia, 1 is vital.", ge=0, le=1)
    topic_id: int = column("Its topic.")
    change_cursor: int = column("How many of the scope's changes the sample has seen.", ge=0)


class SynthesesSchema(ScopeColumns):
    """One row per scope and content type in its sample: the routed result, before the merge."""

    content_type: str = column("The memories' content type.")
    profile: str = column("The profile that the router chose.")
    synthesiser: str = column("`builtin`, or the model that wrote it.")
    summary: str = column("What this part of the sample says.")
    memory_count: int = column("Sampled memories of this type.", ge=0)
    risks: int = column("Risks found.", ge=0)
    min_risks: int = column("Risks that the profile expects.", ge=0)
    skepticism_points: int = column("Skepticism points found.", ge=0)
    min_skepticism_points: int = column("Skepticism points that the profile expects.", ge=0)
    low_confidence: bool = column("A minimum was missed.")
    memory_ids: IdList = column("The sampled memories of this type.")
    change_cursor: int = column("How many of the scope's changes the synthesis has seen.", ge=0)


class ModelUsageSchema(ScopeColumns):
    """One row per synthesis by a language model."""

    version: int = column("The snapshot version that it produced or confirmed.", ge=1)
    computed_at: Timestamp = column("When.")
    calls: int = column("Requests to the model, retries included.", ge=0)
    cached_groups: int = column("Content types answered from the cache.", ge=0)
    prompt_tokens: int = column("Tokens sent.", ge=0)
    completion_tokens: int = column("Tokens received.", ge=0)
    dropped_insights: int = column("Insights dropped because their sources did not bear them out.", ge=0)


class MemoryColumns(pa.DataFrameModel):
    tenant_id: str = column("The tenant.")
    user_id: str = column("The user.")
    memory_id: int = column("Rises with each new memory and is never reused.", ge=1, unique=True)
    source_id: str = column("The writer's id, unique per tenant and user.")
    uuid: str = column("The id that the why plane uses.")
    topic_id: int = column("Its topic, shared across the tenant.")
    topic: str = optional("The topic that the writer gave.")
    content_type: str = column("Given, or else inferred.")
    importance: float = column("0 is trivia, 1 is vital. Given, or else inferred.", ge=0, le=1)
    signals: TextList = column(f"Any of {', '.join(f'`{signal}`' for signal in SIGNALS)}.")
    risk_kind: str = optional("The kind of its risk, such as `money` or `deadline`.")
    severity: float = column("How grave its risk is: 0.1 is a niggle, 0.9 grave. 0 without one.", ge=0, le=1)
    risk_id: int = optional("The problem that it raises. Stable, and shared by the tenant's users.")
    risk_state: str = optional("`open`, `resolved`, `dismissed`, or `expired` if it passed.", isin=list(RISK_STATES))
    resolved_by: int = optional("The memory_id of the user's later memory that resolves its risk.")
    replaced_by: int = optional("The memory_id of the user's later memory that makes it no longer true. Inferred.")
    assessed: bool = column("False if it is not in English, and so has no signals.")
    copies: int = column("The user's live memories with this text. One of them counts; the others hold 0.", ge=0)
    tags: TextList = column("The writer's tags.")
    metadata: str = optional("The writer's metadata, as JSON text: `metadata ->> 'segment'`.")
    created_at: Timestamp = optional("The source's time, not the time of loading.")


class StoredMemoriesSchema(MemoryColumns):
    passing: bool = column("Its risk ends by itself.")
    first_pass: bool = column("Only the first pass has read it.")
    repeat_key: int = optional("Equal for a user's equal texts, so that a slice can count them once; else null.")


class MemoriesSchema(MemoryColumns):
    """One row per live memory, without its text."""

    theme_id: int = optional("Its theme in `themes`. Null for a new topic, until its tenant is refreshed.")


class UserHealthSchema(pa.DataFrameModel):
    """One row per user with a live memory. Private memories count toward no risk here."""

    tenant_id: str = column("The tenant.")
    user_id: str = column("The user.")
    severity: float = column("0 to 1: the open risks' severity, recency, repetition and `leaving`.", ge=0, le=1)
    open_risks: int = column("Distinct open problems.", ge=0)
    leaving: bool = column("One of them speaks of cancelling, switching or quitting.")
    last_seen: Timestamp = optional("The user's newest dated memory.")
    memory_count: int = column("Live memories; equal texts count once.", ge=0)
    unassessed_count: int = column("Those that are not in English, and so were not read for risks.", ge=0)
    risk_ids: IdList = column("Three open risks: those with talk of leaving, then the weightiest.")
    memory_ids: IdList = column("The most telling memory of each of those.")


class ThemeTopicsSchema(ScopeColumns):
    topic_id: int = column("The topic.")
    theme_id: int = column("Its theme.")
    title: str = column("The theme's title.")
    is_child: bool = column("The topic is listed under the theme.")


class ThemesSchema(pa.DataFrameModel):
    """One row per theme of a tenant, and one titled "Other" for the memories that are in none."""

    tenant_id: str = column("The tenant.")
    theme_id: int = column("Stable. In a small tenant, and for a given topic, it is the topic's id.")
    id: int = column("The same, as `memsync themes list` calls it.")
    title: str = column("Its title in the tenant's snapshot.")
    memory_count: int = column("Live memories; a user's equal texts count once.", ge=0)
    user_count: int = column("Users with a live memory in it.", ge=1)
    children: IdList = column("Its topics that have a title of their own.")
    first_seen: pl.Date = optional("The day of its first memory.")
    last_seen: pl.Date = optional("The day of its last memory.")


class TopicTitlesSchema(ScopeColumns):
    topic_id: int = column("The topic.")
    title: str = column("Its title in this scope.")


class TopicsSchema(pa.DataFrameModel):
    """One row per topic with a live memory."""

    tenant_id: str = column("The tenant.")
    topic_id: int = column("Stable, and shared by the tenant's users.", unique=True)
    title: str = optional("Its title in a snapshot, unless that may be private, or else the given topic.")
    theme_id: int = optional("Its theme in `themes`.")
    memory_count: int = column("Live memories; a user's equal texts count once.", ge=0)
    user_count: int = column("Users with a live memory in it.", ge=1)
    first_seen: pl.Date = optional("The day of its first memory.")
    last_seen: pl.Date = optional("The day of its last memory.")


class TopicActivitySchema(ScopeColumns):
    """One row per scope, topic and week with a dated memory."""

    topic_id: int = column("The topic.")
    week: pl.Date = column("The Monday of the week, in UTC.")
    memory_count: int = column("Memories made that week; a user's equal texts count once.", ge=1)
    risk_count: int = column("Those with the `risk` signal.", ge=0)
    user_count: int = column("Users who wrote them.", ge=1)
