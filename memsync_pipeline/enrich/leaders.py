"""Each user's best and newest memory, indexed by tenant, from which a tenant's sample is filled."""

from collections import Counter
from collections.abc import Collection
from operator import attrgetter

from memsync_pipeline.enrich.rows import Edits
from memsync_pipeline.enrich.totals import day_of
from memsync_pipeline.model.days import may_be_stray, real_among, tomorrow
from memsync_pipeline.model.evidence import ALL_TOPICS
from memsync_pipeline.store import Db
from memsync_pipeline.store.sets import chunks

BY_IMPORTANCE = "importance DESC, memory_id DESC"
BY_RECENCY = "created_at DESC, memory_id DESC"
_NEWEST_ROWS = 1000


def update_leaders(db: Db, edits: Edits) -> None:
    """Call it once the facts are written."""
    columns = "scope_id, topic_id, tenant_scope_id, importance, memory_id"
    left = {(fact.scope_id, topic_id) for fact in edits.before.values() for topic_id in (fact.topic_id, ALL_TOPICS)}
    db.many("DELETE FROM leaders WHERE scope_id = ? AND topic_id = ?", sorted(left))
    find = (
        f"INSERT INTO leaders ({columns}) SELECT scope_id, {{topic}}, tenant_scope_id, importance, memory_id "
        f"FROM facts WHERE {{match}} AND copies > 0 ORDER BY {BY_IMPORTANCE} LIMIT 1"
    )
    db.many(find.format(topic="topic_id", match="scope_id = ? AND topic_id = ?"), sorted(k for k in left if k[1]))
    db.many(find.format(topic=ALL_TOPICS, match="scope_id = ?"), sorted(k[:1] for k in left if not k[1]))

    # Where memories only arrived, the best of them challenges the leader.
    challengers = {
        (fact.scope_id, topic_id): (fact.tenant_scope_id, fact.importance, fact.memory_id)
        for fact in sorted(edits.after.values(), key=attrgetter("importance", "memory_id"))
        if fact.copies
        for topic_id in (fact.topic_id, ALL_TOPICS)
    }
    db.many(
        f"""INSERT INTO leaders ({columns}) VALUES (?, ?, ?, ?, ?)
            ON CONFLICT (scope_id, topic_id) DO UPDATE
            SET importance = excluded.importance, memory_id = excluded.memory_id
            WHERE (excluded.importance, excluded.memory_id) > (leaders.importance, leaders.memory_id)""",
        (key + challengers[key] for key in sorted(challengers.keys() - left)),
    )


def update_newest(db: Db, scope_ids: Collection[int]) -> None:
    """Set these users' `newest_at`, `newest_id` and `as_of`."""
    newest = f"FROM facts f WHERE f.scope_id = scopes.scope_id AND copies > 0 ORDER BY {BY_RECENCY} LIMIT 1"
    newest_at = f"coalesce((SELECT created_at {newest}), '')"
    repeated_at = (
        "coalesce((SELECT max(created_at) FROM facts f WHERE f.scope_id = scopes.scope_id AND copies = 0), '')"
    )
    db.many(
        f"""UPDATE scopes SET newest_at = {newest_at}, newest_id = (SELECT memory_id {newest}),
                as_of = {db.greatest}(active_at, {newest_at}, {repeated_at})
            WHERE scope_id = ?""",
        ((scope_id,) for scope_id in sorted(scope_ids)),
    )


def latest_activity(db: Db, scope_ids: Collection[int]) -> dict[int, str]:
    """These users' `as_of`, without stray dates. It reads rows, since a batch's totals may not be written yet."""
    dated = "FROM facts WHERE scope_id = {} AND copies > 0 AND created_at > ''"
    latest = {}
    for some in chunks(sorted(scope_ids)):
        oldest = f"SELECT min(created_at) {dated.format('s.scope_id')}"
        for scope_id, as_of, active_at, first in db.all(
            f"SELECT scope_id, as_of, active_at, ({oldest}) FROM scopes s WHERE scope_id IN :ids", ids=some
        ):
            latest[scope_id] = as_of
            if first and as_of and may_be_stray(day_of(first), day_of(as_of)):
                newest = f"SELECT created_at {dated.format(':id')} ORDER BY {BY_RECENCY} LIMIT {_NEWEST_ROWS}"
                moments = db.column(newest, id=scope_id)
                moments += {as_of, active_at} - {"", *moments}
                last = real_among(Counter(map(day_of, moments)), tomorrow()).last
                latest[scope_id] = max(moment for moment in moments if day_of(moment) <= last)
    return latest
