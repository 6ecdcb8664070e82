"""MLflow's store, and loggers on a full disk."""

import errno
import os
import resource
import sys
from pathlib import Path

import pytest
from pytorch_lightning import Callback
from support.running import TESTS, curve, finish, hydra_main, read, refusal, start, train

MLFLOW = ["logger=mlflow", "+callbacks.stop._target_=support.own.Stop"]


def stored(database, run):
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{Path(database).absolute()}")
    run_id = read(f"{run}/run.json")["logger_runs"]["mlflow"]
    steps = sorted(point.step for point in client.get_metric_history(run_id, "dev/NLL"))
    return client.get_run(run_id).data.params, steps


def stopped(monkeypatch, folder, *overrides):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setenv("STOP_AT", "batch_end:7")
        train(folder, *overrides)


@pytest.mark.parametrize(
    ("arguments", "runs"),
    [
        (["trainer=ddp_cpu", "hydra.run.dir=run"], ["run"]),
        (
            [
                "-m",
                "seed=0,1",
                "hydra/launcher=joblib",
                "hydra.launcher.n_jobs=2",
                "hydra.sweep.dir=s",
            ],
            ["s/seed-0", "s/seed-1"],
        ),
    ],
)
def test_ranks_and_jobs_share_a_new_mlflow_database(fickle, arguments, runs):
    finish(start(*fickle, "logger=mlflow", *arguments))
    for run in runs:
        assert len(stored("mlflow.db", run)[1]) == 2


def test_mlflow_takes_patterns_and_resumes_from_another_folder(fickle, monkeypatch, tmp_path):
    command, run = [*fickle, *MLFLOW, "+optim.lr_scale={embed.*:0.1,head.*:2}"], tmp_path / "run"
    stopped(monkeypatch, run, *command)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    train(run, *command)
    params, steps = stored(tmp_path / "mlflow.db", run)
    assert params["optim.lr_scale"] == "{'embed.*': 0.1, 'head.*': 2}"
    assert steps == [48, 96] and not Path("mlflow.db").exists()
    assert "MLFLOW_TRACKING_URI" not in os.environ


def test_a_run_goes_on_in_another_mlflow_store_as_a_new_run(fickle, monkeypatch):
    stopped(monkeypatch, "run", *fickle, *MLFLOW)
    train("run", *fickle, *MLFLOW, "logger.mlflow.tracking_uri=sqlite:///new/other.db")
    params, steps = stored("new/other.db", "run")
    assert (params["model"], steps) == ("fickle", [96])


@pytest.mark.parametrize("uri", ["store", "file:store", "sqlite:///store"])
def test_a_folder_is_refused_as_mlflows_store(fickle, capsys, uri):
    Path("store").mkdir()
    store = f"logger.mlflow.tracking_uri={uri}"
    assert "sqlite:///FOLDER/mlflow.db" in refusal(capsys, train, "run", *fickle, *MLFLOW, store)
    assert not Path("run").exists()


def test_a_file_that_is_no_database_is_a_plain_error_and_is_kept(fickle, capsys):
    Path("mlflow.db").write_text("my notes " * 100)
    assert "MLflow's store failed" in refusal(capsys, train, "run", *fickle, *MLFLOW)
    assert Path("mlflow.db").read_text() == "my notes " * 100


class FillDisk(Callback):
    """From update 7, no file can grow past LIMIT bytes."""

    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step == 7 and (limit := os.environ.get("LIMIT")):
            resource.setrlimit(resource.RLIMIT_FSIZE, (int(limit), int(limit)))


@pytest.mark.parametrize("logger", ["tensorboard", "csv", "mlflow"])
def test_a_full_disk_is_one_plain_error_and_the_run_resumes(fickle, logger):
    command = [*fickle, f"+callbacks.fill._target_={__name__}.FillDisk", f"logger={logger}"]
    path = os.pathsep.join([str(Path(__file__).parent), str(TESTS), *sys.path])
    output = finish(start(*command, "hydra.run.dir=run", LIMIT="100", PYTHONPATH=path), status=1)
    assert "Traceback" not in output and output.count("error: ") == 1
    assert "disk" in output.partition("error: ")[2]
    train("run", *command, "logger=tensorboard")
    assert read("run/run.json")["status"] == "finished"
    if logger == "tensorboard":
        assert [step for step, _ in curve("run", "train/NLL")] == [24, 48, 72, 96]


def test_a_sweep_on_a_full_disk_does_not_end_as_a_success(fickle, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(SystemExit, match="the disk is full"):
        hydra_main("-m", *fickle, "seed=0,1", "hydra.sweep.dir=sweep")
