"""Callbacks, loggers and Trainer arguments, as a Lightning user expects them."""

import csv
import json
from pathlib import Path

import pytest
from support.running import assert_same_end, curve, last, read, refusal, train

from squadxl import Reader

STOP = "+callbacks.stop._target_=support.own.Stop"


def stopped(monkeypatch, at, *overrides):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setenv("STOP_AT", at)
        train("run", *overrides)


def test_a_callback_sees_real_epochs_and_the_dev_scores(fickle):
    run = train("run", *fickle, STOP)
    hooks = [hook for hook in read(run / "hooks.json") if hook[0] != "batch_end"]
    assert [hook[:3] for hook in hooks] == [
        ["epoch_start", 0, 0],
        ["validation_end", 0, 6],
        ["epoch_end", 0, 9],
        ["epoch_start", 1, 9],
        ["validation_end", 1, 12],
        ["epoch_end", 1, 12],
    ]
    watched = [hook[3] for hook in hooks if hook[0] == "validation_end"]
    assert watched == pytest.approx([each["nll"] for each in read(run / "validations.json")])


@pytest.mark.parametrize(
    "more",
    [
        ["trainer.val_check_interval=3"],  # also at the end of each epoch
        ["trainer.val_check_interval=4", "data.batch_size=4", "trainer.accumulate_grad_batches=2"],
    ],
)
def test_a_callback_cannot_tell_that_the_run_was_stopped_and_resumed(fickle, monkeypatch, more):
    scheduler = "optim.scheduler._target_=torch.optim.lr_scheduler.OneCycleLR"
    overrides = [*fickle, STOP, scheduler, "trainer.max_steps=20", *more]
    places = ["batch_end:2", "batch_end:9", "validation_end:12", "epoch_end:18"]
    for place in places:
        stopped(monkeypatch, place, *overrides)
    resumed, unbroken = train("run", *overrides), train("unbroken", *overrides)
    assert len(read(resumed / "run.json")["starts"]) == len(places) + 1
    assert read(resumed / "hooks.json") == read(unbroken / "hooks.json")
    assert_same_end(resumed, unbroken)
    for tag in ("train/NLL", "train/lr", "dev/NLL"):
        assert [step for step, _ in curve(resumed, tag)] == [s for s, _ in curve(unbroken, tag)]
        assert dict(curve(resumed, tag)) == pytest.approx(dict(curve(unbroken, tag)))


def test_a_run_that_early_stopping_has_ended_trains_no_further(fickle, monkeypatch):
    early = ["callbacks=early_stopping", "callbacks.early_stopping.min_delta=100"]
    overrides = [
        *fickle,
        STOP,
        *early,
        "callbacks.early_stopping.patience=1",
        "trainer.max_steps=40",
    ]
    with monkeypatch.context() as patch, pytest.raises(AttributeError):
        patch.delattr("squadxl.training.run.BestAndLast.load_best")  # a crash after the last save
        train("run", *overrides)
    assert read(train("run", *overrides) / "run.json")["updates"] == 12


@pytest.mark.parametrize(
    ("override", "updates"),
    [
        ("+callbacks.end._target_=support.own.EndAfterFirstEpoch", range(9, 10)),
        ("+trainer.max_time={seconds:0.5}", range(10**5)),
    ],
)
def test_a_run_that_is_ended_early_is_finished_and_scored(fickle, capsys, override, updates):
    run = train("run", *fickle, "trainer.max_steps=100000", override)
    record = read(run / "run.json")
    assert record["status"] == "finished" and record["updates"] in updates
    assert read(run / "validations.json")[-1]["updates"] == record["updates"]
    assert read(run / "metrics.json")["total"] == 30
    assert "It ended early" in capsys.readouterr().out


def test_top_k_keeps_the_best_checkpoints_and_a_reader_opens_them(tiny):
    top = ["callbacks=top_k", "callbacks.top_k.monitor=dev/NLL"]
    run = train("run", *tiny, *top, "trainer.val_check_interval=2")
    best = sorted(read(run / "validations.json"), key=lambda each: each["nll"])[:3]
    paths = {run / f"checkpoints/top_k/examples-{each['examples']}.ckpt": each for each in best}
    assert set((run / "checkpoints/top_k").iterdir()) == set(paths)
    for path, scores in paths.items():
        assert Reader.load(path).tuned_threshold == scores["best_f1_thresh"]


def test_csv_wandb_and_mlflow_get_the_curves_and_go_on_after_a_resume(fickle, monkeypatch):
    import mlflow

    for name in ("WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(Path.cwd()))
    overrides = [
        *fickle,
        STOP,
        "logger=[tensorboard,csv,wandb,mlflow]",
        "logger.wandb.offline=true",
    ]
    stopped(monkeypatch, "batch_end:7", *overrides)
    run = train("run", *overrides)
    expected = dict(curve(run, "dev/NLL"))
    assert list(expected) == [48, 96]

    files = sorted(run.glob("csv/version_*/metrics.csv"))
    rows = [row for path in files for row in csv.DictReader(path.read_text().splitlines())]
    found = {int(row["step"]): float(row["dev/NLL"]) for row in rows if row["dev/NLL"]}
    assert found == pytest.approx(expected)

    record, client = (
        read(run / "run.json"),
        mlflow.MlflowClient(f"sqlite:///{Path.cwd()}/mlflow.db"),
    )
    history = client.get_metric_history(record["logger_runs"]["mlflow"], "dev/NLL")
    assert {point.step: point.value for point in history} == pytest.approx(expected)
    assert client.get_run(record["logger_runs"]["mlflow"]).data.params["model"] == "fickle"

    logs = [path.read_bytes() for path in run.glob(f"wandb/offline-*/run-{record['id']}.wandb")]
    assert logs and all(b"dev/NLL" in log and b"optim.lr" in log for log in logs)


def test_the_logger_is_no_part_of_the_recipe_and_may_be_left_out(fickle, capsys):
    assert not list(train("run", *fickle, "logger=none").glob("events.*"))
    train("run", *fickle, "logger=csv")
    assert "finished already" in capsys.readouterr().err


def test_debug_fast_runs_each_step_and_keeps_nothing(fickle, capsys, monkeypatch):
    train("run", *fickle, "debug=fast")
    assert "fast_dev_run passed" in capsys.readouterr().err and not Path("run").exists()
    monkeypatch.setenv("FAULT", "raise:2:any")
    with pytest.raises(RuntimeError, match="told to fail"):
        train("run", *fickle, "debug=fast")


def test_debug_overfit_learns_its_two_batches_by_heart(tiny):
    run = train(
        "run", *tiny, "debug=overfit", "dropout=none", "optim.lr=0.03", "trainer.max_steps=60"
    )
    assert curve(run, "train/NLL")[-1][1] < 0.2 < 2 < read(run / "metrics.json")["nll"]


def test_debug_profile_times_the_hooks(fickle, caplog):
    train("run", *fickle, "debug=profile")
    assert "training_step" in caplog.text


def test_limited_batches_shorten_epochs_but_never_the_reported_scores(fickle):
    rows = [
        {"context": f"{'so ' * 390}A{n}", "question": "?", "answer": f"A{n}"} for n in range(20)
    ]
    Path("dev.json").write_text(json.dumps(rows))
    limits = ["+trainer.limit_train_batches=2", "+trainer.limit_val_batches=1", "data.dev=dev.json"]
    run = train(
        "run", *fickle, *limits, "trainer.max_steps=null", "+trainer.num_sanity_val_steps=1"
    )
    assert last(run)["training"]["progress"]["updates"] == 3 * 2
    assert read(run / "validations.json")[0]["total"] < read(run / "metrics.json")["total"] == 20


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("+trainer.enable_checkpointing=false", "resuming and the scores need last.ckpt"),
        ("+trainer.logger=false", "choose with logger="),
        ("+trainer.limit_val_batches=0", "dev chooses the checkpoint"),
        ("+trainer.max_time=soon", "not a valid duration"),
        ("trainer.strategy=fsdp", "each rank needs the whole model"),
        ("+callbacks.mine._target_=nowhere.Mine", "callbacks.mine._target_=nowhere.Mine"),
        ("+callbacks.mine._target_=torch.nn.ReLU", "subclass of pytorch_lightning.Callback"),
        ("+callbacks.mine.patience=2", "callbacks.mine names no class"),
        ("+callbacks.a._target_=pytorch_lightning.callbacks.EMAWeightAveraging", "average_decay"),
        ("+callbacks.mine._target_=support.own.Unsafe", "['Unsafe']['thing'] holds a object"),
    ],
)
def test_what_would_break_a_guarantee_is_refused_with_the_reason(fickle, capsys, override, said):
    assert said in refusal(capsys, train, "run", *fickle, override)
