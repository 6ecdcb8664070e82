"""Augmentations in a row, each with its share of the examples over the run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal

from squadxl.augment.source import Source
from squadxl.data.examples import Example, Gold
from squadxl.data.text.languages import ENGLISH
from squadxl.errors import SquadxlError, quote

Augmentation = Callable[[Example, Random], Example | None]


@dataclass(frozen=True)
class Stage:
    name: str
    augmentation: Augmentation
    share: float
    schedule: Literal["constant", "fade"] = "constant"
    start: float = 0.0
    until: float = 1.0

    @property
    def english_only(self) -> bool:
        return getattr(self.augmentation, "english_only", False)

    @property
    def uses_vectors(self) -> bool:
        return getattr(self.augmentation, "uses_vectors", True)

    @property
    def keeps_answerable(self) -> bool:
        return getattr(self.augmentation, "keeps_answerable", False)

    @property
    def context_tokens(self) -> int:
        """The length that it may bring a context to, which batches leave room for."""
        return getattr(self.augmentation, "context_tokens", 0)

    def chance(self, progress: float) -> float:
        left = 1 - (progress - self.start) / (self.until - self.start)
        if left <= 0 or progress < self.start:
            return 0.0
        return self.share * left if self.schedule == "fade" else self.share


class Pipeline:
    """Each stage gets what the one before it gave."""

    def __init__(self, stages: Sequence[Stage], source: Source) -> None:
        self.stages = stages
        for stage in stages:
            if stage.english_only and source.language != ENGLISH:
                raise SquadxlError(
                    f"augment={stage.name} has rules for English alone, and this run has "
                    f"data.language={source.language}. Use augment=eda, or a class of your own."
                )
            if callable(setup := getattr(stage.augmentation, "setup", None)):
                setup(source)

    def is_active(self, progress: float) -> bool:
        return any(stage.chance(progress) for stage in self.stages)

    def __call__(self, example: Example, key: str, progress: float) -> tuple[Example, list[str]]:
        """A function of its arguments alone. It also names the stages that changed the example."""
        rng, acted = Random(key), []
        for stage in self.stages:
            if rng.random() < stage.chance(progress):
                made = stage.augmentation(example, rng)
                if made is not None and made != example:
                    if fault := _fault(made):
                        raise SquadxlError(
                            f"augment.{stage.name}, given question {quote(example.id)}, "
                            f"returned {fault}"
                        )
                    example = made._replace(answers=tuple(made.answers or ()))
                    acted.append(stage.name)
        return example, acted


def _fault(made: object) -> str | None:
    if not isinstance(made, Example):
        return f"a {type(made).__name__}. Return one squadxl.augment.Example, or None."
    if not all(isinstance(text, str) and text.strip() for text in (made.question, made.context)):
        return "a blank question or context. Return None to leave an example as it was."
    if not isinstance(made.answers, tuple | list) or not all(
        isinstance(gold, Gold) for gold in made.answers
    ):
        return "answers that are not a tuple of Gold(text, start). Give () for no answer."
    for text, start in made.answers:
        if start is None or start < 0 or made.context[start : start + len(text)] != text:
            return (
                f"the answer {quote(text)} at {start}, where the context does not have it. "
                "squadxl.augment.edit_context moves answers along with the text."
            )
    return None
