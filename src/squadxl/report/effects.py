"""Differences between settings, with intervals that count seeds and paragraphs.

Runs are paired by seed and by question. A table of differences, seeds by paragraphs, then has three
kinds of noise: a seed's, a paragraph's, and what is left. Mean squares estimate them, as in a
two-way analysis of variance. The questions of a paragraph rise and fall together, so it is the
paragraph that is counted as sampled.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Protocol

import numpy as np
from scipy import special

ALPHA = 0.05
POWER = 0.8
MOST_SEEDS = 1000


class Estimate(Protocol):
    @property
    def value(self) -> float: ...
    @property
    def seeds(self) -> int: ...
    @property
    def interval(self) -> tuple[float, float]: ...
    @property
    def p_value(self) -> float: ...
    @property
    def fixed(self) -> bool: ...
    @property
    def abstaining(self) -> bool: ...
    def equivalence_p_value(self, margin: float) -> float: ...
    def seeds_needed(self, alpha: float = ALPHA) -> int | None: ...
    def seeds_for_equivalence(self, margin: float, alpha: float) -> int | None: ...


@dataclass(frozen=True)
class Effect:
    sums: np.ndarray  # [seeds, paragraphs]: of the differences on each paragraph's questions
    counts: np.ndarray  # [paragraphs]: of those questions
    fixed: bool = False  # between systems, whose answers no seed would change
    abstaining: bool = False  # between runs that always abstain, so it says nothing of reading

    def plus(self, other: "Effect", times: float = 1) -> "Effect":
        return Effect(self.sums + times * other.sums, self.counts)

    @property
    def seeds(self) -> int:
        return len(self.sums)

    @cached_property
    def value(self) -> float:
        return float(self.sums.mean(0).sum() / self.counts.sum())

    @property
    def interval(self) -> tuple[float, float]:
        """95%. With one seed it covers the choice of paragraphs alone."""
        error, freedom = self._error(self.seeds)
        reach = error * float(special.stdtrit(freedom, 1 - ALPHA / 2))
        return self.value - reach, self.value + reach

    @property
    def p_value(self) -> float:
        error, freedom = self._error(self.seeds)
        if error == 0:
            return float(self.value == 0)
        return 2 * float(special.stdtr(freedom, -abs(self.value) / error))

    def equivalence_p_value(self, margin: float) -> float:
        """Of two one-sided tests: that the truth is above -margin, and that it is below margin."""
        error, freedom = self._error(self.seeds)
        if error == 0:
            # No paragraph differs. This is the chance of that, if `margin` in 100 of them did.
            return max(1 - margin / 100, 0) ** freedom if abs(self.value) < margin else 1.0
        return float(special.stdtr(freedom, (abs(self.value) - margin) / error))

    def seeds_needed(self, alpha: float = ALPHA) -> int | None:
        """To find an effect of this size four times in five. None if no number of seeds would."""
        return _fewest_seeds(self.seeds, lambda seeds: self.power(seeds, alpha))

    def power(self, seeds: int, alpha: float) -> float:
        """The chance that this many seeds find an effect of this size."""
        error, freedom = self._error(seeds)
        if error == 0:
            return float(self.value != 0)
        beyond = abs(self.value) / error - special.stdtrit(freedom, 1 - alpha / 2)
        return float(special.stdtr(freedom, beyond))

    def seeds_for_equivalence(self, margin: float, alpha: float) -> int | None:
        """To show four times in five that an effect of this size lies within the margin."""

        def power(seeds: int) -> float:
            error, freedom = self._error(seeds)
            if error == 0:
                return 0.0
            room = np.array([margin - self.value, margin + self.value]) / error
            passing = special.stdtr(freedom, room - special.stdtrit(freedom, 1 - alpha))
            return passing.sum() - 1

        return _fewest_seeds(self.seeds, power)

    @cached_property
    def _variances(self) -> tuple[float, float, float]:
        """Of one seed's score, of the part of that which is left noise, and of the paragraphs."""
        counted = self.counts > 0
        sums, counts = self.sums[:, counted], self.counts[counted]
        seeds, paragraphs = sums.shape
        by_seed = sums.sum(1) / counts.sum()
        if paragraphs < 2:
            return 0.0, 0.0, math.inf
        # A score is a ratio of sums, so these are each paragraph's pull on it.
        pulls = (sums - by_seed[:, None] * counts) / counts.mean()
        of_paragraphs = float(pulls.mean(0).var(ddof=1)) / paragraphs
        if seeds < 2:
            return 0.0, 0.0, of_paragraphs
        left = float(pulls.var(0, ddof=1).sum()) / (paragraphs - 1) / paragraphs
        # Scores that count questions can tie exactly, which does not make them certain.
        of_seed = left if np.allclose(by_seed, by_seed[0], 0, 1e-9) else float(by_seed.var(ddof=1))
        return of_seed, left, max(of_paragraphs - left / seeds, 0.0)

    def _error(self, seeds: int) -> tuple[float, float]:
        """The standard error with this many seeds, and its degrees of freedom."""
        of_seed, left, of_paragraphs = self._variances
        of_seeds, paragraphs = of_seed / seeds, max(int((self.counts > 0).sum()) - 1, 1)
        if of_seeds == 0 or of_paragraphs == math.inf:
            return math.sqrt(of_paragraphs), paragraphs
        # Satterthwaite's rule trusts a few seeds too much when they happen to agree. So it is given
        # the upper quartile of what their variance could be, and never less than the left noise.
        cautious = max(of_seed, left) / seeds * (seeds - 1) / special.chdtri(seeds - 1, 0.75)
        share = cautious / (cautious + of_paragraphs)
        freedom = 1 / (share**2 / (seeds - 1) + (1 - share) ** 2 / paragraphs)
        return math.sqrt(of_seeds + of_paragraphs), float(freedom)


@dataclass(frozen=True)
class SizeDifference:
    """|first| - |second|. It is not zero just when neither their sum nor their difference is."""

    first: Effect
    second: Effect

    @cached_property
    def _both(self) -> list[Effect]:
        return [self.first.plus(self.second, sign) for sign in (1, -1)]

    @property
    def seeds(self) -> int:
        return self.first.seeds

    @property
    def value(self) -> float:
        return abs(self.first.value) - abs(self.second.value)

    @property
    def interval(self) -> tuple[float, float]:
        # With s = a + b and d = a - b, |a| - |b| = sign(s * d) * min(|s|, |d|). Over the two
        # intervals of s and d, that is least and greatest at their ends.
        ends = product(*(each.interval for each in self._both))
        sizes = [math.copysign(min(abs(s), abs(d)), s * d) for s, d in ends]
        return min(sizes), max(sizes)

    @property
    def p_value(self) -> float:
        return max(each.p_value for each in self._both)

    @property
    def fixed(self) -> bool:
        return self.first.fixed

    @property
    def abstaining(self) -> bool:
        return self.first.abstaining and self.second.abstaining

    def equivalence_p_value(self, margin: float) -> float:
        # The sizes are close if the sum or the difference is small. Two tries double the chance.
        return min(2 * min(each.equivalence_p_value(margin) for each in self._both), 1.0)

    def seeds_needed(self, alpha: float = ALPHA) -> int | None:
        def power(seeds: int) -> float:  # both tests must pass
            return math.prod(each.power(seeds, alpha) for each in self._both)

        return _fewest_seeds(self.seeds, power)

    def seeds_for_equivalence(self, margin: float, alpha: float) -> int | None:
        needed = (each.seeds_for_equivalence(margin, alpha / 2) for each in self._both)
        return min(filter(None, needed), default=None)


def _fewest_seeds(seeds: int, power: Callable[[int], float]) -> int | None:
    more = range(seeds + 1, MOST_SEEDS + 1)
    place = bisect_left(more, True, key=lambda count: power(count) >= POWER)
    return more[place] if place < len(more) else None
