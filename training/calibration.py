"""Turns a trained model's scores into probabilities and cut-offs, on rows that it has not learnt from."""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from scipy.optimize import minimize, minimize_scalar
from scipy.special import logit

from evaluation.data import DataFolder
from evaluation.reader import TASKS, half
from memsync_pipeline.text.reader import reading
from memsync_pipeline.text.reader.first_pass import FirstPass
from memsync_pipeline.text.reader.transformer import Transformer
from memsync_pipeline.text.reader.words import split_words
from training.examples import GATED, Pair, Sentence

GATE_RECALL = 0.98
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


def _best_cutoff(chances: np.ndarray, truth: np.ndarray, recall_weight: float = 1) -> float:
    """By F-score, with soft edges, so that the choice does not hang on a row or two."""
    found = reading.sigmoid(4 * (logit(chances)[None] - logit(_CUTOFFS)[:, None]))
    return _CUTOFFS[((found * truth).sum(axis=1) / (found.sum(axis=1) + recall_weight * truth.sum())).argmax()]


def flag_calibration(model: FirstPass | Transformer, rows: list[Sentence], data: DataFolder) -> dict[str, np.ndarray]:
    """Cut-offs are chosen on `rows` and on the tuning halves of the public sets that have the label.

    A content type with enough examples gets its own: a report states trouble far more mildly than a chat does.
    """

    @cache
    def scores_of(*texts: str) -> np.ndarray:
        return model.scores(split_words(texts))[0]

    lines, cutoffs = [], np.zeros((len(reading.CONTENT_TYPES), reading.FLAGS.stop))
    for column, label in enumerate((*reading.LABELS, "gate")):
        scores = scores_of(*(row.text for row in rows))
        truth = np.array([row.gate if label == "gate" else row.labels[label] for row in rows]) >= 0.5
        scale, shift = _scale_and_shift(scores[:, column], truth)
        lines.append((scale, shift))
        for data_set, gold, field, wanted, _ in TASKS:
            if label == wanted or (label == "gate" and wanted in GATED):
                public = half(data, data_set, gold, tuning=True)
                scores = np.vstack([scores, scores_of(*(row["text"] for row in public))])
                truth = np.append(truth, [row[field] for row in public])
        chances = reading.sigmoid(scores[:, column] * scale + shift)
        types = scores[:, reading.CONTENT_TYPE].argmax(axis=1)
        for number in range(len(reading.CONTENT_TYPES)):
            own = types == number if truth[types == number].sum() >= ENOUGH else np.arange(len(truth)) < len(rows)
            if label == "gate":
                cutoffs[number, column] = np.quantile(chances[own & truth], 1 - GATE_RECALL)
            else:
                cutoffs[number, column] = _best_cutoff(chances[own], truth[own], RECALL_WEIGHTS.get(label, 1))

    requests = scores_of(*(row["text"] for row in half(data, "clinc150", "topics", tuning=True)[::2]))
    risk, chat = reading.LABELS.index("risk"), reading.CONTENT_TYPES.index("conversation")
    chances = reading.sigmoid(requests[:, risk] * lines[risk][0] + lines[risk][1])
    types = requests[:, reading.CONTENT_TYPE].argmax(axis=1)
    while cutoffs[chat, risk] < 0.9 and (chances >= cutoffs[types, risk]).mean() > MARKED_REQUESTS:
        cutoffs[chat, risk] += 0.01
    return dict(zip(("flag_scale", "flag_shift"), np.array(lines).T, strict=True)) | {"flag_cutoffs": cutoffs}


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
