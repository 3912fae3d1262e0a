"""Rebuild the shipped weights on one core: `python -m training DATA_FOLDER`."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from evaluation.data import DataFolder
from memsync_pipeline.errors import MemsyncError
from memsync_pipeline.settings import load_settings
from memsync_pipeline.text.reader import FirstPass, load_reader, pull_base_model
from memsync_pipeline.text.reader.first_pass import WEIGHTS_FILE as FIRST_PASS_FILE
from memsync_pipeline.text.reader.reading import WEIGHTS_FOLDER
from memsync_pipeline.text.reader.transformer import GRAPH_FILE, WEIGHTS_FILE, Transformer
from training.adapters import train_reader
from training.calibration import flag_calibration, pair_calibration, save
from training.examples import Pair, Sentence
from training.first_pass import train_first_pass
from training.graph import write_graph
from training.mixture import Mixture

EPOCHS = 4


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
    epoch = rows.epoch(0, turns=4)
    weights = train_first_pass(*([row for row in epoch if isinstance(row, kind)] for kind in (Sentence, Pair)))
    _write(weights, output / FIRST_PASS_FILE, lambda: FirstPass(output), rows, data)


def _reader(rows: Mixture, data: Path, output: Path, base: Path) -> None:
    weights = train_reader(base, [rows.epoch(number) for number in range(EPOCHS)])
    write_graph(output / GRAPH_FILE)
    _write(weights, output / WEIGHTS_FILE, lambda: Transformer(base, output), rows, data)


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
        rows = Mixture(options.data_folder, load_reader(base).embed)
        if options.only != "reader":
            _first_pass(rows, options.data_folder, options.output)
        if options.only != "first-pass":
            _reader(rows, options.data_folder, options.output, base)
    except (MemsyncError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
