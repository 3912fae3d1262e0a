"""Fit a tenant's topics afresh, keeping their numbers and most of their memories."""

from collections.abc import Sequence

import numpy as np

from memsync_pipeline.enrich.topics.features import Indices, Points, Space, read
from memsync_pipeline.enrich.topics.grouping import SAME_SUBJECT, find_groups, inherited, labels_of, members
from memsync_pipeline.enrich.topics.keywords import by_keywords
from memsync_pipeline.enrich.topics.model import MAX_TOPICS, NEW, OTHER, TopicProgress, Topics, TopicText, clusters_of
from memsync_pipeline.enrich.topics.templates import find_templates, without_templates
from memsync_pipeline.text.embedders import Vectors
from memsync_pipeline.text.language import is_english, language_of

TINY_TENANT = 60
"""Up to this size every write regroups, freely: it takes milliseconds, and early guesses are poor."""
REGROUPING_SAMPLE = 2500
REGROUPED_TOPICS = 120
MOVABLE_SHARE = 0.045
MOVES_PER_NEW_MEMORY = 0.85
"""With the share above, this keeps 95% of the memories in place while a tenant grows by 5%."""
MIN_GAIN = 0.01
SETTLED_TENANT, MIN_KEPT, MOST_KEPT = 500, 5, 60


def regroup(
    memories: Sequence[TopicText], progress: TopicProgress, embedder: str, *, freely: bool
) -> tuple[Topics, Indices]:
    """The topics, and each memory's cluster."""
    current = clusters_of(memories)
    templates, language, space, points = _learn_space(memories, progress, embedder)
    groups = find_groups(points, REGROUPING_SAMPLE)[:REGROUPED_TOPICS]
    is_tiny = freely and len(memories) < TINY_TENANT
    if is_tiny:
        groups = by_keywords(without_templates([memory.text for memory in memories], templates), language, groups)
    else:
        groups = members(points.similarity(points.centroids(groups)).argmax(axis=1))
    centroids = points.centroids(groups)
    similarity = points.similarity(centroids)
    # Labels come from the centroids, as later ones will: a change of method would pass for a trend.
    labels = labels_of(groups) if is_tiny else similarity.argmax(axis=1)
    numbers = inherited(labels, len(centroids), np.maximum(current, 0), np.ones(len(current)))
    numbers[numbers == 0] = progress.fresh_numbers(int((numbers == 0).sum()))
    if not freely and (overlooked := _overlooked(points, current, centroids, numbers)):
        centroids = centroids.followed_by(points.centroids(overlooked))
        numbers = np.concatenate([numbers, current[[rows[0] for rows in overlooked]]])
    used, usual_fit = np.full(len(numbers), progress.seen), float(np.median(similarity.max(axis=1)))
    topics = Topics(embedder, language, space, templates, centroids, numbers, used, usual_fit)
    if is_tiny:
        return topics, np.where(points.has_words(), numbers[labels], OTHER)
    fits = topics.fits(points)
    return topics, topics.columns[fits.argmax(axis=1)] if freely else _move_sparingly(fits, topics.columns, current)


def _overlooked(points: Points, current: Indices, centroids: Points, numbers: Indices) -> list[Indices]:
    """The members of topics that no new group continues or resembles. Small topics come and go by chance."""
    if np.count_nonzero(current != NEW) < SETTLED_TENANT:
        return []
    lost = [
        r for r in members(current) if len(r) >= MIN_KEPT and current[r[0]] > OTHER and current[r[0]] not in numbers
    ]
    nearest = points.centroids(lost).similarity(centroids).max(axis=1) if lost else ()
    distinct = [rows for rows, similarity in zip(lost, nearest, strict=True) if similarity < max(SAME_SUBJECT)]
    return sorted(distinct, key=len, reverse=True)[:MOST_KEPT]


def relearn(memories: Sequence[TopicText], progress: TopicProgress, embedder: str) -> tuple[Topics, Indices]:
    """Learn the stored clusters as they stand, including those whose older memories are out of reach."""
    current = clusters_of(memories)
    known = np.flatnonzero(current > OTHER)
    if not len(known):
        return regroup(memories, progress, embedder, freely=True)
    templates, language, space, points = _learn_space(memories, progress, embedder)
    groups = sorted((known[rows] for rows in members(current[known])), key=len, reverse=True)[:MAX_TOPICS]
    centroids, numbers = points.centroids(groups), current[[rows[0] for rows in groups]]
    used, usual_fit = np.full(len(numbers), progress.seen), float(np.median(points.similarity(centroids).max(axis=1)))
    topics = Topics(embedder, language, space, templates, centroids, numbers, used, usual_fit)
    return topics, np.where(current == NEW, topics.nearest(points), current)


def _learn_space(
    memories: Sequence[TopicText], progress: TopicProgress, embedder: str
) -> tuple[frozenset[int], str, Space, Points]:
    progress.seen_at_regrouping = progress.seen_at_discovery = progress.seen
    progress.misfits = 0
    texts = [memory.text for memory in memories]
    templates = find_templates([memory.user_id for memory in memories], texts)
    texts = without_templates(texts, templates)
    openings = " ".join(text[:50] for text in texts[:: len(texts) // 40 + 1])
    language = "en" if is_english(openings) else language_of(openings)
    raw = read(texts, embedder, language)
    space = Space.of(raw, texts)
    return templates, language, space, space.place(raw)


def _move_sparingly(fits: Vectors, columns: Indices, current: Indices) -> Indices:
    """Each memory's cluster. A move dirties a user, so only the stored memories that gain most make one."""
    best: Indices = columns[fits.argmax(axis=1)]
    is_stored = current != NEW
    stored_count = np.count_nonzero(is_stored)
    gains = fits.max(axis=1) - np.where(columns == current[:, None], fits, 0).sum(axis=1)
    movers = np.flatnonzero(is_stored & (best != current) & (gains >= MIN_GAIN))
    allowance = int(max(MOVABLE_SHARE * stored_count, MOVES_PER_NEW_MEMORY * (len(current) - stored_count)))
    movers = movers[np.argsort(-gains[movers], kind="stable")[:allowance]]
    clusters = np.where(is_stored, current, best)
    clusters[movers] = best[movers]
    return clusters
