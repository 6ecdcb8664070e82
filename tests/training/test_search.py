"""Searching with Hydra's Optuna sweeper."""

from pathlib import Path

import pytest
import yaml
from support.running import hydra_main, read, snapshot

SEARCH = [
    "-m",
    "hydra/sweeper=optuna",
    "hydra.sweeper.n_trials=3",
    "hydra.sweeper.sampler.seed=0",
    "optim.lr=interval(0.001,0.1)",
    "hydra.sweep.dir=search",
]


def test_a_search_maximises_f1_and_its_command_trains_nothing_again(fickle):
    hydra_main(*fickle, *SEARCH)
    scores = [read(path)["f1"] for path in Path("search").glob("*/metrics.json")]
    results = yaml.safe_load(Path("search/optimization_results.yaml").read_text())
    assert min(scores) < max(scores) == results["best_value"]

    before = {job: snapshot(job) for job in Path("search").glob("optim.lr-*")}
    hydra_main(*fickle, *SEARCH)
    assert {job: snapshot(job) for job in Path("search").glob("optim.lr-*")} == before


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("hydra.sweeper.storage=sqlite:///study.db", "hydra.sweeper.storage cannot be used"),
        ("hydra.sweeper.direction=minimize", "must maximize"),
    ],
)
def test_what_a_search_cannot_do_is_refused(fickle, override, said):
    with pytest.raises(SystemExit, match=said):
        hydra_main(*fickle, *SEARCH, override)
    assert not Path("study.db").exists()
