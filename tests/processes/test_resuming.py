"""Real signals to real processes. The model sends them, so that they land at a known step."""

from pathlib import Path

import pytest
from support.running import assert_same_end, curve, finish, last, read, start, train

from squadxl.runs.folder import RunFolder

# No validation after the first is good enough, so a run stops at the one after `patience`.
EARLY_STOPPING = ["callbacks=early_stopping", "callbacks.early_stopping.min_delta=100"]


def updates(run):
    return last(run)["training"]["progress"]["updates"]


def test_one_rank_ends_as_if_unbroken_after_each_kind_of_stop(fickle):
    patience = "callbacks.early_stopping.patience=3"
    fickle = [*fickle, *EARLY_STOPPING, patience, "trainer.max_steps=40"]

    def until(fault, status, *more):
        finish(start(*fickle, "hydra.run.dir=run", *more, FAULT=fault), status)
        return updates("run"), RunFolder(Path("run")).status()

    assert until("group SIGTERM:4:any", 143) == (4, "stopped")
    assert until("self SIGINT:2:any", 130) == (6, "stopped")  # with a validation due
    assert until("kill in save:2:any", -9, "trainer.checkpoint_minutes=0") == (7, "stopped")
    assert list(Path("run").rglob("*.partial"))

    resumed, unbroken = train("run", *fickle), train("unbroken", *fickle)
    assert_same_end(resumed, unbroken)
    assert read(resumed / "run.json")["updates"] == 24
    assert not list(resumed.rglob("*.partial"))
    for tag in ("train/NLL", "train/lr", "dev/NLL"):
        assert [step for step, _ in curve(resumed, tag)] == [
            step for step, _ in curve(unbroken, tag)
        ]
        assert dict(curve(resumed, tag)) == pytest.approx(dict(curve(unbroken, tag)))


def test_two_ranks_end_as_if_unbroken_and_none_is_left_running(fickle):
    def until(fault, status, folder="run"):
        # Long enough for a signal that the launcher passes on to land in time.
        length = ["trainer.max_steps=200", *EARLY_STOPPING, "callbacks.early_stopping.patience=14"]
        return finish(
            start(*fickle, *length, "trainer.devices=2", f"hydra.run.dir={folder}", FAULT=fault),
            status,
        )

    until("command SIGTERM:2:any", 143)
    stopped_at = updates("run")
    assert 2 <= stopped_at < 60
    until("group SIGTERM:7:any", 143)
    assert stopped_at + 7 <= updates("run") < 80
    assert "Rank 1 was ended by SIGKILL" in until("self SIGKILL:2:any", 1)
    until("command SIGKILL:2:any", -9)
    assert stopped_at <= updates("run") < 90
    until("none:0:any", 0)
    until("none:0:any", 0, "unbroken")
    assert_same_end("run", "unbroken")
    assert read("run/run.json")["updates"] == 90


def test_a_joblib_sweep_stops_saves_and_finishes_from_an_empty_cache(fickle):
    grid = ["-m", *fickle, "trainer.max_steps=90", "seed=0,1", "hydra.sweep.dir=sweep"]
    grid += ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    finish(start(*grid, FAULT="command SIGTERM:2:any"), 143)
    assert any(
        updates(path.parents[1]) >= 2 for path in Path("sweep").glob("*/checkpoints/last.ckpt")
    )
    assert not list(Path("sweep").glob("*/metrics.json"))
    assert finish(start(*grid)).count(" finished ") == 2
    assert len(list(Path("data/cache").glob("tokens-*"))) == 2


@pytest.mark.parametrize("fault", ["once USR2", "once pre-empted"])
def test_a_submitit_sweep_requeues_and_finishes_from_an_empty_cache(fickle, fault):
    grid = [
        "-m",
        *fickle,
        "model.width=8,16",
        "hydra.sweep.dir=sweep",
        "hydra/launcher=submitit_local",
    ]
    output = finish(start(*grid, "+hydra.launcher.max_num_timeout=2", FAULT=f"{fault}:4:16"))
    assert output.count(" finished ") == 2
    assert [each["update"] for each in read("sweep/model.width-16/run.json")["starts"]] == [0, 4]
    assert_same_end("sweep/model.width-16", train("unbroken", *fickle))
