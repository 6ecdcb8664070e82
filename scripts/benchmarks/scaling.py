"""Whether time and memory grow faster than the input: a file, and a document, ten times over.

python -m scripts.benchmarks.scaling TRAINING_FILE [--models txl bidaf]
"""

import itertools
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path

import numpy as np

from scripts.benchmarks.configs import settings_of
from scripts.benchmarks.measuring import in_fresh_process, peak_megabytes, print_header, print_row
from squadxl.data.corpus import tokenize
from squadxl.data.examples import Example
from squadxl.data.readers.reading import read_dataset
from squadxl.data.text.vocabulary import Vocabulary
from squadxl.data.vectors.table import WordVectors
from squadxl.data.writers import write_squad
from squadxl.inference.predictor import Predictor, TrainedModel
from squadxl.runtime.hardware import keep_freed_memory

MODELS = ["bidaf", "txl_small", "txl", "qanet_small", "qanet_xl_small"]


def cost(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds, and the peak memory of the whole process."""
    tokenize([Example("", "Who?", "Nobody")])  # loads spaCy
    began = time.perf_counter()
    work()
    return time.perf_counter() - began, peak_megabytes()


def write_copies(source: Path, copies: int, path: Path) -> None:
    """Each copy's contexts differ, so that none is tokenised only once for all."""
    examples = read_dataset(source).examples
    made = [
        each._replace(id=f"{each.id}-{n}", context=contexts[each.context])
        for n in range(copies)
        for contexts in [{e.context: f"{e.context} {n}" for e in examples}]
        for each in examples
    ]
    write_squad(path, made)


def prepare_file(path: Path) -> tuple[float, float]:
    return cost(lambda: tokenize(read_dataset(path).examples))


def document_of(source: Path, tokens: int) -> str:
    contexts = dict.fromkeys(each.context for each in read_dataset(source).examples)
    text = " ".join(itertools.islice(itertools.cycle(contexts), tokens // 20))
    return text[: tokenize([Example("", "", text)]).characters_of(0, 0, tokens - 1)[1]]


def answer_document(model: str, document: str) -> tuple[float, float]:
    """As squadxl.predict does it. Untrained weights cost what trained ones do."""
    keep_freed_memory()
    architecture, vectors = settings_of(f"model={model}").architecture, WordVectors.random(300)
    member = TrainedModel(architecture.build(300).eval(), architecture, Vocabulary([]), vectors)
    examples = [Example("", "Who wrote the first of these books?", document)]
    return cost(
        lambda: Predictor([member], examples, tokenize(examples)).predict()[0].answer.n_best[0]
    )


def compare(label: str, small: tuple[float, float], large: tuple[float, float]) -> None:
    print_row([label, f"{small[0]:.2f}", f"{large[0]:.1f}", f"{small[1]:,.0f}", f"{large[1]:,.0f}"])


def compare_files(source: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        paths = {copies: Path(scratch) / f"{copies}.json" for copies in (1, 10)}
        for copies, path in paths.items():
            in_fresh_process(write_copies, source, copies, path)
        costs = [in_fresh_process(prepare_file, path) for path in paths.values()]
    compare("reading and tokenising the file", *costs)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--documents-only", action="store_true")
    parser.add_argument("--passes", type=int, default=3, help="a document; the median is shown")
    options = parser.parse_args()
    print_header("Work", "Seconds", "At ten times", "Peak MB", "At ten times")
    if not options.documents_only:
        compare_files(options.file)
    documents = [in_fresh_process(document_of, options.file, n) for n in (10_000, 100_000)]
    for model in options.models:
        passes = [
            [in_fresh_process(answer_document, model, each) for each in documents]
            for _ in range(options.passes)
        ]
        compare(f"`{model}` on 10,000 tokens", *np.median(passes, axis=0))


if __name__ == "__main__":
    main()
