"""Questions as they were read from a file, whatever its layout."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from squadxl.data.layouts.columns import mapping_advice
from squadxl.errors import SquadxlError, first_few


class Gold(NamedTuple):
    text: str
    start: int | None  # in characters of the context as given; None where the text is not there


class Example(NamedTuple):
    id: str
    question: str
    context: str
    answers: tuple[Gold, ...] | None = None  # () is unanswerable; None is unlabelled
    title: str = ""

    @property
    def golds(self) -> list[str]:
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
        unlabelled = [example.id for example in self.examples if example.answers is None]
        if unlabelled:
            found = f" The file has {first_few(self.keys, 30)}." if self.keys else ""
            raise SquadxlError(
                f"{self.path}: {len(unlabelled)} of {len(self.examples)} questions have no answers "
                f"field ({first_few(unlabelled)}), so they cannot be trained on or scored.{found} "
                "Add a key or column named answer (empty where there is none), or "
                f"{mapping_advice('answer')}, or use squadxl.predict."
            )
        return self

    def without_markers(self, predictions: list[str]) -> list[str]:
        """A system that predicts this file's word for no answer has abstained."""
        return ["" if text.strip() in self.markers else text for text in predictions]


def summarise_problems(path: Path, problems: list[Problem]) -> str:
    counts = Counter(problem.kind for problem in problems)
    return f"{path}: " + "; ".join(f"{kind}: {count:,}" for kind, count in counts.items())
