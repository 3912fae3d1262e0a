"""Place memories in the topics that there are, and add topics for new subjects among those that fit badly."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import compress
from operator import ne

import numpy as np

from memsync_pipeline.enrich.topics.features import Indices, Points
from memsync_pipeline.enrich.topics.grouping import find_groups
from memsync_pipeline.enrich.topics.model import NEW, POOR_FIT, TopicProgress, Topics, TopicText, clusters_of, resized
from memsync_pipeline.enrich.topics.regrouping import REGROUPED_TOPICS
from memsync_pipeline.enrich.topics.templates import find_templates, without_templates
from memsync_pipeline.text.embedders import Vectors

MISFITS_FOR_DISCOVERY = 20
DISCOVERY_WINDOW = range(500, 4000)
DISCOVERY_SAMPLE = 1500
EARLIER_MEMORIES = 4000
MIN_NEW_SUBJECT = 6
SURGE_CHANCE = 1e-5
"""Low, since each search tries many subjects, and a tenant is searched again and again."""


def place(points: Points, topics: Topics, progress: TopicProgress) -> tuple[Indices, Vectors]:
    """Each point's cluster, and its similarity to the nearest."""
    fits = topics.fits(points)
    nearest = fits.argmax(axis=1)
    topics.last_used[nearest[nearest < len(topics.clusters)]] = progress.seen
    return topics.columns[nearest], fits[:, :-1].max(axis=1)


def discover(
    new: list[TopicText],
    new_points: Points,
    with_stored: Callable[[int], list[TopicText]],
    topics: Topics,
    progress: TopicProgress,
    *,
    is_old: bool,
) -> tuple[list[TopicText], Indices]:
    """The recent memories and their clusters. Stored ones move only into the topics that this adds."""
    unexamined = progress.seen - progress.seen_at_discovery
    window = min(max(2 * unexamined, DISCOVERY_WINDOW.start), DISCOVERY_WINDOW.stop)
    memories = with_stored(window - len(new)) if window > len(new) else new
    progress.seen_at_discovery, progress.misfits = progress.seen, 0

    @cache
    def earlier() -> list[TopicText]:
        return with_stored(len(memories) - len(new) + EARLIER_MEMORIES)[: -len(memories)] if is_old else []

    templates = find_templates([memory.user_id for memory in memories], [memory.text for memory in memories])
    if templates := templates - topics.templates:
        templates = _harmless(templates, earlier(), topics)
        topics.templates |= templates
    points = new_points if len(memories) == len(new) and not templates else topics.points(memories)

    fits, poor_fit = points.similarity(topics.centroids).max(axis=1), POOR_FIT * topics.usual_fit
    misfits = np.flatnonzero((fits < poor_fit) & points.has_words())
    groups = find_groups(points.take(misfits), DISCOVERY_SAMPLE) if len(misfits) else []
    subjects = [
        rows
        for rows in (misfits[group] for group in groups[:REGROUPED_TOPICS])
        if len(rows) >= MIN_NEW_SUBJECT and _cohesion(points.take(rows)) > max(poor_fit, 2 * fits[rows].mean())
    ]
    first_fresh = progress.next_cluster
    if subjects and earlier():
        subjects = _really_new(subjects, points, fits, topics.points(earlier()), topics)
    if subjects:
        topics.add(points.centroids(subjects), progress)
    nearest, _ = place(points, topics, progress)
    current = clusters_of(memories)
    current[-len(new) :] = NEW
    return memories, np.where((current == NEW) | (nearest >= first_fresh), nearest, current)


def _harmless(found: frozenset[int], earlier: list[TopicText], topics: Topics) -> frozenset[int]:
    """Leave out the templates that a topic rests on: one user may open every note with the name of a product."""

    def changed_by(templates: frozenset[int], rows: Sequence[int]) -> list[int]:
        texts = [earlier[row].text for row in rows]
        old, new = (without_templates(texts, topics.templates | more) for more in (frozenset[int](), templates))
        return list(compress(rows, map(ne, old, new)))

    if not (rows := changed_by(found, range(len(earlier)))):
        return found
    using, before, after = [earlier[row] for row in rows], clusters_of(earlier), clusters_of(earlier)
    before[rows] = topics.nearest(topics.points(using))
    trial = replace(topics, templates=topics.templates | found)
    after[rows] = trial.nearest(trial.points(using))
    upset = resized(before, after)
    harmed = np.flatnonzero((before != after) & (np.isin(before, upset) | np.isin(after, upset))).tolist()
    return frozenset(template for template in found if not changed_by(frozenset([template]), harmed))


def _really_new(
    subjects: list[Indices], recent: Points, recent_fits: Vectors, earlier: Points, topics: Topics
) -> list[Indices]:
    """Leave out small subjects that were there all along. Their old memories cannot move, so they would look new."""
    from scipy.special import bdtrc  # slow to import

    centroids = recent.centroids(subjects)

    def sizes(points: Points, fits: Vectors) -> Indices:
        similarity = points.similarity(centroids)
        drawn = similarity.max(axis=1) > fits
        return np.bincount(similarity.argmax(axis=1)[drawn], minlength=len(subjects))

    recent_sizes = sizes(recent, recent_fits)
    earlier_sizes = sizes(earlier, earlier.similarity(topics.centroids).max(axis=1))
    chances = bdtrc(recent_sizes - 1, recent_sizes + earlier_sizes, len(recent) / (len(recent) + len(earlier)))
    surged = (recent_sizes * len(earlier) / len(recent) >= 4 * earlier_sizes) & (chances < SURGE_CHANCE)
    # Regrouping does not overlook a large subject, so that one has grown since, however slowly.
    large = recent_sizes >= max(30, 0.02 * len(recent))
    return [subjects[subject] for subject in np.flatnonzero(surged | large)]


def _cohesion(points: Points) -> float:
    """How similar a further member would be to the group's centroid. Each half is held against the other's."""
    halves = [np.arange(start, len(points), 2) for start in (0, 1)]
    similarity = points.similarity(points.centroids(halves))
    return float(similarity[halves[0], 1].sum() + similarity[halves[1], 0].sum()) / len(points)
