"""Turns a trained model's scores into probabilities and cut-offs, on rows that it has not learnt from."""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from scipy.optimize import minimize
from scipy.special import logit

from evaluation.data import DataFolder
from evaluation.reader import TASKS, half
from memsync_pipeline.text.reader import reading
from memsync_pipeline.text.reader.first_pass import FirstPass
from memsync_pipeline.text.reader.transformer import Transformer
from memsync_pipeline.text.reader.words import split_words
from training.examples import Pair, Sentence

GATE_RECALLS = {
    **{"risk": 0.94, "leaving": 0.9, "over": 0.8, "standing": 0.85, "decision": 0.6},
    **{"private": 0.8, "forward": 0.85, "hedged": 0.6, "promotional": 0.6, "absolute": 0.5},
}
"""The share of each label's rows that the first pass hands to the reader for that label alone."""
RECALL_WEIGHTS = {"private": 4.0, "leaving": 0.7}
"""What a miss costs, in false alarms. `private` guards a promise; a false `leaving` puts a user on a call list."""
ENOUGH = 60
"""Rows with the label, for a content type to get a cut-off of its own."""
MARKED_REQUESTS = 0.055
"""The largest share of plain requests to an assistant that may be taken for risks."""
FIRST_PASS_PRECISION = 0.85
"""Of a relation. A linear model cannot tell most pairs apart, so it speaks only where it is seldom wrong."""
_CUTOFFS = np.arange(0.03, 0.96, 0.01)


def save(weights: dict[str, np.ndarray], file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    save_file({name: np.ascontiguousarray(array, np.float16) for name, array in weights.items()}, file)


def _scale_and_shift(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    def loss(line: np.ndarray) -> float:
        logits = scores * line[0] + line[1]
        return (np.logaddexp(0, logits) - truth * logits).sum() + (line[0] - 1) ** 2 + line[1] ** 2

    return minimize(loss, np.array([1.0, 0.0])).x


def _f_scores(chances: np.ndarray, truth: np.ndarray, recall_weight: float) -> np.ndarray:
    """For each of `_CUTOFFS`. They have soft edges, so that the choice does not hang on a row or two."""
    found = reading.sigmoid(4 * (logit(chances)[None] - logit(_CUTOFFS)[:, None]))
    return (found * truth).sum(axis=1) / (found.sum(axis=1) + recall_weight * truth.sum())


def _sparing_requests(f_scores: np.ndarray, chances: np.ndarray, types: np.ndarray) -> np.ndarray:
    """Each content type's cut-off of `risk`, giving up as little F-score as it takes to mark few enough requests."""
    rows = np.arange(len(f_scores))
    marked = np.array([(chances[types == row, None] >= _CUTOFFS).sum(axis=0) for row in rows]) / len(chances)
    for price in np.arange(0, 20, 0.05):
        chosen = (f_scores - price * marked).argmax(axis=1)
        if marked[rows, chosen].sum() <= MARKED_REQUESTS:
            break
    return _CUTOFFS[chosen]


def _severity_line(scores: np.ndarray, truth: np.ndarray) -> dict[str, np.ndarray]:
    """To the labels' mean and most of their spread. A regression keeps to the middle, and would call nothing grave."""
    scale = 0.85 * truth.std() / scores.std()
    return {"severity_scale": np.array([scale]), "severity_shift": np.array([truth.mean() - scale * scores.mean()])}


def flag_calibration(model: FirstPass | Transformer, rows: list[Sentence], data: DataFolder) -> dict[str, np.ndarray]:
    """Cut-offs are chosen on `rows` and on the tuning halves of the public sets that have the label.

    A content type with enough examples gets its own: a report states trouble far more mildly than a chat does.
    """

    @cache
    def scores_of(*texts: str) -> np.ndarray:
        return model.scores(split_words(texts))[0]

    def chances_and_types(scores: np.ndarray, column: int) -> tuple[np.ndarray, np.ndarray]:
        scale, shift = lines[column]
        return reading.sigmoid(scores[:, column] * scale + shift), scores[:, reading.CONTENT_TYPE].argmax(axis=1)

    lines, cutoffs, gates = [], [], []
    for column, label in enumerate(reading.LABELS):
        scores = scores_of(*(row.text for row in rows))
        truth = np.array([row.labels[label] for row in rows]) >= 0.5
        lines.append(_scale_and_shift(scores[:, column], truth))
        for data_set, gold, field, wanted, _ in TASKS:
            if label == wanted:
                public = half(data, data_set, gold, tuning=True)
                scores = np.vstack([scores, scores_of(*(row["text"] for row in public))])
                truth = np.append(truth, [row[field] for row in public])
        chances, types = chances_and_types(scores, column)
        groups = [
            types == number if truth[types == number].sum() >= ENOUGH else np.arange(len(truth)) < len(rows)
            for number in range(len(reading.CONTENT_TYPES))
        ]
        f_scores = np.array([_f_scores(chances[own], truth[own], RECALL_WEIGHTS.get(label, 1)) for own in groups])
        if label == "risk":
            requests = scores_of(*(row["text"] for row in half(data, "clinc150", "topics", tuning=True)))
            cutoffs.append(_sparing_requests(f_scores, *chances_and_types(requests, column)))
        else:
            cutoffs.append(_CUTOFFS[f_scores.argmax(axis=1)])
        if recall := GATE_RECALLS.get(label):
            gates.append(np.minimum(cutoffs[-1], [np.quantile(chances[own & truth], 1 - recall) for own in groups]))
        else:
            gates.append(np.full(len(groups), np.inf))
    scales, shifts = np.transpose(lines)
    rated = [place for place, row in enumerate(rows) if row.severity is not None]
    severities = scores_of(*(row.text for row in rows))[rated, reading.SEVERITY]
    return _severity_line(severities, logit([rows[place].severity for place in rated])) | {
        "flag_scale": scales,
        "flag_shift": shifts,
        "flag_cutoffs": np.transpose(cutoffs),
        "gate_cutoffs": np.transpose(gates),
    }


def pair_calibration(
    model: FirstPass | Transformer, pairs: list[Pair], neighbours: list[Pair]
) -> dict[str, np.ndarray]:
    """Probabilities are for `pairs`, where each relation is common. Most `neighbours` are unrelated."""

    def scored(rows: list[Pair]) -> tuple[np.ndarray, np.ndarray]:
        truth = np.array([reading.RELATIONS.index(pair.relation) for pair in rows])
        return model.pair_scores([(pair.earlier, pair.later) for pair in rows]), truth

    def loss(line: np.ndarray) -> float:
        chances = reading.softmax(scores * line[0] + line[1:])
        return -np.log(chances[np.arange(len(truth)), truth]).sum() + (line[1:] ** 2).sum()

    scores, truth = scored(pairs)
    scale, *shifts = minimize(loss, np.array([1.0] + [0.0] * len(reading.RELATIONS))).x
    cutoffs = np.full(len(reading.RELATIONS), 0.5)
    if isinstance(model, FirstPass):
        scores, truth = scored(neighbours)
        for number, chances in enumerate(reading.softmax(scores * scale + shifts).T):
            sure = (
                c
                for c in _CUTOFFS
                if (truth[chances >= c] == number).sum() >= FIRST_PASS_PRECISION * ((chances >= c).sum() + 1)
            )
            cutoffs[number] = max(0.5, next(sure, np.inf))
    return {"pair_scale": np.array([scale]), "pair_shift": np.array(shifts), "pair_cutoffs": cutoffs}
