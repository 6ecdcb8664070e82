"""Differences between settings, with intervals that count seeds and paragraphs.

Runs are paired by seed and by question, which gives a table of differences, seeds by paragraphs.
A two-way analysis of variance splits its noise into the seeds', the paragraphs' and the residual.
The questions of a paragraph rise and fall together, so it is the paragraph that counts as sampled.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy import special

ALPHA = 0.05
POWER = 0.8
MOST_SEEDS = 1000


@dataclass(frozen=True)
class Effect:
    """A mean difference between settings, with its 95% interval and its tests."""

    sums: np.ndarray  # [seeds, paragraphs]: of the differences on each paragraph's questions
    counts: np.ndarray  # [paragraphs]: of those questions
    fixed: bool = False  # between systems, whose answers no seed would change
    abstaining: bool = False  # between runs that always abstain, so it says nothing of reading

    def plus(self, other: "Effect", times: float = 1) -> "Effect":
        """self + times * other, on the same seeds and questions."""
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
        error, df = self._standard_error(self.seeds)
        half_width = error * float(special.stdtrit(df, 1 - ALPHA / 2))
        return self.value - half_width, self.value + half_width

    @property
    def p_value(self) -> float:
        error, df = self._standard_error(self.seeds)
        if error == 0:
            return float(self.value == 0)
        return 2 * float(special.stdtr(df, -abs(self.value) / error))

    def equivalence_p_value(self, margin: float) -> float:
        """Of two one-sided tests: that the truth is above -margin, and that it is below margin."""
        error, df = self._standard_error(self.seeds)
        if error == 0:
            # No paragraph differs. This is the chance of that, if `margin` in 100 of them did.
            return max(1 - margin / 100, 0) ** df if abs(self.value) < margin else 1.0
        return float(special.stdtr(df, (abs(self.value) - margin) / error))

    def seeds_needed(self, alpha: float = ALPHA) -> int | None:
        """To find an effect of this size four times in five. None if no number of seeds would."""
        return _fewest_seeds(self.seeds, lambda seeds: self.power(seeds, alpha))

    def power(self, seeds: int, alpha: float) -> float:
        """The chance that this many seeds find an effect of this size."""
        error, df = self._standard_error(seeds)
        if error == 0:
            return float(self.value != 0)
        beyond = abs(self.value) / error - special.stdtrit(df, 1 - alpha / 2)
        return float(special.stdtr(df, beyond))

    def seeds_for_equivalence(self, margin: float, alpha: float) -> int | None:
        """To show four times in five that an effect of this size lies within the margin."""

        def power(seeds: int) -> float:
            error, df = self._standard_error(seeds)
            if error == 0:
                return 0.0
            room = np.array([margin - self.value, margin + self.value]) / error
            passing = special.stdtr(df, room - special.stdtrit(df, 1 - alpha))
            return passing.sum() - 1

        return _fewest_seeds(self.seeds, power)

    @cached_property
    def _variances(self) -> tuple[float, float, float]:
        """Of one seed's mean, of the residual's share in that, and from sampling paragraphs."""
        counted = self.counts > 0
        sums, counts = self.sums[:, counted], self.counts[counted]
        seeds, paragraphs = sums.shape
        by_seed = sums.sum(1) / counts.sum()
        if paragraphs < 2:
            return 0.0, 0.0, math.inf
        # A score is a ratio of sums, so it is linearised: these are the paragraphs' influences.
        influences = (sums - by_seed[:, None] * counts) / counts.mean()
        paragraph_var = float(influences.mean(0).var(ddof=1)) / paragraphs
        if seeds < 2:
            return 0.0, 0.0, paragraph_var
        residual_var = float(influences.var(0, ddof=1).sum()) / (paragraphs - 1) / paragraphs
        # Scores that count questions can tie exactly, which does not make them certain.
        tied = np.allclose(by_seed, by_seed[0], 0, 1e-9)
        seed_var = residual_var if tied else float(by_seed.var(ddof=1))
        return seed_var, residual_var, max(paragraph_var - residual_var / seeds, 0.0)

    def _standard_error(self, seeds: int) -> tuple[float, float]:
        """With this many seeds, and its degrees of freedom."""
        seed_var, residual_var, paragraph_var = self._variances
        paragraph_df = max(int((self.counts > 0).sum()) - 1, 1)
        if seed_var == 0 or paragraph_var == math.inf:
            return math.sqrt(paragraph_var), paragraph_df
        # Satterthwaite's rule trusts a few seeds too much when they happen to agree. So it gets
        # the upper 75% confidence limit of max(seed_var, residual_var) in the place of seed_var.
        upper = max(seed_var, residual_var) / seeds * (seeds - 1) / special.chdtri(seeds - 1, 0.75)
        share = upper / (upper + paragraph_var)
        df = 1 / (share**2 / (seeds - 1) + (1 - share) ** 2 / paragraph_df)
        return math.sqrt(seed_var / seeds + paragraph_var), float(df)


@dataclass(frozen=True)
class SizeDifference:
    """|a| - |b| for two effects. It is zero just when a + b or a - b is, so those are tested."""

    first: Effect
    second: Effect

    @cached_property
    def _sum_and_difference(self) -> list[Effect]:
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
        ends = product(*(each.interval for each in self._sum_and_difference))
        sizes = [math.copysign(min(abs(s), abs(d)), s * d) for s, d in ends]
        return min(sizes), max(sizes)

    @property
    def p_value(self) -> float:
        return max(each.p_value for each in self._sum_and_difference)

    @property
    def fixed(self) -> bool:
        return self.first.fixed

    @property
    def abstaining(self) -> bool:
        return self.first.abstaining and self.second.abstaining

    def equivalence_p_value(self, margin: float) -> float:
        # The sizes are close if either of the two is small. The 2 is Bonferroni's correction.
        return min(
            2 * min(each.equivalence_p_value(margin) for each in self._sum_and_difference), 1.0
        )

    def seeds_needed(self, alpha: float = ALPHA) -> int | None:
        def power(seeds: int) -> float:  # both tests must pass
            return math.prod(each.power(seeds, alpha) for each in self._sum_and_difference)

        return _fewest_seeds(self.seeds, power)

    def seeds_for_equivalence(self, margin: float, alpha: float) -> int | None:
        needed = (
            each.seeds_for_equivalence(margin, alpha / 2) for each in self._sum_and_difference
        )
        return min(filter(None, needed), default=None)


Estimate = Effect | SizeDifference


def _fewest_seeds(seeds: int, power: Callable[[int], float]) -> int | None:
    more = range(seeds + 1, MOST_SEEDS + 1)
    place = bisect_left(more, True, key=lambda count: power(count) >= POWER)
    return more[place] if place < len(more) else None
