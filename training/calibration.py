"""Turns a trained model's scores into probabilities and cut-offs, on rows that it has not learnt from."""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from scipy.optimize import minimize, minimize_scalar

from evaluation.data import DataFolder
from evaluation.reader import TASKS, half
from memsync_pipeline.text.reader import reading
from memsync_pipeline.text.reader.first_pass import FirstPass
from memsync_pipeline.text.reader.transformer import Transformer
from memsync_pipeline.text.reader.words import split_words
from training.examples import Pair, Sentence

GATE_RECALL = 0.98
PRIVATE_RECALL = 0.95
"""The label guards a promise of privacy, so a miss costs more than a false alarm."""
MARKED_REQUESTS = 0.05
"""The largest share of plain requests to an assistant that may be taken for risks."""
FIRST_PASS_PRECISION = 0.85
"""Of a relation. A linear model cannot tell most pairs apart, so it speaks only where it is seldom wrong."""
_CUTOFFS = np.arange(0.05, 0.96, 0.025)


def save(weights: dict[str, np.ndarray], file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    save_file({name: np.ascontiguousarray(array, np.float16) for name, array in weights.items()}, file)


def _scale_and_shift(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    def loss(line: np.ndarray) -> float:
        logits = scores * line[0] + line[1]
        return (np.logaddexp(0, logits) - truth * logits).sum() + (line[0] - 1) ** 2 + line[1] ** 2

    return minimize(loss, np.array([1.0, 0.0])).x


def _f1_by_cutoff(chances: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """With soft edges, so that the best cut-off does not hang on a row or two."""
    found = reading.sigmoid((chances[None] - _CUTOFFS[:, None]) * 25)
    return 2 * (found * truth).sum(axis=1) / (found.sum(axis=1) + truth.sum())


def flag_calibration(model: FirstPass | Transformer, rows: list[Sentence], data: DataFolder) -> dict[str, np.ndarray]:
    """A cut-off is the best on average over `rows` and the tuning halves of the public sets that have its label."""

    @cache
    def scores_of(*texts: str) -> np.ndarray:
        return model.scores(split_words(texts))[0]

    scores = scores_of(*(row.text for row in rows))
    found = []
    for column, label in enumerate((*reading.LABELS, "gate")):
        truth = np.array([row.gate if label == "gate" else row.labels[label] for row in rows]) >= 0.5
        scale, shift = _scale_and_shift(scores[:, column], truth)
        chances = reading.sigmoid(scores[:, column] * scale + shift)
        if label in ("gate", "private"):
            cutoff = np.quantile(chances[truth], 1 - (GATE_RECALL if label == "gate" else PRIVATE_RECALL))
        else:
            curve = _f1_by_cutoff(chances, truth)
            for data_set, gold, field, _, _ in (task for task in TASKS if task[3] == label and task[4]):
                public = half(data, data_set, gold, tuning=True)
                theirs = reading.sigmoid(scores_of(*(row["text"] for row in public))[:, column] * scale + shift)
                curve += _f1_by_cutoff(theirs, np.array([row[field] for row in public]))
            cutoff = _CUTOFFS[curve.argmax()]
        if label == "risk":
            requests = scores_of(*(row["text"] for row in half(data, "clinc150", "topics", tuning=True)[::2]))
            cutoff = max(cutoff, np.quantile(reading.sigmoid(requests[:, column] * scale + shift), 1 - MARKED_REQUESTS))
        found.append((scale, shift, cutoff))
    return dict(zip(("flag_scale", "flag_shift", "flag_cutoffs"), np.array(found).T, strict=True))


def pair_calibration(model: FirstPass | Transformer, pairs: list[Pair]) -> dict[str, np.ndarray]:
    scores = model.pair_scores([(pair.earlier, pair.later) for pair in pairs])
    truth = np.array([reading.RELATIONS.index(pair.relation) for pair in pairs])

    def loss(scale: float) -> float:
        return -np.log(reading.softmax(scores * scale)[np.arange(len(truth)), truth]).sum()

    scale = minimize_scalar(loss, bounds=(0.2, 3)).x
    cutoffs = np.full(len(reading.RELATIONS), 0.5)
    if isinstance(model, FirstPass):
        chances = reading.softmax(scores * scale)[:, 1:]
        right, sureness = chances.argmax(axis=1) + 1 == truth, chances.max(axis=1)
        precise = (c for c in _CUTOFFS if right[sureness >= c].sum() >= FIRST_PASS_PRECISION * (sureness >= c).sum())
        cutoffs[:] = max(0.5, next(precise, 1))
    return {"pair_scale": np.array([scale]), "pair_cutoffs": cutoffs}
