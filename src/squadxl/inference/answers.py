"""What a reader returns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

PLAIN_THRESHOLD = 0.5  # abstain where the null is likelier than the best span


@dataclass(frozen=True)
class Span:
    """A candidate answer.

    Attributes:
        text: `context[start:end]`.
        start: Its first character in the context as given.
        end: One past its last character.
        probability: P(start) * P(end).
    """

    text: str
    start: int
    end: int
    probability: float


@dataclass(frozen=True)
class Answer:
    """The best span, or the reader's abstention.

    Attributes:
        text: `context[start:end]`, or "" where the reader abstains.
        start: Its first character in the context as given; None where the reader abstains.
        end: One past its last character; None likewise.
        probability: P(start) * P(end) of what was chosen: the span, or the null.
        no_answer_probability: P(null) / (P(null) + P(best span)), which the threshold applies to.
        n_best: The best spans, best first, even where the reader abstains.
    """

    text: str
    start: int | None
    end: int | None
    probability: float
    no_answer_probability: float
    n_best: tuple[Span, ...]

    @property
    def forced_text(self) -> str:
        """The answer with abstaining switched off."""
        return self.n_best[0].text if self.n_best else ""


class Prediction(NamedTuple):
    answer: Answer
    nll: float | None  # None where there is no label
    probabilities: np.ndarray | None = None  # [2, slots]: of the start and the end, if kept
