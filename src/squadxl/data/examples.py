"""Questions as they were read from a file, whatever its layout."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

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

    def require_labels(self) -> "Dataset":
        unlabelled = [example.id for example in self.examples if example.answers is None]
        if unlabelled:
            raise SquadxlError(
                f"{self.path}: {len(unlabelled)} of {len(self.examples)} questions have no answers "
                f"field ({first_few(unlabelled)}), so they cannot be trained on or scored. Add a "
                "key or column named answers or answer (empty where there is none), "
                "or use squadxl.predict."
            )
        return self


def summarise_problems(path: Path, problems: list[Problem]) -> str:
    counts = Counter(problem.kind for problem in problems)
    return f"{path}: " + "; ".join(f"{kind}: {count:,}" for kind, count in counts.items())
