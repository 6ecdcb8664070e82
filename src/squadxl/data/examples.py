"""Questions as they were read from a file, whatever its layout."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from squadxl.data.text.languages import UNSPACED_CHARACTER
from squadxl.errors import SquadxlError, first_few

# A file is taken as misread if under this share of its answers are words of their contexts.
_LEAST_SHARE_FOUND = 0.1
_LEAST_ANSWERS_TO_JUDGE = 3


class Gold(NamedTuple):
    """A labelled answer.

    Args:
        text: The answer, which is `context[start : start + len(text)]`.
        start: Its first character in the context, or None where the text is not there.
    """

    text: str
    start: int | None


class Example(NamedTuple):
    """One question on one context. Change it with `_replace`.

    Args:
        id: Unique within its file.
        question: The question's text.
        context: The passage, exactly as given.
        answers: The gold answers. `()` is unanswerable, and None is unlabelled.
        title: Of the article that the context is from.

    Examples:
        >>> Example("q1", "Who won?", "So Ada won.", (Gold("Ada", 3),)).golds
        ['Ada']
    """

    id: str
    question: str
    context: str
    answers: tuple[Gold, ...] | None = None
    title: str = ""

    @property
    def golds(self) -> list[str]:
        """The texts of the answers."""
        return [answer.text for answer in self.answers or ()]


def contexts_of(examples: Iterable[Example]) -> list[str]:
    """Each once, in the order of its first question."""
    return list(dict.fromkeys(example.context for example in examples))


class Problem(NamedTuple):
    id: str
    place: str
    kind: str
    detail: str


@dataclass(frozen=True)
class Dataset:
    path: Path
    sha256: str
    examples: list[Example]
    problems: list[Problem] = field(default_factory=list)
    markers: frozenset[str] = frozenset()  # answers that stood for no answer, such as CANNOTANSWER
    keys: tuple[str, ...] = ()  # the names of the file's keys or columns

    def require_labels(self) -> "Dataset":
        """Refuses a file whose answers are missing, withheld or misread."""
        unlabelled = [example.id for example in self.examples if example.answers is None]
        keys = f" The file has {first_few(self.keys, 30)}." if self.keys else ""
        elsewhere = f"{keys} If one of them holds the answers, {mapping_advice('answer')}."
        if unlabelled and len(unlabelled) == len(self.examples):
            raise SquadxlError(
                f"{self.path}: no question has an answer and none is marked unanswerable, so it "
                "cannot be trained on or scored. It has no answers field, or its answers are "
                f"withheld; squadxl predict needs none.{elsewhere} If every question is "
                "unanswerable, set is_impossible to true in each."
            )
        if unlabelled:
            raise SquadxlError(
                f"{self.path}: {len(unlabelled):,} of {len(self.examples):,} questions are "
                f"unlabelled ({first_few(unlabelled)}): their answers are absent, withheld or not "
                "accepted, so they cannot be trained on or scored. Label them, or remove their "
                "rows; squadxl check lists where they are. Removing rows renumbers questions that "
                "have no id, so predict again after it."
            )
        answerable = [example for example in self.examples if example.answers]
        lost = [
            e for e in answerable if not any(is_whole_words(g, e.context) for g in e.answers or ())
        ]
        found = len(answerable) - len(lost)
        if len(lost) >= _LEAST_ANSWERS_TO_JUDGE and found < _LEAST_SHARE_FOUND * len(answerable):
            raise SquadxlError(
                f"{self.path} seems misread: only {found:,} of {len(answerable):,} answers are "
                f"words of their contexts. It gives {first_few(e.golds[0] for e in lost)} as "
                "answers. Each must be text of the context, or its start and one past its end in "
                f"characters.{elsewhere}"
            )
        return self

    def without_markers(self, predictions: list[str]) -> list[str]:
        """A system that predicts this file's word for no answer has abstained."""
        return ["" if text.strip() in self.markers else text for text in predictions]


def is_whole_words(gold: Gold, context: str) -> bool:
    """A misread "1" is inside many a year, and a misread range cuts words."""
    if gold.start is None:
        return False
    edges = (context[at - 1 : at + 1] for at in (gold.start, gold.start + len(gold.text)) if at)
    return not any(len(e) == 2 and e.isalnum() and not UNSPACED_CHARACTER.search(e) for e in edges)


def mapping_advice(field: str) -> str:
    return f"name it with --columns {field}=NAME (in training, +data.columns.{field}=NAME)"


def summarise_problems(path: Path, problems: list[Problem]) -> str:
    counts = Counter(problem.kind for problem in problems)
    return f"{path}: " + "; ".join(f"{kind}: {count:,}" for kind, count in counts.items())
