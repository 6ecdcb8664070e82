"""The command-line options that several commands share."""

from argparse import Action, ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from squadxl.data.examples import Dataset, contexts_of
from squadxl.data.text.languages import ENGLISH, find_language, refuse_unspaced
from squadxl.errors import quote
from squadxl.inference.answers import PLAIN_THRESHOLD

if TYPE_CHECKING:
    from squadxl.inference.reader import Reader


class _Pairs(Action):
    """Gathers FIELD=NAME pairs, given with commas between them or with the flag repeated."""

    def __call__(
        self, parser: ArgumentParser, options: Namespace, text: Any, flag: str | None = None
    ) -> None:
        pairs = dict(getattr(options, self.dest))
        for pair in text.split(","):
            field, _, name = pair.partition("=")
            if not name:
                parser.error(f"{flag} takes FIELD=NAME, as in context=review, not {quote(pair)}")
            pairs[field.strip()] = name.strip()
        setattr(options, self.dest, pairs)


def add_columns_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--columns",
        metavar="FIELD=NAME,...",
        action=_Pairs,
        default={},
        help="the file's own names for its columns or keys, such as context=review,answer=span",
    )


def add_language_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--language", metavar="CODE", help="as data.language: en (default), de, zh and others"
    )


def chosen_language(given: str | None, dataset: Dataset) -> str:
    """The default is refused where it would give wrong scores."""
    if given is None:
        remedy = "Give --language zh, ja, ko, th or xx; or en, to read it as English after all."
        refuse_unspaced(contexts_of(dataset.examples), remedy)
    return find_language(given or ENGLISH).code


def add_model_options(parser: ArgumentParser, *, several: bool = True) -> None:
    what = "a run folder, a checkpoint or an export" + ("; several are an ensemble" * several)
    parser.add_argument("runs", metavar="RUN", type=Path, nargs="+" if several else 1, help=what)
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
