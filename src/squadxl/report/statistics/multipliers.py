"""An effect as a multiple of the training data.

Between two data sizes, the score is taken to be linear in the logarithm of the size. An effect that
is a share r of the gap between them is then worth (their ratio) ** r times the data. The interval
is Fieller's: every r at which effect - r * gap cannot be told from zero.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from squadxl.report.statistics.effects import ALPHA, Effect

_LARGEST_EXPONENT = 700  # exp() overflows beyond it


@dataclass(frozen=True)
class Gap:
    """What the same settings gain on another data size."""

    ratio: float  # that size over this one
    effect: Effect
    seeds: Sequence[int]  # those that both sizes have


@dataclass(frozen=True)
class Multiplier:
    """How many times the training data would gain as much as an effect does."""

    value: float | None = None
    interval: tuple[float, float] | None = None  # 95%
    extrapolated: bool = False  # the value lies beyond the sizes that were run
    undefined: str = ""  # why there is no value


def data_multiplier(
    effect: Effect, seeds: Sequence[int], gaps: Sequence[Gap], better: int = 1
) -> Multiplier:
    """`seeds` are the effect's. `better` is the sign of an improvement."""
    gaps = [gap for gap in gaps if len(gap.seeds) >= min(len(seeds), 2)]
    if not gaps:
        return Multiplier(undefined="no other size has these settings and seeds")
    gaps = [gap for gap in gaps if _more_data_helps(gap, better)]
    if not gaps:
        return Multiplier(undefined="more data is not shown to help")
    # The nearest size whose gap holds the effect; failing that, the furthest on its side.
    gaps.sort(key=lambda gap: abs(math.log(gap.ratio)))
    ahead = [gap for gap in gaps if effect.value / gap.effect.value >= 0]
    holding = [gap for gap in ahead if effect.value / gap.effect.value <= 1]
    gap = (holding or ahead[::-1] or gaps)[0]

    step = _on_seeds(gap, seeds)
    shares = [effect.value / step.value, *(_fieller_limit(effect, step, s) for s in (-1, 1))]
    # With few seeds, the noise of effect and gap can cancel by chance. So the interval is never
    # narrower than the effect's own would make it.
    shares += [end / step.value for end in effect.interval]
    value, *ends = (math.exp(min(r * math.log(gap.ratio), _LARGEST_EXPONENT)) for r in shares)
    return Multiplier(value, (min(ends), max(ends)), extrapolated=not holding)


def _more_data_helps(gap: Gap, better: int) -> bool:
    return all(end * better * math.log(gap.ratio) > 0 for end in gap.effect.interval)


def _on_seeds(gap: Gap, seeds: Sequence[int]) -> Effect:
    """The gap with a row for each of the effect's seeds: the same mean, and no smaller an error."""
    sums, counts, have, want = gap.effect.sums, gap.effect.counts, len(gap.seeds), len(seeds)
    if have == want:
        return gap.effect
    # More rows would lend it degrees of freedom. So its seeds are spread by the ratio of the two
    # t quantiles, as in Banerjee's interval. The paragraphs' noise stays as it is.
    own, lent = special.stdtrit([have - 1, want - 1], 1 - ALPHA / 2)
    by_seed = sums.sum(1, keepdims=True) / counts.sum()
    apart = sums - sums.mean(0) + (own / lent - 1) * (by_seed - by_seed.mean()) * counts
    rows = np.tile(sums.mean(0), (want, 1))
    stretch = math.sqrt(want * (want - 1) / (have * (have - 1)))
    rows[[seeds.index(seed) for seed in gap.seeds]] += stretch * apart
    return Effect(rows, counts)


def _fieller_limit(effect: Effect, gap: Effect, side: int) -> float:
    share = effect.value / gap.value

    def outside(distance: float) -> float:
        low, high = effect.plus(gap, -(share + side * distance)).interval
        return max(low, -high)

    if outside(0) >= 0:
        return share
    far = next((far for far in 4.0 ** np.arange(6) if outside(far) > 0), None)
    return share + side * (math.inf if far is None else optimize.brentq(outside, 0, far, xtol=1e-5))
