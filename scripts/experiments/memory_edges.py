"""Splits the memory's effect by where the answer lies in its segment. It needs the run folders.

python -m scripts.experiments.memory_edges NEW_WIKI_FILE [--runs runs/experiments]
"""

import json
from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from scripts.experiments.recording import MEMORY_EDGES
from scripts.experiments.study import ARM_SEEDS, MEMORIES, SEGMENTS, TEST_SET
from squadxl.data.batching.segment_plans import Cuts
from squadxl.data.corpus import NO_LABEL, Corpus, tokenize
from squadxl.data.readers.reading import read_dataset
from squadxl.files.atomic import write_json

NEAR = 8  # tokens


def follows_a_cut(corpus: Corpus, segment: int) -> np.ndarray:
    """Whether each first answer crosses a cut, or starts among the NEAR tokens after one."""
    lengths = corpus.context_lengths
    size = Cuts(lengths, lengths * 0, segment, 0).size
    first, last = corpus.labels.T - 1  # slot 0 is the null
    cut = last // size * size
    return (corpus.labels[:, 0] != NO_LABEL) & (cut > 0) & (first < cut + NEAR)


def _forced_f1(run: Path, ids: list[str]) -> list[float]:
    lines = (run / "tests" / TEST_SET / "questions.jsonl").read_bytes().splitlines()
    scores = {row["id"]: row["forced_f1"] for row in map(json.loads, lines)}
    return [100 * scores[each] for each in ids]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path, help=f"the file of {TEST_SET}")
    parser.add_argument("--runs", type=Path, default=Path("runs/experiments"))
    options = parser.parse_args()
    examples = read_dataset(options.questions).examples
    corpus, ids, found = tokenize(examples), [each.id for each in examples], {}
    for segment in SEGMENTS:
        folders = (options.runs / f"study/memory/{segment}-{each}" for each in MEMORIES)
        without, with_it = (
            np.mean([_forced_f1(folder / f"seed{seed}", ids) for seed in ARM_SEEDS], 0)
            for folder in folders
        )
        gain, near = with_it - without, follows_a_cut(corpus, segment)
        figures = {"share": near.mean(), "near": gain[near].mean(), "other": gain[~near].mean()}
        found[str(segment)] = {key: round(float(value), 4) for key, value in figures.items()}
    write_json(MEMORY_EDGES, found)


if __name__ == "__main__":
    main()
