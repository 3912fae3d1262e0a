"""Where the why plane joins the snapshot pipeline."""

from collections.abc import Sequence
from typing import NamedTuple

from memsync_pipeline.model.evidence import Findings
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.store import Db


class ChangedMemory(NamedTuple):
    """A memory as enrichment found it. Of a deleted one, only `memory_id` and `user_id` are read."""

    memory_id: int
    user_id: str
    source_id: str
    uuid: str
    meta: str | None
    added: bool
    reworded: bool
    deleted: bool


def absorb_links(db: Db, tenant_id: str, changed: Sequence[ChangedMemory]) -> set[str]:
    """Bring edges and standings in line with these changes. Returns the users whose findings changed."""
    return set()


def findings(db: Db, scope: Scope, sampled_ids: Sequence[int]) -> Findings:
    """The risks and skepticism points that the scope's reasons and edges give."""
    return Findings()
