"""Place memories in the topics that there are, and add topics for new subjects among those that fit badly."""

from collections.abc import Callable

import numpy as np

from memsync_pipeline.enrich.topics.features import Indices, Points
from memsync_pipeline.enrich.topics.grouping import find_groups
from memsync_pipeline.enrich.topics.model import NEW, POOR_FIT, TopicProgress, Topics, TopicText, clusters_of
from memsync_pipeline.enrich.topics.regrouping import REGROUPED_TOPICS
from memsync_pipeline.enrich.topics.templates import find_templates
from memsync_pipeline.text.embedders import Vectors

MISFITS_FOR_DISCOVERY = 20
DISCOVERY_WINDOW = range(500, 4000)
DISCOVERY_SAMPLE = 1500
EARLIER_MEMORIES = 4000
MIN_NEW_SUBJECT = 6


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
    known = topics.templates
    topics.templates |= find_templates([memory.user_id for memory in memories], [memory.text for memory in memories])
    points = new_points if len(memories) == len(new) and topics.templates == known else topics.points(memories)

    fits, poor_fit = points.similarity(topics.centroids).max(axis=1), POOR_FIT * topics.usual_fit
    misfits = np.flatnonzero((fits < poor_fit) & points.has_words())
    groups = find_groups(points.take(misfits), DISCOVERY_SAMPLE) if len(misfits) else []
    subjects = [
        rows
        for rows in (misfits[group] for group in groups[:REGROUPED_TOPICS])
        if len(rows) >= MIN_NEW_SUBJECT and _cohesion(points.take(rows)) > max(poor_fit, 2 * fits[rows].mean())
    ]
    first_fresh = progress.next_cluster
    if subjects and is_old and (earlier := with_stored(len(memories) - len(new) + EARLIER_MEMORIES)[: -len(memories)]):
        subjects = _really_new(subjects, points, fits, topics.points(earlier), topics)
    if subjects:
        topics.add(points.centroids(subjects), progress)
    nearest, _ = place(points, topics, progress)
    current = clusters_of(memories)
    current[-len(new) :] = NEW
    return memories, np.where((current == NEW) | (nearest >= first_fresh), nearest, current)


def _really_new(
    subjects: list[Indices], recent: Points, recent_fits: Vectors, earlier: Points, topics: Topics
) -> list[Indices]:
    """Leave out small subjects that were there all along. Their old memories cannot move, so they would look new."""
    centroids = recent.centroids(subjects)

    def sizes(points: Points, fits: Vectors) -> Indices:
        similarity = points.similarity(centroids)
        drawn = similarity.max(axis=1) > fits
        return np.bincount(similarity.argmax(axis=1)[drawn], minlength=len(subjects))

    recent_sizes = sizes(recent, recent_fits)
    earlier_sizes = sizes(earlier, earlier.similarity(topics.centroids).max(axis=1))
    surged = recent_sizes * len(earlier) / len(recent) >= 4 * (earlier_sizes + 2)
    # Regrouping does not overlook a large subject, so that one has grown since, however slowly.
    large = recent_sizes >= max(30, 0.02 * len(recent))
    return [subjects[subject] for subject in np.flatnonzero(surged | large)]


def _cohesion(points: Points) -> float:
    """How similar a further member would be to the group's centroid. Each half is held against the other's."""
    halves = [np.arange(start, len(points), 2) for start in (0, 1)]
    similarity = points.similarity(points.centroids(halves))
    return float(similarity[halves[0], 1].sum() + similarity[halves[1], 0].sum()) / len(points)
