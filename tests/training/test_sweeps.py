from pathlib import Path

import pytest
import torch
from support.running import hparams, hydra_main, read, snapshot

from squadxl.launch import sweep
from squadxl.launch.sweep_callback import job_name
from squadxl.runtime.placement import Placement

OPTUNA = ["hydra/sweeper=optuna", "hydra.sweeper.direction=maximize", "hydra.sweeper.n_trials=4"]


def test_a_sweep_names_its_jobs_and_trains_nothing_twice(fickle, capsys):
    grid = ["-m", *fickle, "dropout=none,halve", "dropout.p=0.1,0.3", "hydra.sweep.dir=sweep"]
    hydra_main(*grid)
    table = [line.split()[:2] for line in capsys.readouterr().out.splitlines()[1:]]
    assert table == [
        ["dropout-none__dropout.p-0.1", "finished"],
        ["dropout-none__dropout.p-0.3", "duplicate"],
        ["dropout-halve__dropout.p-0.1", "finished"],
        ["dropout-halve__dropout.p-0.3", "finished"],
    ]
    assert len({read(path)["nll"] for path in Path("sweep").glob("*/metrics.json")}) == 3

    before = snapshot("sweep/dropout-halve__dropout.p-0.1")
    with pytest.raises(SystemExit, match="4 of 4 jobs failed"):
        hydra_main(*grid, "seed=1")
    hydra_main(*grid)
    assert snapshot("sweep/dropout-halve__dropout.p-0.1") == before
    assert not Path("sweep/dropout-none__dropout.p-0.3/checkpoints").exists()


def test_a_refused_job_of_a_sweep_leaves_its_status(tiny):
    with pytest.raises(SystemExit, match="1 of 2 jobs failed"):
        hydra_main("-m", *tiny, "model.width=17,16", "hydra.sweep.dir=sweep")
    assert [read(f"sweep/model.width-{w}/run.json")["status"] for w in (17, 16)] == [
        "failed",
        "finished",
    ]
    assert "multiple" in Path("sweep/model.width-17/traceback.txt").read_text()


def test_optuna_is_given_the_dev_score(tiny):
    search = [
        "hydra/sweeper=optuna",
        "hydra.sweeper.direction=maximize",
        "hydra.sweeper.n_trials=3",
    ]
    hydra_main("-m", *tiny, *search, "optim.lr=interval(0.001,0.02)", "hydra.sweep.dir=sweep")
    scores = [read(path)["f1"] for path in Path("sweep").glob("optim.lr-*/metrics.json")]
    assert len(scores) == 3
    assert f"best_value: {max(scores)}" in Path("sweep/optimization_results.yaml").read_text()


def test_job_names_are_plain_and_distinct():
    names = [
        job_name([f"data.train={path}", "seed=1"], {"data.train"})
        for path in ("../a/b.json", "../a-b.json")
    ]
    assert len(set(names)) == 2
    assert not set("".join(names)) & set("/=,")


def test_jobs_side_by_side_get_their_own_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "get_arch_list", list)
    pair = Placement("cuda", [0, 1], "32-true")
    with sweep.own_gpus(Path(), pair) as first:
        with sweep.own_gpus(Path(), pair) as second:
            assert (first, second) == ([0, 1], [2, 3])
        with sweep.own_gpus(Path(), pair) as third:
            assert third == [2, 3]


def test_a_failed_trial_does_not_end_a_search(tiny):
    search = [*OPTUNA, "hydra/sweeper/sampler=random", "hydra.sweeper.sampler.seed=1"]
    with pytest.raises(SystemExit, match=r"[123] of 4 jobs failed"):
        hydra_main("-m", *tiny, *search, "model.width=choice(16,17)", "hydra.sweep.dir=sweep")
    assert "model.width: 16" in Path("sweep/optimization_results.yaml").read_text()


def test_jobs_of_one_name_in_two_sweeps_are_two_rows_of_hparams(tiny):
    for folder in ("a", "b"):
        hydra_main("-m", *tiny, "trainer.max_steps=1", "seed=range(1)", f"hydra.sweep.dir={folder}")
    assert hparams("a/seed-0").group_name != hparams("b/seed-0").group_name


def test_a_damaged_folder_fails_only_its_own_job(tiny):
    grid = ["-m", *tiny, "trainer.max_steps=1", "hydra.sweep.dir=sweep"]
    hydra_main(*grid, "seed=range(1)")
    Path("sweep/seed-0/run.json").write_text('{"format": "squ')
    with pytest.raises(SystemExit, match="1 of 2 jobs failed"):
        hydra_main(*grid, "seed=0,1")
    assert read("sweep/seed-1/run.json")["status"] == "finished"


def test_the_sweeps_folder_may_be_named_after_the_config(tiny):
    hydra_main("-m", *tiny, "trainer.max_steps=1", "seed=0,1", "hydra.sweep.dir=runs/${name}")
    assert len(list(Path("runs/txl_small").glob("seed-*/metrics.json"))) == 2
