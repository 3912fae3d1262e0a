"""The warehouse's views of the why plane."""

import pandera.polars as pa

from memsync_pipeline.model.schemas.columns import Timestamp, column, optional
from memsync_pipeline.model.why.meta import CAPTURE_STATUSES, RELATIONS


class Owned(pa.DataFrameModel):
    tenant_id: str = column("The tenant.")
    user_id: str = column("The user.")


class DecisionsSchema(Owned):
    """One row per live decision, with whether it still holds."""

    memory_id: int = column("The memory that records the decision.", ge=1, unique=True)
    source_id: str = column("The writer's id for it.")
    standing: str = column(
        "`holds`, `contested`, `superseded` or `undermined`.", isin=["holds", "contested", "superseded", "undermined"]
    )
    cause: str = optional("What befell the root: `deleted`, `edited`, `contradicted`, `superseded` or `replaced`.")
    inferred: bool = column("The cause is `replaced`: the reader inferred it from the texts, and no edge says so.")
    steps: int = optional("Links from the decision to the root; 0 if it is the root itself.", ge=0)
    root_memory_id: int = optional("The memory at which the trouble starts; null for a journal entry.")
    rival_memory_id: int = optional("The memory that contradicts or replaces the root, or was chosen over it.")
    contested_by: str = optional("The rival's writer, if that is another user.")
    decision: str = optional("The `decision` of its meta.")
    confidence: float = optional("The writer's own confidence, 0 to 1.", ge=0, le=1)
    assumption_count: int = column("Assumptions in its meta.", ge=0)
    alternative_count: int = column("Alternatives in its meta.", ge=0)
    created_at: Timestamp = optional("The memory's time.")


class MetaEdgesSchema(Owned):
    """One row per edge in a live memory's meta, read as "source relation target"."""

    memory_id: int = column("The memory whose meta holds the edge.", ge=1)
    source_id: str = column("The writer's id of the source; or the id as written, if it names no live record.")
    relation: str = column(f"One of {', '.join(f'`{name}`' for name in RELATIONS)}.", isin=list(RELATIONS))
    target_id: str = column("The same for the target.")
    source_memory_id: int = optional("Null unless the source is a live memory.")
    target_memory_id: int = optional("Null unless the target is a live memory.")
    target_state: str = column(
        "`memory`, `journal`, `deleted`, or `missing` while no one record of the tenant has that id.",
        isin=["memory", "journal", "deleted", "missing"],
    )
    confidence: float = optional("The writer's confidence in the edge.", ge=0, le=1)


class ReasonsSchema(pa.DataFrameModel):
    memory_id: int = column("A memory with meta, a standing or both.")
    capture_status: str = column("Where its meta came from.", isin=list(CAPTURE_STATUSES))
    is_decision: bool = column("It records a decision.")
    has_rationale: bool = column("Its meta, provided or inferred, gives a rationale.")
    has_evidence: bool = column("Its meta gives evidence.")
    has_edges: bool = column("Its meta has an edge.")


class MetaCoverageSchema(Owned):
    """One row per user: how many live memories say why."""

    memory_count: int = column("Live memories, copies included.", ge=0)
    provided: int = column("Those whose meta a writer gave.", ge=0)
    inferred: int = column("Those whose meta was inferred, as a dream summary's is.", ge=0)
    legacy: int = column("Those from an archive that held no meta.", ge=0)
    unavailable: int = column("Those written without meta.", ge=0)
    coverage: float = column("The share that is provided or inferred.", ge=0, le=1)
    with_rationale: int = column("Those with a rationale.", ge=0)
    with_evidence: int = column("Those with evidence.", ge=0)
    with_edges: int = column("Those with an edge.", ge=0)
    decision_count: int = column("Those that record a decision.", ge=0)
