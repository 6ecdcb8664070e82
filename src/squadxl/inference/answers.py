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
        probability: That it is right: the share of the spans that have its words or largely
            overlap it, among the null and all spans.
        score: log P(start) + log P(end), within its own context.
        document: The name of its context in `Reader.search`; otherwise None.
    """

    text: str
    start: int
    end: int
    probability: float
    score: float
    document: str | None = None


@dataclass(frozen=True)
class Answer:
    """The best span, or the reader's abstention.

    Attributes:
        text: `context[start:end]`, or "" where the reader abstains.
        start: Its first character in the context as given; None where the reader abstains.
        end: One past its last character; None likewise.
        probability: That what was chosen is right: the span's `probability`, or the null's share.
        no_answer_probability: P(null) / (P(null) + P(best span)), which the threshold applies to.
        n_best: The best spans, best first, even where the reader abstains. None of them overlaps
            a better one or has the same words.
        document: The name of the answer's context in `Reader.search`; None from the other
            methods, and where the reader abstains.
    """

    text: str
    start: int | None
    end: int | None
    probability: float
    no_answer_probability: float
    n_best: tuple[Span, ...]
    document: str | None = None

    @property
    def forced_text(self) -> str:
        """The answer with abstaining switched off."""
        return self.n_best[0].text if self.n_best else ""


class Prediction(NamedTuple):
    answer: Answer
    nll: float | None  # None where there is no label, or the model cannot abstain
    probabilities: np.ndarray | None = None  # [2, slots]: of the start and the end, if kept
