"""What may be quoted of a scope's memories. Snapshots, prompts, the feed and reports are all written from this."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES, Evidence, Memory
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.settings import Settings
from memsync_pipeline.store import Db
from memsync_pipeline.store.queries import select_in
from memsync_pipeline.text.masking import mask
from memsync_pipeline.text.tokens import is_unspaced, word_pattern

SHARED_BY = 3
"""What this many users say gives none of them away."""
QUOTABLE = "f.assessed = 1 AND ' ' || f.signals || ' ' NOT LIKE '% private %'"
"""What a guarded scope may quote, as a condition on `facts f`."""


def is_guarded(db: Db, scope: Scope, settings: Settings) -> bool:
    """Whether the scope's snapshot must not quote private memories."""
    query = f"""SELECT users FROM scopes s JOIN topic_totals t ON t.scope_id = s.scope_id
                WHERE tenant_id = :tenant AND user_id = '' AND topic_id = {ALL_TOPICS} AND measure = '{MEMORIES}'"""
    return scope.user_id is None and _guards(db.value(query, tenant=scope.tenant_id) or 0, settings)


def is_anonymous(scope: Scope, settings: Settings) -> bool:
    """Such a scope shows nobody's words or name, and nothing that fewer than `min_users` share."""
    return scope.user_id is None and settings.min_users > 1


def _guards(user_count: int, settings: Settings) -> bool:
    return user_count > 1 and not settings.quote_private


def unquotable(db: Db, scope: Scope, memory_ids: Collection[int], settings: Settings) -> set[int]:
    """Those of the memories that are private or unread, if the scope is guarded."""
    if not is_guarded(db, scope, settings):
        return set()
    rows = select_in(db, f"SELECT memory_id FROM facts f WHERE memory_id IN :keys AND {QUOTABLE}", memory_ids)
    return set(memory_ids) - {row.memory_id for row in rows}


def safe_evidence(evidence: Evidence, settings: Settings) -> Evidence:
    """The evidence with its secrets masked and, for a tenant of several users, without anyone's private life.

    The totals still count what is taken out. A slice may hold one user of many, so it comes with `is_guarded` set.
    """
    for memory in evidence.memories:
        memory.text, memory.content_type = mask(memory.text), mask(memory.content_type)
        memory.entities, memory.key_points, memory.tags = (
            tuple(map(mask, given)) for given in (memory.entities, memory.key_points, memory.tags)
        )
    evidence.topic_labels = {topic_id: mask(label) for topic_id, label in evidence.topic_labels.items()}
    whole = evidence.totals.get((MEMORIES, ALL_TOPICS))
    if not (evidence.is_guarded or (whole and _guards(whole.users, settings))):
        return evidence

    public = [memory for memory in evidence.memories if "private" not in memory.signals]
    read = [memory for memory in public if memory.assessed]
    kept = [*read, *_in_shared_words([memory for memory in public if not memory.assessed])]
    emptied = {memory.topic_id for memory in evidence.memories} - {memory.topic_id for memory in kept}
    quotable = {memory.memory_id for memory in read}
    return replace(
        evidence,
        is_guarded=True,
        conflicts=[pair for pair in evidence.conflicts if quotable.issuperset(pair)],
        memories=sorted(kept, key=lambda memory: memory.memory_id),
        totals={key: total for key, total in evidence.totals.items() if key[1] not in emptied},
        series={key: series for key, series in evidence.series.items() if key[1] not in emptied},
        topic_labels={key: label for key, label in evidence.topic_labels.items() if key not in emptied},
        findings=evidence.findings.citing_only(quotable),
    )


def _in_shared_words(unread: Sequence[Memory]) -> Iterator[Memory]:
    """Text in a language that we do not read may be private. Words that several users wrote can still name a theme."""
    writers = defaultdict(set)
    for memory in unread:
        for word, _, _ in _words(memory.text):
            writers[word].add(memory.user_id)
    for memory in unread:
        runs: list[list[int]] = []
        follows = False
        for word, start, end in _words(memory.text):
            if (is_shared := len(writers[word]) >= SHARED_BY) and follows:
                runs[-1][1] = end
            elif is_shared:
                runs.append([start, end])
            follows = is_shared
        if runs:
            text = " … ".join(memory.text[start:end] for start, end in runs)
            yield replace(memory, text=text, analysis={}, entities=(), key_points=(), tags=())


def _words(text: str) -> Iterator[tuple[str, int, int]]:
    for word in word_pattern().finditer(text):
        if is_unspaced(word[0]):  # each pair of characters stands for a word
            yield from ((text[start : start + 2], start, start + 2) for start in range(word.start(), word.end() - 1))
        else:
            yield word[0].casefold(), *word.span()
