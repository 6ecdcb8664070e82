"""Several ranks, as real processes."""

import json
from pathlib import Path

import pytest
from support.running import (
    OWN_CONFIGS,
    assert_same_end,
    curve,
    finish,
    free_port,
    read,
    snapshot,
    start,
    train,
)

from squadxl.runtime import distributed


def comparable(tiny, dev_questions):
    """72 = 71 + 1: one batch divides unevenly, and the next leaves a rank with nothing."""
    rows = [
        {
            "context": f"{'so ' * (250 + n)}Ada won",
            "question": "Who won?",
            "answer": "Ada" * (n % 2),
        }
        for n in range(dev_questions)
    ]
    Path("dev.json").write_text(json.dumps(rows))
    length = ["data.batch_size=71", "trainer.max_steps=3", "trainer.log_every_n_steps=1"]
    return [*tiny, *length, "dropout=none", "optim=adadelta", "data.dev=dev.json"]


def assert_equal_to_one_rank(run, overrides, dev_questions):
    alone = train("alone", *overrides)
    assert_same_end(run, alone, 1e-5)
    # Adadelta ignores a gradient's scale, so that is checked apart.
    assert dict(curve(run, "train/grad_norm")) == pytest.approx(
        dict(curve(alone, "train/grad_norm")), rel=1e-4
    )
    assert read(run / "predictions.json") == read(alone / "predictions.json")
    assert read(run / "metrics.json")["total"] == dev_questions
    assert read(run / "run.json")["starts"][0]["processes"] == 2


def test_two_ranks_equal_one_with_fewer_dev_batches_than_ranks(tiny):
    overrides = comparable(tiny, 3)
    finish(start(*overrides, "trainer.devices=2", "hydra.run.dir=run"))
    assert_equal_to_one_rank(Path("run"), overrides, 3)


def test_two_torchrun_nodes_train_one_run_on_a_dev_set_that_divides_unevenly(tiny):
    overrides = comparable(tiny, 25)
    meeting = ["--nnodes=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    nodes = [
        start(
            *overrides,
            module=("torch.distributed.run", *meeting, f"--node-rank={n}", "-m", "squadxl.train"),
        )
        for n in range(2)
    ]
    for node in nodes:
        finish(node)
    (run,) = Path("runs").iterdir()
    assert_equal_to_one_rank(run, overrides, 25)


def test_a_sweep_on_two_devices_survives_a_failed_job_and_retries_only_that(tiny):
    grid = ["-m", OWN_CONFIGS, *tiny, "model=fickle", "model.width=8,12,16", "trainer.devices=2"]
    output = finish(start(*grid, "hydra.sweep.dir=sweep", FAULT="raise:2:12"), status=1)
    runs = [Path(f"sweep/model.width-{width}") for width in (8, 12, 16)]
    assert [read(run / "run.json")["status"] for run in runs] == ["finished", "failed", "finished"]
    assert "told to fail" in (runs[1] / "traceback.txt").read_text()
    assert "1 of 3 jobs failed" in output

    before = [snapshot(run) for run in runs[::2]]
    finish(start(*grid, "hydra.sweep.dir=sweep"))
    assert [snapshot(run) for run in runs[::2]] == before
    assert {path for path in Path("sweep").iterdir() if path.is_dir()} == set(runs)
    for run, width in zip(runs, (8, 12, 16), strict=True):
        assert f"width: {width}\n" in (run / "config.yaml").read_text()
        assert read(run / "run.json")["updates"] == 12
    assert not (runs[1] / "traceback.txt").exists()


def test_the_world_under_slurm(monkeypatch):
    batch_script = {"SLURM_NTASKS": 8, "SLURM_PROCID": 0, "SLURM_JOB_ID": 1234}
    task = {
        "SLURM_STEP_NUM_TASKS": 8,
        "SLURM_STEP_NUM_NODES": 2,
        "SLURM_PROCID": 5,
        "SLURM_LOCALID": 1,
        "SLURM_NODELIST": "node[03-04]",
    }
    monkeypatch.setattr("os.environ", {key: str(value) for key, value in batch_script.items()})
    assert (distributed.world_size(), distributed.local_world_size()) == (1, 1)
    monkeypatch.setattr(
        "os.environ", {key: str(value) for key, value in (batch_script | task).items()}
    )
    found = distributed.cluster_environment()
    assert (found.global_rank(), found.world_size(), found.local_rank()) == (5, 8, 1)
    assert (distributed.local_world_size(), found.main_address, found.main_port) == (
        4,
        "node03",
        16234,
    )


@pytest.mark.gpu(2)
def test_two_gpus_equal_the_cpu(tiny):
    overrides = comparable(tiny, 25)
    finish(
        start(
            *overrides,
            "trainer=ddp",
            "trainer.devices=2",
            "hydra.run.dir=run",
            NVIDIA_TF32_OVERRIDE="0",
        )
    )
    assert read("run/metrics.json")["nll"] == pytest.approx(
        read(train("cpu", *overrides) / "metrics.json")["nll"], rel=1e-3
    )


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["auto", "16-mixed"])
def test_one_gpu_learns(tiny, precision):
    finish(
        start(
            *tiny,
            "trainer=gpu",
            f"trainer.precision={precision}",
            "trainer.max_steps=60",
            "hydra.run.dir=run",
        )
    )
    nll = curve("run", "train/NLL")
    assert nll[-1][1] < nll[0][1]
