"""Those of every command that opens a trained model."""

from argparse import Action, ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from squadxl.inference.answers import PLAIN_THRESHOLD

if TYPE_CHECKING:
    from squadxl.inference.reader import Reader


def add_model_options(parser: ArgumentParser, *, several: bool = True) -> Action:
    """Returns the argument RUN."""
    what = "a run folder, a checkpoint, an export or hf:NAME"
    if several:
        what += "; several are an ensemble"
    runs = parser.add_argument(
        "runs", metavar="RUN", type=Path, nargs="+" if several else 1, help=what
    )
    parser.add_argument(
        "--vectors", type=Path, help="where the word vectors are, if they have moved"
    )
    parser.add_argument(
        "--trust",
        metavar="CLASS",
        action="append",
        default=[],
        help="a class from outside squadxl that may be imported, such as my_package.MyModel",
    )
    parser.add_argument("--device", default="auto", help="auto (the default), cpu, cuda or cuda:N")
    return runs


def add_answering_options(parser: ArgumentParser) -> None:
    def threshold(text: str) -> float | str:
        return text if text == "tuned" else float(text)

    parser.add_argument(
        "--threshold",
        type=threshold,
        help="abstain where the no-answer probability is over this (default 0.5); "
        "'tuned' takes the one that was best on the run's dev set",
    )
    parser.add_argument(
        "--max-answer-tokens",
        metavar="N",
        type=int,
        help="the longest answer, in place of the run's max_answer_tokens",
    )
    parser.add_argument(
        "--language", metavar="CODE", help="read and score in this, in place of the run's"
    )


def load_reader(options: Namespace) -> "Reader":
    # torch is slow to import; --help need not wait.
    from squadxl.inference.reader import Reader
    from squadxl.runtime.hardware import keep_freed_memory

    keep_freed_memory()  # it is set for the whole process, so Reader leaves it to the commands
    return Reader.load(
        *options.runs,
        vectors=options.vectors,
        trust=options.trust,
        device=options.device,
        max_answer_tokens=getattr(options, "max_answer_tokens", None),
        language=getattr(options, "language", None),
    )


@contextmanager
def answering(options: Namespace) -> Iterator["Reader"]:
    """The reader, with a GPU's fp32 meaning fp32. A command owns the process's flags."""
    from squadxl.runtime.hardware import without_tf32

    reader = load_reader(options)
    with without_tf32(reader._members[0].device.type):
        yield reader


def chosen_threshold(options: Namespace, reader: "Reader") -> float:
    from squadxl.inference.reader import check_threshold

    if options.threshold is None:
        return PLAIN_THRESHOLD
    if options.threshold == "tuned":
        return reader.tuned_threshold
    return check_threshold(options.threshold)
