"""Read the feed of insights that appeared, changed or ended."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, cast

import orjson
from typing_extensions import TypedDict

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import InsightKind
from memsync_pipeline.sample.privacy import is_anonymous, unquotable
from memsync_pipeline.settings import Settings
from memsync_pipeline.snapshots.insight_changes import WITHDRAWN, citing_deleted
from memsync_pipeline.snapshots.masking import mask_earlier_outputs
from memsync_pipeline.store import Db, Store

PAGE = 1000


class InsightChange(TypedDict):
    """One entry of the feed. Pass the last one's `cursor` as `after` to get those that follow."""

    cursor: int
    changed_at: str
    change: Literal["appeared", "changed", "ended"]
    first_load: bool
    scope: Literal["user", "tenant"]
    tenant_id: str
    user_id: str | None
    version: int
    insight_id: str
    kind: InsightKind
    title: str
    text: str
    memory_count: int
    user_count: int
    memory_ids: list[int]


class Changes(TypedDict):
    cursor: int
    more: bool
    changes: list[InsightChange]


def changes_where(db: Db, condition: str, **params: object) -> list[tuple[int, InsightChange]]:
    """Each with its `snapshot_id`. `condition` may go on to an order and a limit."""
    result = db.run(
        f"""SELECT c.snapshot_id, change_id AS cursor, changed_at, change, first_load, tenant_id, user_id, c.version,
                   insight_id, kind, title, text, memory_count, user_count, memory_ids
            FROM insight_changes c JOIN scopes s ON s.scope_id = c.scope_id WHERE {condition}""",
        **params,
    )
    names, changes = list(result.keys()), []
    for row in result.all():
        change = dict(zip(names, row, strict=True))
        scope = Scope.from_key(change["tenant_id"], change["user_id"])
        change.update(scope=scope.kind, user_id=scope.user_id, first_load=bool(change["first_load"]))
        change["memory_ids"] = orjson.loads(change["memory_ids"])
        changes.append((change.pop("snapshot_id"), cast(InsightChange, change)))
    return changes


def private_entries(db: Db, settings: Settings, changes: Iterable[InsightChange]) -> set[int]:
    """The cursors of users' entries that their tenant's staff must not read, since they tell of a private memory."""
    by_tenant = defaultdict(list)
    for change in changes:
        if change["user_id"] and change["title"]:
            by_tenant[change["tenant_id"]].append(change)
    found: set[int] = set()
    for tenant_id, own in by_tenant.items():
        private = unquotable(db, Scope(tenant_id), {key for change in own for key in change["memory_ids"]}, settings)
        found.update(change["cursor"] for change in own if not private.isdisjoint(change["memory_ids"]))
    return found


def read_changes(
    store: Store,
    after: int = 0,
    *,
    tenant_id: str | None = None,
    user_id: str | None = None,
    kinds: Sequence[str] = (),
    limit: int = PAGE,
    newest_first: bool = False,
) -> list[InsightChange]:
    """Oldest first by default, and without the words of any memory that has been deleted."""
    filters = {"tenant_id = :tenant": tenant_id, "user_id = :user": user_id, "kind IN :kinds": kinds}
    condition = " AND ".join(["change_id > :after", *(sql for sql, value in filters.items() if value)])
    params = {"after": after, "tenant": tenant_id, "user": user_id, "limit": limit} | (
        {"kinds": [*kinds]} if kinds else {}
    )
    mask_earlier_outputs(store)
    with store.read() as db:
        order = f"ORDER BY change_id {'DESC' * newest_first} LIMIT :limit"
        changes = [change for _, change in changes_where(db, f"{condition} {order}", **params)]
        withdrawn = citing_deleted(db, {change["cursor"]: change["memory_ids"] for change in changes})
    for change in changes:
        if change["cursor"] in withdrawn:
            change["title"], change["text"] = "", WITHDRAWN
    return changes


def scope_changes(store: Store, scope: Scope, after: int, kinds: Sequence[str], limit: int) -> Changes:
    """A user's entries, or a tenant's with those of its users that it may read. The cursor passes what is withheld."""
    found = read_changes(store, after, tenant_id=scope.tenant_id, user_id=scope.user_id, kinds=kinds, limit=limit + 1)
    shown = page = found[:limit]
    if is_anonymous(scope, store.settings):
        shown = [change for change in page if not change["user_id"]]
    elif scope.user_id is None:
        with store.read() as db:
            private = private_entries(db, store.settings, page)
        shown = [change for change in page if change["cursor"] not in private]
    return Changes(cursor=page[-1]["cursor"] if page else after, more=len(found) > limit, changes=shown)
