"""Print the quality table as Markdown: `python -m evaluation DATA_FOLDER`."""

import argparse
import sys
from pathlib import Path

from evaluation import brief, coverage, reader, search, signals, themes, topics, trackers, trends
from evaluation.data import DataFolder
from evaluation.scores import markdown_table
from memsync_pipeline.errors import MemsyncError

PARTS = {
    "topics": [topics.default_embedder],
    "minilm": [topics.minilm],
    "batches": [topics.batches],
    "themes": [topics.themes],
    "languages": [topics.languages],
    "parents": [themes.parents],
    "large": [themes.coverage_and_stability],
    "spikes": [trends.spikes, trends.loans],
    "trends": [trends.false_alarms, trends.planted],
    "changelog": [trends.changelog],
    "reader": [reader.public_sets],
    "fresh": [reader.fresh_sets],
    "facts": [signals.fact_updates],
    "risks": [signals.risks],
    "coverage": [coverage.coverage],
    "brief": [brief.events],
    "trackers": [trackers.intents, trackers.products],
    "search": [search.reasons, search.recall],
}


def main(arguments: list[str] | None = None) -> int:
    """0 once every part has been scored, whether or not it meets its targets; 1 if a part could not run."""
    parser = argparse.ArgumentParser(prog="python -m evaluation", description="Score the product on labelled data.")
    parser.add_argument("data_folder", type=Path, help="holds one folder for each data set; see docs/quality.md")
    parser.add_argument("--only", action="append", choices=PARTS, help="run this part alone; may be repeated")
    options = parser.parse_args(arguments)
    if not options.data_folder.is_dir():
        parser.error(f"{options.data_folder} is not a folder. docs/quality.md describes the data that is needed.")

    scores, status = [], 0
    for name in options.only or PARTS:
        print(f"Scoring {name}", file=sys.stderr)
        try:
            for part in PARTS[name]:
                scores.extend(part(DataFolder(options.data_folder)))
        except MemsyncError as error:
            print(f"Could not score {name}: {error}", file=sys.stderr)
            status = 1
    print(markdown_table(scores))
    if any("†" in score.measure for score in scores):
        print("\n† Model-labelled: one language model labelled the rows, and no person checked them.")
    return status


if __name__ == "__main__":
    sys.exit(main())
