"""The intervals, on simulated runs whose truth is known."""

import numpy as np
import pytest
from scipy import stats
from support.reports import simulate

from squadxl.report.statistics.effects import Effect, SizeDifference
from squadxl.report.statistics.verdicts import holm, verdict

TRIALS = 1500


@pytest.mark.parametrize("seeds", [3, 5, 10])
@pytest.mark.parametrize(("seed_noise", "paragraph_noise"), [(3, 0), (1, 6), (0.3, 15), (0, 0)])
def test_intervals_cover_the_truth_and_no_effect_is_seldom_called_one(
    seeds, seed_noise, paragraph_noise
):
    rng = np.random.default_rng(seeds)
    covered = called = 0
    for _ in range(TRIALS):
        low, high = simulate(rng, 2.0, seeds, seed_noise, paragraph_noise).interval
        covered += low <= 2.0 <= high
        nothing = simulate(rng, 0.0, seeds, seed_noise, paragraph_noise)
        called += verdict(nothing, nothing.p_value, "found", "found") == "found"
    assert 0.93 <= covered / TRIALS <= 0.97
    assert (0.02 if seeds == 3 else 0.035) <= called / TRIALS <= 0.065


def test_without_paragraph_noise_it_is_the_paired_t_interval():
    by_seed, counts = np.array([1.0, 2.5, 0.5, 3.0]), np.arange(1, 21)
    effect, expected = Effect(by_seed[:, None] * counts, counts), stats.ttest_1samp(by_seed, 0)
    assert effect.interval == pytest.approx(expected.confidence_interval())
    assert effect.p_value == pytest.approx(expected.pvalue)


def test_one_seed_gives_the_bootstrap_of_paragraphs_and_no_finding():
    rng = np.random.default_rng(0)
    effect = simulate(rng, 9.0, 1, 0, 10)
    drawn = rng.integers(150, size=(20_000, 150))
    resampled = effect.sums[0][drawn].sum(1) / effect.counts[drawn].sum(1)
    assert effect.interval == pytest.approx(np.percentile(resampled, [2.5, 97.5]), abs=0.1)
    assert verdict(effect, effect.p_value, "better", "worse") == "seed noise is unknown"


def test_correction_keeps_false_findings_to_one_table_in_twenty():
    rng = np.random.default_rng(0)
    tables = [[simulate(rng, 0, 5, 1, 6).p_value for _ in range(8)] for _ in range(500)]
    assert np.mean([min(table) < 0.05 for table in tables]) > 0.2
    assert 0.01 < np.mean([min(holm(table)) < 0.05 for table in tables]) < 0.075
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_swapping_two_effects_mirrors_the_interval_of_their_difference_in_size():
    rng, counts = np.random.default_rng(0), np.full(150, 5)
    for truths in rng.normal(0, 2, (200, 2)):
        first, second = (simulate(rng, truth, 3, 1, 6, counts) for truth in truths)
        low, high = SizeDifference(first, second).interval
        assert SizeDifference(second, first).interval == pytest.approx((-high, -low))


def test_the_difference_in_size_spans_just_what_the_sum_and_the_difference_allow():
    counts, noise = np.full(20, 5), np.array([[-1.0], [0.0], [1.0]])
    first, second = (Effect(by_seed * counts, counts) for by_seed in (1.5 + noise, 0.5 + noise / 2))
    s, d = np.meshgrid(*(np.linspace(*first.plus(second, by).interval, 50) for by in (1, -1)))
    sizes = abs(s + d) / 2 - abs(s - d) / 2
    assert SizeDifference(first, second).interval == pytest.approx((sizes.min(), sizes.max()))
    assert SizeDifference(second, first).interval == pytest.approx((-sizes.max(), -sizes.min()))


@pytest.mark.parametrize(
    ("first", "second"), [(4, 4), (-4, 4), (6, -3), (0, 3), (3, 0), (-3, 0.3), (0, 0), (1, 1)]
)
def test_the_difference_in_size_is_covered_whatever_the_signs(first, second):
    rng, counts, covered = np.random.default_rng(0), np.full(150, 5), 0
    for _ in range(500):
        found = SizeDifference(*(simulate(rng, t, 5, 1, 6, counts) for t in (first, second)))
        low, high = found.interval
        covered += low <= abs(first) - abs(second) <= high
        assert low <= found.value <= high
        assert (found.p_value < 0.05) == (low > 0 or high < 0)
    assert covered / 500 >= 0.925


def test_the_seeds_needed_do_find_the_effect():
    rng = np.random.default_rng(0)
    pilot = simulate(rng, 0, 3, 0, 0)
    noise = np.array([[-2.0], [0.0], [2.0]])
    pilot = Effect(pilot.sums * 0.01 + (1.5 + noise) * pilot.counts, pilot.counts)
    assert verdict(pilot, pilot.p_value, "", "") == "inconclusive"
    repeats = rng.normal(1.5, 2, (4000, pilot.seeds_needed()))
    assert 0.77 < (stats.ttest_1samp(repeats, 0, axis=1).pvalue < 0.05).mean() < 0.87


def test_the_seeds_needed_settle_a_difference_in_size_beside_no_effect():
    rng, counts = np.random.default_rng(0), np.full(50, 4)
    noise, unrelated = np.array([[-2.0], [0.0], [2.0]]), np.array([[1], [-2], [1]]) * 2 / 3**0.5
    pilots = Effect((1.5 + noise) * counts, counts), Effect(unrelated * counts, counts)
    seeds = SizeDifference(*pilots).seeds_needed()
    a, b = rng.normal([1.5, 0], 2, (4000, seeds, 2)).T
    p_values = np.maximum(*(stats.ttest_1samp(a + sign * b, 0).pvalue for sign in (1, -1)))
    assert 0.77 < (p_values < 0.05).mean() < 0.87


def test_no_number_of_seeds_settles_what_the_dev_set_is_too_small_for():
    effect = simulate(np.random.default_rng(0), 0, 5, 0.1, 30)
    assert (
        Effect(effect.sums + (0.5 - effect.value) * effect.counts, effect.counts).seeds_needed()
        is None
    )


@pytest.mark.parametrize("counts", [[3], [3, 0], [2, 2]])
def test_equal_runs_or_one_paragraph_are_inconclusive(counts):
    effect = Effect(np.full((3, len(counts)), float(counts != [2, 2])), np.array(counts))
    assert verdict(effect, effect.p_value, "", "") == "inconclusive"


def test_seeds_that_tie_by_chance_are_no_finding():
    effect = Effect(100 * np.eye(2, 600), np.full(600, 10))
    assert verdict(effect, effect.p_value, "", "") == "inconclusive"


@pytest.mark.parametrize("seeds", [2, 3])
def test_small_p_values_are_as_rare_as_they_say(seeds):
    rng = np.random.default_rng(0)
    assert np.mean([simulate(rng, 0, seeds, 0, 0).p_value < 0.005 for _ in range(4000)]) < 0.007
