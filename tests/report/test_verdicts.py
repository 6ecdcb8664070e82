"""Equivalence, on simulated runs whose truth is known."""

import numpy as np
import pytest
from scipy import stats
from support.reports import simulate

from squadxl.report.statistics.effects import Effect, SizeDifference
from squadxl.report.statistics.verdicts import judge

MARGIN, COUNTS = 1.5, np.full(150, 60)


@pytest.fixture
def no_advice(monkeypatch):
    """The search for a number of seeds is most of a judgement's time."""
    monkeypatch.setattr("squadxl.report.statistics.effects._fewest_seeds", lambda *_: None)


def share_equivalent(draw, trials):
    return np.mean([judge([draw()], MARGIN)[0].equivalent for _ in range(trials)])


@pytest.mark.parametrize("seeds", [5, 8])
@pytest.mark.parametrize("noise", [(0.6, 0), (0.4, 2), (0.1, 3)])
def test_a_difference_at_the_margin_is_seldom_equivalent_and_none_usually_is(
    seeds, noise, no_advice
):
    rng = np.random.default_rng(seeds)

    def at_the_margin():
        return simulate(rng, rng.choice([-MARGIN, MARGIN]), seeds, *noise, COUNTS)

    assert 0 < share_equivalent(at_the_margin, 600) <= 0.05
    assert share_equivalent(lambda: simulate(rng, 0, seeds, *noise, COUNTS), 100) >= 0.9


@pytest.mark.parametrize(
    ("first", "second", "least", "most"),
    [(4.5, -3, 0.005, 0.05), (1.5, 0, 0.005, 0.05), (3, 3, 0.9, 1), (-3, 3, 0.9, 1)],
)
def test_so_it_is_with_the_sizes_of_two_effects(first, second, least, most, no_advice):
    rng = np.random.default_rng(0)

    def draw():
        return SizeDifference(*(simulate(rng, t, 8, 0.4, 2, COUNTS) for t in (first, second)))

    assert least <= share_equivalent(draw, 100 if most == 1 else 600) <= most


def test_a_table_of_differences_at_the_margin_seldom_has_one_equivalent(no_advice):
    rng = np.random.default_rng(0)
    tables = [[simulate(rng, MARGIN, 8, 0.6, 0, COUNTS) for _ in range(8)] for _ in range(200)]
    assert np.mean([any(judge([e], MARGIN)[0].equivalent for e in t) for t in tables]) > 0.1
    assert np.mean([any(each.equivalent for each in judge(t, MARGIN)) for t in tables]) < 0.075


def of_seeds(by_seed):
    return Effect(np.array(by_seed)[:, None] * COUNTS, COUNTS)


def test_without_paragraph_noise_it_is_two_one_sided_t_tests():
    by_seed = [0.2, 1.1, -0.4, 0.9]
    above = stats.ttest_1samp(by_seed, -MARGIN, alternative="greater").pvalue
    below = stats.ttest_1samp(by_seed, MARGIN, alternative="less").pvalue
    assert of_seeds(by_seed).equivalence_p_value(MARGIN) == pytest.approx(max(above, below))


@pytest.mark.parametrize(
    ("by_seed", "verdict"),
    [
        ([-0.2, 0.0, 0.3], "equivalent"),
        ([0.5, 0.6, 0.7], "equivalent, slightly larger"),
        ([1.2, 1.4, 1.6], "larger"),
        ([-4.0, -5.0, -4.5], "smaller"),
        ([-1.0, 0.5, 2.0], "inconclusive"),
        ([0.1], "seed noise is unknown"),
    ],
)
def test_inconclusive_is_only_for_what_is_neither(by_seed, verdict):
    (found,) = judge([of_seeds(by_seed)], MARGIN)
    assert found.verdict == verdict
    assert (found.seeds_to_settle is not None) == (verdict == "inconclusive")


@pytest.mark.parametrize(("paragraphs", "equivalent"), [(5, False), (1000, True)])
def test_the_same_answers_are_equivalent_only_on_enough_paragraphs(paragraphs, equivalent):
    same = Effect(np.zeros((3, paragraphs)), np.full(paragraphs, 5))
    assert judge([same], MARGIN)[0].equivalent == equivalent


def test_the_seeds_to_settle_it_do_show_equivalence(monkeypatch):
    seeds = judge([of_seeds([-1.8, 0.2, 2.2])], MARGIN)[0].seeds_to_settle
    monkeypatch.setattr("squadxl.report.statistics.effects._fewest_seeds", lambda *_: None)
    rng = np.random.default_rng(0)
    assert 0.74 < share_equivalent(lambda: of_seeds(rng.normal(0.2, 2, seeds)), 400) < 0.88


@pytest.mark.parametrize(
    ("unsettled", "settled"),
    [([0.0, 2.0, 4.0], [8.9, 9.0, 9.1]), ([-2.0, 0.0, 2.0], [-0.1, 0, 0.1])],
)
def test_rows_that_have_passed_a_test_add_no_seeds_to_the_others(unsettled, settled):
    def seeds(*rows):
        return judge([of_seeds(row) for row in rows], MARGIN)[0].seeds_to_settle

    assert seeds(unsettled) == seeds(unsettled, *[settled] * 4) < seeds(*[unsettled] * 5)
