"""Memories that a complete dump no longer holds."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Literal

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.normalize.parser import Ids
from memsync_pipeline.ingest.normalize.validation import CheckedRows
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import Source, counted
from memsync_pipeline.ingest.spool import Spool
from memsync_pipeline.model.digests import digest
from memsync_pipeline.model.scope import DEFAULT_ID, Scope
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.sets import chunks

Coverage = Literal["named users", "everyone"]
"""A dump is complete for the users that it names; a live source, for everyone that it ever delivered."""

Key = tuple[str, str, str]

_DELETES_AT_ONCE = 4_000


class UnconfirmedDeletes(InvalidInput):
    """Most of a scope is missing, which is more often a capped listing than the truth."""


@contextmanager
def missing_memories(
    store: Store, checked: CheckedRows, source: Source, options: IngestOptions, coverage: Coverage
) -> Iterator[Iterable[list[Key]]]:
    """Chunks of the keys to delete: live memories that came from the same origin and are not in this dump."""
    if not options.complete or (coverage == "everyone" and checked.kind != "memories"):
        yield ()
        return
    if checked.kind != "memories":
        raise InvalidInput(f"--complete is for listings of memories, and {checked.name} holds {checked.kind}. Drop it.")
    if checked.rejected_without_id:
        source.notes.append(
            f"No missing memory was deleted: {counted(checked.rejected_without_id, 'rejected row')} without a readable "
            "id may stand for any of them. Correct the rows and load again."
        )
        yield ()
        return
    with closing(Spool[list[Key]](store.settings.home)) as missing:
        held: Counter[Scope] = Counter()
        lost: Counter[Scope] = Counter()
        pending: list[Key] = []
        with store.read() as db:
            users = _named_users(checked, options) if coverage == "named users" else _users_of(db, source)
            for user in sorted(users):
                # A live source answers for whole tenants, where one user leaving is ordinary.
                scope = user if coverage == "named users" else user.tenant
                for keys in _live_keys(db, user, source.origin):
                    gone = [key for key in keys if not checked.mentions(digest(key))]
                    held[scope] += len(keys)
                    lost[scope] += len(gone)
                    pending += gone
                    if len(pending) >= _DELETES_AT_ONCE:
                        missing.add(pending[:_DELETES_AT_ONCE])
                        pending = pending[_DELETES_AT_ONCE:]
        if pending:
            missing.add(pending)
        emptied = [scope for scope in held if lost[scope] * 2 > held[scope]]
        if emptied and not options.confirm_deletes:
            others = f", and most of {counted(len(emptied) - 1, 'other scope')}" if emptied[1:] else ""
            raise UnconfirmedDeletes(
                f"{checked.name} lacks {lost[emptied[0]]:,} of the {held[emptied[0]]:,} memories of {emptied[0]}"
                f"{others}. Nothing was deleted. Check that it was not cut short, then pass --confirm-deletes."
            )
        yield missing


def retired_memories(checked: CheckedRows, source: Source) -> Iterator[Sequence[Ids]]:
    """Chunks of the keys that the dump itself marks as deleted or expired."""
    keys = map(checked.parser.ids_of, source.retired)
    return chunks([key for key in keys if None not in key and not checked.mentions(digest(key))], _DELETES_AT_ONCE)


def _named_users(checked: CheckedRows, options: IngestOptions) -> set[Scope]:
    users = {user for chunk in checked.chunks for user in zip(chunk[0], chunk[1], strict=True)}
    if not users:
        # An empty dump can only be that of the user whom the flags name.
        users.add((options.tenant or DEFAULT_ID, options.user or DEFAULT_ID))
    return {Scope(*user) for user in users}


def _users_of(db: Db, source: Source) -> set[Scope]:
    rows = db.all(
        "SELECT DISTINCT tenant_id, user_id FROM loaded_memories WHERE origin = :origin", origin=source.origin
    )
    return {Scope(*row) for row in rows}


def _live_keys(db: Db, user: Scope, origin: str) -> Iterator[list[Key]]:
    after = ""
    while ids := db.column(
        """SELECT l.source_id FROM loaded_memories l
        JOIN memories m ON m.tenant_id = l.tenant_id AND m.user_id = l.user_id AND m.source_id = l.source_id
        WHERE l.tenant_id = :tenant_id AND l.user_id = :user_id AND l.source_id > :after AND l.origin = :origin
        ORDER BY l.source_id LIMIT :limit""",
        **user.key,
        after=after,
        origin=origin,
        limit=_DELETES_AT_ONCE,
    ):
        yield [(user.tenant_id, user.key["user_id"], source_id) for source_id in ids]
        if len(ids) < _DELETES_AT_ONCE:
            return
        after = ids[-1]
