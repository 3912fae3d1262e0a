"""Rebuild the shipped weights on one core: `python -m training DATA_FOLDER`."""

import argparse
import sys
from functools import partial
from pathlib import Path

import torch
from safetensors.numpy import load_file

from evaluation.data import DataFolder
from memsync_pipeline.errors import MemsyncError
from memsync_pipeline.settings import load_settings
from memsync_pipeline.text.reader import FirstPass, pull_base_model
from memsync_pipeline.text.reader.base_model import checked_file
from memsync_pipeline.text.reader.first_pass import WEIGHTS_FILE as FIRST_PASS_FILE
from memsync_pipeline.text.reader.reading import WEIGHTS_FOLDER
from memsync_pipeline.text.reader.transformer import (
    GRAPH_FILE,
    PAIR_WEIGHTS_FILE,
    WEIGHTS_FILE,
    Encoder,
    Transformer,
    Vocabulary,
)
from training.adapters import Model, train
from training.calibration import flag_calibration, pair_calibration, save
from training.examples import Pair, Sentence
from training.first_pass import train_first_pass
from training.graph import write_graph
from training.mixture import Mixture

EPOCHS = 4


def _first_pass(rows: Mixture, data: DataFolder, output: Path) -> None:
    """A model is saved first, so that it is calibrated as it will run: rounded and quantised."""
    epoch, file = rows.epoch(0, turns=4), output / FIRST_PASS_FILE
    weights = train_first_pass(*([row for row in epoch if isinstance(row, kind)] for kind in (Sentence, Pair)))
    save(weights, file)
    model = FirstPass(output)
    flags = flag_calibration(model, rows.held_sentences, data)
    save(weights | flags | pair_calibration(model, rows.held_pairs, rows.held_neighbours), file)


def _reader(rows: Mixture, data: DataFolder, output: Path, base: Path) -> None:
    """Sentences and pairs are learnt together, and then each by a set of adapters of its own."""
    shared = Model(base)
    start = train(shared, [rows.epoch(number) for number in range(EPOCHS)])

    def alone(kind: type, epochs: int, pace: float) -> dict:
        later = map(rows.epoch, range(EPOCHS, EPOCHS + epochs))
        shared.load_state_dict({name: torch.from_numpy(array) for name, array in start.items()})
        return train(shared, [[row for row in epoch if isinstance(row, kind)] for epoch in later], pace)

    for_sentences, for_pairs = alone(Sentence, epochs=1, pace=0.5), alone(Pair, epochs=3, pace=1.3)
    save(for_sentences, output / WEIGHTS_FILE)
    save(for_pairs, output / PAIR_WEIGHTS_FILE)
    reader = Transformer(base, output)
    save(for_sentences | flag_calibration(reader, rows.held_sentences, data), output / WEIGHTS_FILE)
    save(for_pairs | pair_calibration(reader, rows.held_pairs, rows.held_neighbours), output / PAIR_WEIGHTS_FILE)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description="Train the first pass and the reader.")
    parser.add_argument("data_folder", type=Path, help="holds train/ and the public sets; see docs/model-card.md")
    parser.add_argument("--only", choices=["first-pass", "reader"])
    parser.add_argument("--output", type=Path, default=WEIGHTS_FOLDER, help="default: the package's weights")
    options = parser.parse_args()
    torch.set_num_threads(1)
    try:
        options.output.mkdir(parents=True, exist_ok=True)
        base = pull_base_model(load_settings().model_folder)
        write_graph(options.output / GRAPH_FILE)
        encoder = Encoder(load_file(checked_file("model.safetensors", base)), options.output, None)
        rows = Mixture(options.data_folder, partial(encoder.embed, vocabulary=Vocabulary(base)))
        if options.only != "reader":
            _first_pass(rows, DataFolder(options.data_folder), options.output)
        if options.only != "first-pass":
            _reader(rows, DataFolder(options.data_folder), options.output, base)
    except (MemsyncError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
