"""The why plane's trees and graphs, with every earlier write applied."""

from collections.abc import Iterator, Sequence

from memsync_pipeline.errors import InvalidInput, NotFound
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import each_insight
from memsync_pipeline.pipeline.consistency import catch_up
from memsync_pipeline.pipeline.reads import published_snapshot
from memsync_pipeline.sample.privacy import is_guarded, unquotable
from memsync_pipeline.snapshots.shared import as_end_user_sees
from memsync_pipeline.store import Store
from memsync_pipeline.store.memories import MemoryName
from memsync_pipeline.store.queries import rows_named
from memsync_pipeline.text.masking import mask_json
from memsync_pipeline.why import graph
from memsync_pipeline.why.explain import INSIGHT_ID, Step, explain_insight, explain_record, insight_scope
from memsync_pipeline.why.graph import MAX_DEPTH, Graph, find_node

_QUOTING = ("evidence", "context_edges")
"""The parts of a meta that may hold an excerpt of another record."""


def explain(store: Store, scope: Scope, name: MemoryName, *, depth: int = 6) -> Step:
    """The tree for a memory, a journal entry, or an insight in a current snapshot of the scope or of its users.

    An insight's snapshot is recomputed and published first if it is dirty.
    """
    if not 0 <= depth <= MAX_DEPTH:
        raise InvalidInput(f"depth is {depth}. Use 0 to {MAX_DEPTH}.")
    with store.read() as db:
        is_record = any(rows_named(db, table, scope, name) for table in ("memories", "journal"))
        holder = None if is_record else insight_scope(db, str(name), scope)
    if holder is not None:
        tree = explain_insight(store, holder, published_snapshot(store, holder).parsed(), str(name), depth)
        return quotable(store, holder, tree)
    if not is_record and INSIGHT_ID.fullmatch(str(name)):
        if scope.user_id is not None:
            shared = as_end_user_sees(store, published_snapshot(store, scope.tenant)).parsed()
            if any(insight["id"] == name for _, insight in each_insight(shared)):
                return explain_insight(store, scope, shared, str(name), depth)
        raise NotFound(
            f"There is no record or current insight {name!r} for {scope}. An insight ends when its snapshot drops it: "
            "`memsync show --json` has today's ids."
        )
    catch_up(store, scope)
    return explain_record(store, scope, name, depth)


def quotable(store: Store, scope: Scope, tree: Step) -> Step:
    """The tree as the scope's snapshot or report may show it: masked, and without a tenant's private memories.

    Nothing reads a journal entry for private matters, so it is withheld like an unread memory.
    """
    steps = list(_steps(tree))
    with store.read() as db:
        private = unquotable(db, scope, [step["memory_id"] for step in steps if "memory_id" in step], store.settings)
        guarded = is_guarded(db, scope, store.settings)
    withheld = {id(step) for step in steps if step.get("memory_id") in private or (guarded and step["kind"] == "entry")}
    for step in steps:
        if id(step) in withheld:
            relation = {"relation": step["relation"]} if "relation" in step else {}
            step.clear()
            step |= relation | {"kind": "private", "id": None, "because": [], "omitted": 0}
        if withheld and step.get("meta"):
            step["meta"] = {name: value for name, value in step["meta"].items() if name not in _QUOTING}
        step |= {name: mask_json(step[name]) for name in ("text", "rationale", "meta") if name in step}
    return tree


def _steps(tree: Step) -> Iterator[Step]:
    yield tree
    for branch in tree["because"]:
        yield from _steps(branch)


def walk(
    store: Store,
    scope: Scope,
    center: MemoryName | None = None,
    *,
    depth: int = 2,
    limit_nodes: int = 100,
    edge_types: Sequence[str] | None = None,
) -> Graph:
    """From a memory or entry, or with none from the newest memories."""
    if not 0 <= depth <= MAX_DEPTH or not 1 <= limit_nodes <= graph.MAX_NODES:
        raise InvalidInput(f"Use a depth of 0 to {MAX_DEPTH} and a limit_nodes of 1 to {graph.MAX_NODES}.")
    catch_up(store, scope)
    with store.read() as db:
        starts = graph.newest_nodes(db, scope, limit_nodes + 1) if center is None else [find_node(db, scope, center)]
        return graph.walk_from(db, scope, starts, depth, limit_nodes, edge_types)
