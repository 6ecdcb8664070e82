"""Those of every command that reads a file of questions."""

from argparse import Action, ArgumentParser, Namespace
from typing import Any

from squadxl.data.examples import Dataset, contexts_of
from squadxl.data.text.languages import ENGLISH, find_language, refuse_unspaced
from squadxl.errors import quote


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
