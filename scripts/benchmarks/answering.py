"""How fast a trained model answers: one question at a time, and a whole file.

python -m scripts.benchmarks.answering RUN FILE
"""

import time
from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from scripts.benchmarks.measuring import print_header, print_row
from squadxl import Reader
from squadxl.data.readers.reading import read_dataset


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("file", type=Path)
    options = parser.parse_args()
    examples, reader = read_dataset(options.file).examples, Reader.load(options.run)
    reader.answer("Who?", "Nobody.")

    milliseconds = []
    for example in examples[:: max(len(examples) // 300, 1)]:
        began = time.perf_counter()
        reader.answer(example.question, example.context)
        milliseconds.append(1000 * (time.perf_counter() - began))
    began = time.perf_counter()
    reader.answer_batch([each.question for each in examples], [each.context for each in examples])
    rate = len(examples) / (time.perf_counter() - began)

    print_header("One question, median ms", "95th percentile", "A file, questions/s")
    print_row([*(f"{value:.1f}" for value in np.percentile(milliseconds, [50, 95])), f"{rate:.0f}"])


if __name__ == "__main__":
    main()
