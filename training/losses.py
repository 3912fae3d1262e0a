"""The loss that both models learn from. What a row leaves unknown adds nothing to it."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from memsync_pipeline.text.reader import reading
from memsync_pipeline.text.reader.words import is_punctuation, split_words, word_places
from training.examples import Sentence

UNKNOWN = -100
_NEVER = -1e4
# Rare labels that cost most when they are missed count for more.
_FLAG_WEIGHTS = {"risk": 3.0, "private": 1.5, "leaving": 1.5, "over": 1.2}
_WEIGHTS = torch.tensor([_FLAG_WEIGHTS.get(label, 1.0) for label in reading.LABELS])


class Target(NamedTuple):
    flags: list[float]
    severity: float
    kind: int
    content_type: int
    edges: list[bool]
    """Whether each word may start or end a span."""
    trouble: list[tuple[int, int]] | None
    """The first word, and how many more."""
    subjects: list[tuple[int, int]] | None


def target_of(row: Sentence, word_count: int) -> Target:
    """`word_count` is how many of the row's words the model reads."""
    edges = [not is_punctuation(word) for word in split_words([row.text]).words[:word_count]]
    places = word_places(row.text, word_count)

    def in_words(spans: list[reading.Span], longest: int) -> list[tuple[int, int]] | None:
        found = [[n for n, (a, b) in enumerate(places) if a < end and b > start and edges[n]] for start, end in spans]
        fit = all(words and words[-1] - words[0] < longest for words in found)
        return [(words[0], words[-1] - words[0]) for words in found] if fit else None

    # A risk's subject is left unmarked when it lies within the trouble, so such a row does not say that it has none.
    subjects_known = row.subjects is not None and (row.subjects or not row.trouble)
    return Target(
        [row.labels.get(label, UNKNOWN) for label in reading.LABELS],
        UNKNOWN if row.severity is None else row.severity,
        reading.KINDS.index(row.kind) if row.kind else UNKNOWN,
        reading.CONTENT_TYPES.index(row.content_type) if row.content_type else UNKNOWN,
        edges,
        in_words([row.trouble], reading.TROUBLE_WORDS) if row.trouble else None,
        in_words(row.subjects, reading.SUBJECT_WORDS) if subjects_known else None,
    )


def sentence_loss(sentences: Tensor, words: Tensor, targets: list[Target]) -> Tensor:
    """Summed over the batch. `words` is padded: sentence by word by column."""
    flags, severity, kind, content_type = (torch.tensor([target[n] for target in targets]) for n in range(4))
    edges = torch.tensor([target.edges + [False] * (words.shape[1] - len(target.edges)) for target in targets])

    trouble, is_trouble, known = _spans(
        words[..., reading.TROUBLE], edges, [t.trouble for t in targets], reading.TROUBLE_WORDS
    )
    trouble_loss = ((trouble.logsumexp(1) - (trouble * is_trouble).sum(1)) * known).sum()

    # Each subject should score above zero and every other span below it.
    subject, is_subject, known = _spans(
        words[..., reading.SUBJECT], edges, [t.subjects for t in targets], reading.SUBJECT_WORDS
    )
    wrong = functional.softplus(subject.masked_fill(is_subject, _NEVER).logsumexp(1))
    subject_loss = ((wrong + (functional.softplus(-subject) * is_subject).sum(1)) * known).sum()

    return (
        (_binary(sentences[:, reading.FLAGS], flags.float()) * _WEIGHTS).sum()
        + 4 * _binary(sentences[:, reading.SEVERITY], severity.float()).sum()
        + 0.5 * functional.cross_entropy(sentences[:, reading.KIND], kind, reduction="sum")
        + 0.2 * functional.cross_entropy(sentences[:, reading.CONTENT_TYPE], content_type, reduction="sum")
        + 0.5 * trouble_loss
        + 0.25 * subject_loss
    )


def _binary(scores: Tensor, truth: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(scores, truth.clamp(min=0), reduction="none") * (truth >= 0)


def _spans(scores: Tensor, edges: Tensor, true: list, longest: int) -> tuple[Tensor, Tensor, Tensor]:
    """Every span's score, as `reading` works it out; which are the true ones; and which rows say."""

    def windows(values: Tensor) -> Tensor:
        return functional.pad(values, (0, longest - 1)).unfold(1, longest, 1)

    spans = scores[..., :1] + windows(scores[..., 1]) + windows(scores[..., 2]).cumsum(2)
    spans = spans.masked_fill(~(edges[..., None] & windows(edges)), _NEVER)
    is_true = torch.zeros_like(spans, dtype=torch.bool)
    for row, found in enumerate(true):
        for first, more in found or ():
            is_true[row, first, more] = True
    return spans.flatten(1), is_true.flatten(1), torch.tensor([found is not None for found in true])
