import math

import pytest
from support.building import settings_of

from scripts.experiments import pilot, study
from scripts.experiments.design import MODELS, SIZES, Cell
from scripts.experiments.pilot import Pilot

CELL = Cell("2_percent", "txl", "standard")


def peaking_at(updates):
    """Two points for each doubling, and one for the higher learning rate."""
    return Pilot(
        lambda cell, rate, length: (
            (rate == max(pilot.LEARNING_RATES[cell.model])) - 2 * abs(math.log2(length / updates))
        )
    )


@pytest.mark.parametrize(
    ("peak", "tried", "chosen"),
    [
        (200, [100, 200, 400, 800, 1600], 200),
        (1200, [800, 1600], 800),  # within the tolerance of the best
        (1600, [800, 1600, 3200], 1600),
        (50_000, [800, 1600, 3200], 3200),
    ],
)
def test_the_pilot_walks_to_the_length_that_suits_a_setting(peak, tried, chosen):
    found = peaking_at(peak)
    assert found.learning_rate(CELL) == 6e-3
    assert (list(found.lengths(CELL)), found.length(CELL)) == (tried, chosen)


def test_a_size_waits_for_the_last_try_of_its_pilot():
    whole = peaking_at(1600)
    lacking = Pilot(lambda *at: None if at == (CELL, 6e-3, 3200) else whole.score(*at))
    assert lacking.length(CELL) is None and lacking.jobs() == whole.jobs()
    assert [len(list(study.main_jobs(whole, size))) for size in SIZES] == [140, 50]
    assert [len(list(study.main_jobs(lacking, size))) for size in SIZES] == [0, 50]


@pytest.mark.parametrize("arm", ["2_percent", "word"])
def test_the_models_are_of_one_size_and_only_their_last_update_is_scored(arm):
    jobs = {job.name: job for job in study.jobs(peaking_at(800))}
    both = [settings_of(*jobs[f"study/{arm}/{each}/nothing/seed11"].overrides) for each in MODELS]
    models = [each.architecture.build(300) for each in both]
    sizes = [sum(weights.numel() for weights in model.parameters()) for model in models]
    assert max(sizes) / min(sizes) < 1.03
    assert (both[0].data, both[0].trainer) == (both[1].data, both[1].trainer)
    assert both[0].trainer.val_check_interval == both[0].trainer.max_steps
