"""Rebuild the shipped weights on one core: `python -m training DATA_FOLDER`."""

import argparse
import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from evaluation.data import DataFolder
from memsync_pipeline.errors import MemsyncError
from memsync_pipeline.settings import load_settings
from memsync_pipeline.text.reader import FirstPass, load_reader, pull_base_model
from memsync_pipeline.text.reader.first_pass import WEIGHTS_FILE as FIRST_PASS_FILE
from memsync_pipeline.text.reader.reading import WEIGHTS_FOLDER
from memsync_pipeline.text.reader.transformer import GRAPH_FILE, WEIGHTS_FILE, Transformer
from training.adapters import Model, train_round
from training.calibration import flag_calibration, pair_calibration, save
from training.examples import Pair, Sentence
from training.first_pass import train_first_pass
from training.graph import write_graph
from training.mixture import Mixture

CHECKPOINTS = Path("build/training")


class Round(NamedTuple):
    """Each goes on from the last, with rows that were written for the errors seen so far."""

    epochs: range
    rate: float
    head_rate: float
    decay: float
    added: tuple[str, ...]
    """Folders under data/. One that is named twice is read twice in an epoch."""
    drawn: int
    share: float = 1
    """Of each epoch's rows, taken at random."""
    first_share: float = 1
    """Likewise of the first round's rows, which it has seen most."""


_ADDED = ("round2", "round3", "round4")
_ALL = (*_ADDED, "round5", "round6", "timelines")
ROUNDS = [
    Round(range(2), rate=5e-3, head_rate=5e-3, decay=0, added=(), drawn=4500),
    Round(range(2, 3), rate=2.5e-3, head_rate=2.5e-3, decay=0.15, added=("round2", "round2"), drawn=3500),
    Round(range(3, 5), rate=2.5e-3, head_rate=2.5e-3, decay=0.1, added=("round2", "round3"), drawn=4000),
    Round(range(5, 9), rate=1.6e-3, head_rate=4e-4, decay=0.08, added=_ADDED, drawn=4000),
    Round(range(9, 10), rate=5e-4, head_rate=1e-4, decay=0, added=_ADDED + ("round5",) * 12, drawn=4000, share=0.3),
    Round(range(10, 14), 1.4e-3, 4e-4, decay=0.08, added=_ALL, drawn=1500, first_share=0.45),
]


def _write(
    weights: dict[str, np.ndarray], file: Path, load: Callable[[], FirstPass | Transformer], rows: Mixture, data: Path
) -> None:
    """Calibrate the model as it will run, rounded and quantised."""
    save(weights, file)
    model = load()
    flags = flag_calibration(model, rows.held_sentences, DataFolder(data))
    save(weights | flags | pair_calibration(model, rows.held_pairs, rows.held_neighbours), file)
    print(f"Wrote {file}", file=sys.stderr)


def _first_pass(rows: Mixture, data: Path, output: Path) -> None:
    epoch = rows.epoch(0, added=_ALL, drawn=3000, turns=4)
    weights = train_first_pass(*([row for row in epoch if isinstance(row, kind)] for kind in (Sentence, Pair)))
    _write(weights, output / FIRST_PASS_FILE, lambda: FirstPass(output), rows, data)


def _reader(rows: Mixture, data: Path, output: Path, from_round: int) -> None:
    base = pull_base_model(load_settings().model_folder)
    model = Model(base)
    CHECKPOINTS.mkdir(parents=True, exist_ok=True)
    if from_round > 1:
        model.load_state_dict(torch.load(CHECKPOINTS / f"round{from_round - 1}.pt"))
    for number, plan in list(enumerate(ROUNDS, 1))[from_round - 1 :]:
        print(f"Round {number} of {len(ROUNDS)}", file=sys.stderr)
        epochs = [rows.epoch(n, added=plan.added, drawn=plan.drawn, first_share=plan.first_share) for n in plan.epochs]
        chance = random.Random(0)
        epochs = [[row for row in epoch if chance.random() < plan.share] for epoch in epochs]
        train_round(model, epochs, plan.rate, plan.head_rate, plan.decay)
        torch.save(model.state_dict(), CHECKPOINTS / f"round{number}.pt")
    write_graph(output / GRAPH_FILE)
    _write(model.arrays(), output / WEIGHTS_FILE, lambda: Transformer(base, output), rows, data)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description="Train the first pass and the reader.")
    parser.add_argument("data_folder", type=Path, help="holds train/ and the public sets; see docs/model-card.md")
    parser.add_argument("--only", choices=["first-pass", "reader"])
    parser.add_argument("--from-round", type=int, default=1, help=f"resume the reader from its state in {CHECKPOINTS}")
    parser.add_argument("--output", type=Path, default=WEIGHTS_FOLDER, help="default: the package's weights")
    options = parser.parse_args()
    torch.set_num_threads(1)
    try:
        options.output.mkdir(parents=True, exist_ok=True)
        rows = Mixture(options.data_folder, load_reader(pull_base_model(load_settings().model_folder)).embed)
        if options.only != "reader":
            _first_pass(rows, options.data_folder, options.output)
        if options.only != "first-pass":
            _reader(rows, options.data_folder, options.output, options.from_round)
    except (MemsyncError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
