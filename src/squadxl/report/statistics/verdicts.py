"""From a table's estimates to words: different, equivalent or inconclusive."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from squadxl.errors import SquadxlError
from squadxl.report.measures import COLUMNS
from squadxl.report.statistics.effects import ALPHA, Estimate


class Judgement(NamedTuple):
    """The verdict on one estimate."""

    verdict: str
    p_value: float  # that there is no difference, after Holm's correction
    different: bool
    equivalent: bool  # a small, sure difference is both
    seeds_to_settle: int | None  # None where it is settled, or no number of seeds would
    advice: str  # that number, or what is needed in its place


def margin_for(measure: str, given: float | None) -> float:
    """The margin of equivalence: the given one, checked, or the measure's default."""
    if measure not in COLUMNS:
        raise SquadxlError(f"There is no measure {measure}. Choose from: {', '.join(COLUMNS)}.")
    if given is not None and not 0 < given < math.inf:
        raise SquadxlError(f"The margin is {given}. Give a number above 0, such as 1.5.")
    return COLUMNS[measure].margin if given is None else given


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected so that the chance of any false finding among them stays at most ALPHA."""
    order = np.argsort(p_values)
    rising = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return rising.clip(max=1)[np.argsort(order)].tolist()


def judge(
    estimates: Sequence[Estimate], margin: float, above: str = "larger", below: str = "smaller"
) -> list[Judgement]:
    """The estimates are one family: each kind of test is corrected for their number."""
    if not estimates:
        return []
    differing = holm([each.p_value for each in estimates])
    agreeing = holm([each.equivalence_p_value(margin) for each in estimates])
    # Holm's correction no longer counts the rows that have passed.
    open_rows = sum(p >= ALPHA for p in differing), sum(p >= ALPHA for p in agreeing)
    return [
        _judge(*each, margin, open_rows, (above, below))
        for each in zip(estimates, differing, agreeing, strict=True)
    ]


def verdict(estimate: Estimate, corrected_p: float, above: str, below: str) -> str:
    """On whether there is a difference, with no test of equivalence."""
    low, high = estimate.interval
    if low <= 0 <= high:
        return "inconclusive; seed noise is unknown" if lacks_seeds(estimate) else "inconclusive"
    if lacks_seeds(estimate):
        return "seed noise is unknown"
    if corrected_p >= ALPHA:
        return "inconclusive after correction"
    return above if estimate.value > 0 else below


def lacks_seeds(estimate: Estimate) -> bool:
    """Whether seed noise is there but cannot be estimated."""
    return estimate.seeds < 2 and not estimate.fixed


def _judge(
    estimate: Estimate,
    p_value: float,
    equivalence_p: float,
    margin: float,
    open_rows: tuple[int, int],  # those not yet shown to differ, and to be equivalent
    words: tuple[str, str],
) -> Judgement:
    if estimate.abstaining:
        return Judgement("always abstain", p_value, False, False, None, "see forced F1")
    (low, high), said = estimate.interval, verdict(estimate, p_value, *words)
    different = said in words
    # The 95% interval must agree, so a lone pair of one-sided tests is made at 2.5% each.
    inside = -margin < low and high < margin and not lacks_seeds(estimate)
    if inside and equivalence_p < ALPHA:
        said = f"equivalent, slightly {said}" if different else "equivalent"
        return Judgement(said, p_value, different, True, None, "")
    if different or lacks_seeds(estimate):
        return Judgement(said, p_value, different, False, None, "")
    seeds = None
    if not estimate.fixed and math.isfinite(high):
        ways = (
            estimate.seeds_needed(ALPHA / max(open_rows[0], 1)),
            estimate.seeds_for_equivalence(margin, ALPHA / max(open_rows[1], 2)),
        )
        seeds = min(filter(None, ways), default=None)
    said = "inconclusive after correction" if inside else said
    return Judgement(said, p_value, False, False, seeds, str(seeds or "needs more questions"))
