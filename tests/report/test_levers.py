"""Ranking levers, on simulated scores whose truth is known."""

import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support.made_up_runs import CLASSES
from support.reports import numbers, printed, simulate
from support.running import refusal

from squadxl import SquadxlError, report
from squadxl.report.measures import MEASURES
from squadxl.report.sources.scores import Scores
from squadxl.report.sources.settings import group_seeds
from squadxl.report.statistics.effects import Effect
from squadxl.report.statistics.multipliers import Gap, data_multiplier

PARAGRAPHS, LEVERS = 100, ["model", "dropout", "augment"]
GAINS = {"bidaf": 0, "txl": -2, "none": 0, "discrete": 0, "standard": 2, "cloze": 8}
CELLS = [("none", "none"), ("discrete", "none"), ("standard", "none")]
CELLS += [("none", "cloze"), ("standard", "cloze")]
PER_DOUBLING = 8


def scores(rng, size, model, dropout, augment, seed, **more):
    truth = (
        40 + PER_DOUBLING * math.log2(size / 0.02) + sum(map(GAINS.get, (model, dropout, augment)))
    )
    points = truth + rng.normal(0, 0.3) + rng.normal(0, 2, PARAGRAPHS)
    by_measure = {key: 10 - points / 10 if key == "nll" else points for key in MEASURES}
    settings = {"data.fraction": size, "model._target_": CLASSES[model], **more}
    if dropout != "none":
        settings.setdefault("dropout.p", 0.1)
    if augment != "none":
        settings[f"augment.{augment}._target_"] = "squadxl.augment.Cloze"
    kind = "No" if dropout == "none" else dropout.title()
    return Scores(
        name=f"{size}-{model}-{dropout}-{augment}-{seed}",
        seed=seed,
        settings=settings | {"dropout._target_": f"squadxl.layers.{kind}Dropout"},
        choices={"model": model, "dropout": dropout},
        dev="d",
        metrics={"total": 5 * PARAGRAPHS} | {key: at.mean() for key, at in by_measure.items()},
        paragraphs={
            key: {"sums": (5 * at).tolist(), "counts": [5] * PARAGRAPHS}
            for key, at in by_measure.items()
        },
        slices={},
    )


@pytest.fixture(scope="module")
def runs():
    """Not a full factorial. Each cell has its own length and rate, and each size its own seeds."""
    rng = np.random.default_rng(0)
    cells = [(s, m, *cell) for s in (0.02, 0.1) for m in ("bidaf", "txl") for cell in CELLS]
    return [
        scores(rng, *cell, seed, **{"trainer.max_steps": 100 + n, "optim.lr": n % 3})
        for n, cell in enumerate(cells)
        for seed in range(8 if cell[0] == 0.02 else 5)
    ]


def by_level(ranking):
    return {each.name.split()[0].partition("=")[2]: each for each in ranking.effects}


@pytest.mark.parametrize("levers", [LEVERS, ()])
def test_the_levers_are_ranked_at_each_size_and_tuned_keys_are_listed(runs, levers):
    found = report.compare_levers(group_seeds(runs), levers)
    assert (found.levers, found.held) == (LEVERS, [])
    assert found.ignored == ["optim.lr", "trainer.max_steps"]
    for ranking, size, seeds in zip(found.rankings, (0.02, 0.1), (8, 5), strict=True):
        effects = by_level(ranking)
        first, *_, last = effects
        assert (ranking.size, first, last) == (size, "cloze", "discrete")
        for level, pairs in (("cloze", 4), ("txl", 5), ("standard", 4), ("discrete", 2)):
            each = effects[level]
            assert (len(each.matches), len(each.seeds)) == (pairs, seeds)
            assert each.effect.value == pytest.approx(GAINS[level], abs=0.3)
        equal = [p for p in ranking.pairs if p.judgement.equivalent]
        assert len(ranking.pairs) == 5 and len(equal) == 1
        assert {equal[0].first.name, equal[0].second.name} == {
            effects[n].name for n in ("txl", "standard")
        }
        assert sum(p.judgement.verdict == "larger" for p in ranking.pairs) == 4


@pytest.mark.parametrize("measure", ["f1", "nll"])
def test_an_effect_is_worth_the_data_that_would_give_as_much(runs, measure):
    small, large = map(by_level, report.compare_levers(group_seeds(runs), (), measure).rankings)
    for effects, beyond in ((small, "txl"), (large, "cloze")):
        assert effects["cloze"].judgement.verdict == "better"
        for level in ("cloze", "txl"):
            worth = effects[level].multiplier
            assert worth.value == pytest.approx(2 ** (GAINS[level] / PER_DOUBLING), rel=0.03)
            assert worth.interval[0] < worth.value < worth.interval[1]
            assert worth.extrapolated == (level == beyond)


def test_a_multipliers_interval_covers_the_truth_when_the_sizes_share_only_some_seeds():
    rng, counts, covered = np.random.default_rng(0), np.full(150, 30), 0
    for _ in range(300):
        base, lever, more = (simulate(rng, at, 8, 1, 3, counts).sums for at in (0, 4, 8))
        gap = Gap(4, Effect((more - base)[3:], counts), range(3, 8))
        low, high = data_multiplier(Effect(lever - base, counts), range(8), [gap]).interval
        covered += low <= 2 <= high
    assert 0.94 <= covered / 300 <= 0.99


@pytest.mark.parametrize("shared", [2, 3, 5])
def test_a_gap_is_only_as_sure_as_its_own_seeds_make_it(shared):
    counts, by_seed = np.full(20, 5), 10 + np.linspace(-0.3, 0.3, shared)
    gap = Gap(2, Effect(by_seed[:, None] * counts, counts), range(shared))
    found = data_multiplier(Effect(np.full((8, 1), 5.0) * counts, counts), range(8), [gap])
    low, high = stats.ttest_1samp(by_seed, 0).confidence_interval()
    assert found.interval == pytest.approx([2 ** (5 / high), 2 ** (5 / low)], 1e-4)


def test_a_multiplier_is_no_surer_than_its_effect_and_less_sure_for_a_noisy_gap():
    counts, noise = np.full(20, 5), np.array([[-1.0], [0.0], [1.0]])

    def interval(effect_noise, gap_noise):
        gap = Gap(2, Effect((10 + gap_noise * noise) * counts, counts), range(3))
        effect = Effect((5 + effect_noise * noise) * counts, counts)
        return data_multiplier(effect, range(3), [gap]).interval

    reach = stats.t.ppf(0.975, 2) / math.sqrt(3)
    assert interval(1, 2) == pytest.approx([2 ** ((5 - reach) / 10), 2 ** ((5 + reach) / 10)])
    assert interval(0, 1) == pytest.approx([2 ** (5 / (10 + s * reach)) for s in (1, -1)], 1e-4)


def test_a_multiplier_takes_the_nearest_size_that_holds_it_and_needs_data_to_help():
    rng, counts, seeds = np.random.default_rng(0), np.full(150, 500), range(5)

    def worth(effect, *gaps):
        effect, *steps = (simulate(rng, t, 5, 0.05, 0, counts) for t in (effect, *gaps[1::2]))
        sizes = [Gap(ratio, step, seeds) for ratio, step in zip(gaps[::2], steps, strict=True)]
        return data_multiplier(effect, seeds, sizes)

    for effect, value in ((5, 2), (-10, 0.5**0.5), (15, 16**0.75), (40, 256)):
        found = worth(effect, 16, 20, 4, 10, 0.5, -20)
        assert found.value == pytest.approx(value, rel=0.05)
        assert found.extrapolated == (effect == 40)
    assert worth(5, 4, 0).undefined == worth(5, 4, -3).undefined == "more data is not shown to help"
    assert worth(5).value is None and "no other size" in worth(5).undefined


def test_a_rate_tuned_for_each_model_is_one_level_and_a_swept_rate_is_several():
    rng = np.random.default_rng(0)
    rates = {"bidaf": [("standard", 0.5)], "txl": [("standard", 0.3)]}
    runs = [
        scores(rng, 1, model, dropout, "none", seed, **({"dropout.p": p} if p else {}))
        for model, own in rates.items()
        for dropout, p in [("none", 0), ("discrete", 0.1), ("discrete", 0.2), *own]
        for seed in range(3)
    ]
    found = report.compare_levers(group_seeds(runs))
    assert found.ignored == ["dropout.p"]
    assert {each.name: len(each.matches) for each in found.rankings[0].effects} == {
        "model=txl": 4,
        "dropout=standard": 2,
        "dropout=discrete dropout.p=0.1": 2,
        "dropout=discrete dropout.p=0.2": 2,
    }


def test_a_swept_key_that_is_no_lever_is_held_equal(runs):
    found = report.compare_levers(group_seeds(runs), ["dropout", "augment"])
    assert found.held == ["model"]
    assert [each.name for each in found.rankings[:2]] == [
        "data.fraction=0.02 model=bidaf",
        "data.fraction=0.02 model=txl",
    ]


def test_the_baseline_sets_the_reference_and_a_stray_run_costs_no_seeds(runs):
    rng = np.random.default_rng(0)
    strays = [scores(rng, 0.02, model, "discrete", "cloze", 0) for model in ("bidaf", "txl")]
    found = report.compare_levers(group_seeds(runs + strays), LEVERS, baseline=["model=txl"])
    model = by_level(found.rankings[0])["bidaf"]
    assert (model.reference, len(model.seeds)) == ("model=txl", 8)
    assert model.effect.value == pytest.approx(2, abs=0.3)


def test_a_stray_run_costs_no_pairs_where_others_have_lost_a_seed(runs):
    rng = np.random.default_rng(0)
    strays = [scores(rng, 0.02, model, "discrete", "cloze", 0) for model in ("bidaf", "txl")]
    failed = ("0.02-txl-none-none-1", "0.02-txl-standard-cloze-2")
    finished = [run for run in runs if run.name not in failed]
    found = report.compare_levers(group_seeds(finished + strays), LEVERS)
    model = by_level(found.rankings[0])["txl"]
    assert (len(model.matches), model.seeds) == (5, [0, 3, 4, 5, 6, 7])


def test_the_command_and_python_give_the_same_tables(runs, capsys):
    for run in runs:
        run.save(Path(f"kept/{run.name}.scores.json"))
    labels = {"data.fraction=0.02": "2%", "augment=cloze": "Cloze"}
    flags = [word for pair in labels.items() for word in ("--label", *pair)]
    output = printed(capsys, "kept", "--levers", *LEVERS, "--margin", 0.05, *flags)
    found = report.compare_levers(report.load_settings(["kept"], labels=labels), margin=0.05)
    lines = [line.split() for line in output.splitlines()]
    levers, pairs = report.lever_table(found).rows, report.pair_table(found).rows
    assert all(" ".join(cells).split() in lines for cells in levers + pairs)
    assert levers[0][:3] == ["2%", "Cloze", "augment=none"]
    assert numbers(levers[0][-1])[0] == pytest.approx(2, abs=0.05)
    assert [cells[-2] for cells in pairs].count("inconclusive") == 2
    assert "include theirs: optim.lr, trainer.max_steps." in output
    message = refusal(capsys, report.main, ["kept", "--levers", "model", "embedding"])
    assert "embedding does not differ" in message and "augment, dropout" in message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"levers": ["data.fraction"]}, "is no lever"),
        ({"levers": ["dropout", "dropout.p"]}, "is part of dropout"),
        ({"measure": "bleu"}, "no measure bleu"),
        ({"margin": -1}, "above 0"),
        ({"baseline": ["model=bert"]}, "No setting matches"),
    ],
)
def test_what_cannot_be_compared_is_refused(runs, arguments, cause):
    with pytest.raises(SquadxlError, match=cause):
        report.compare_levers(group_seeds(runs), **arguments)
