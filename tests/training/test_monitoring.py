"""What a callback or a scheduler monitors, and in which direction."""

from pathlib import Path

import pytest
import yaml
from pytorch_lightning import Callback
from pytorch_lightning.callbacks import EarlyStopping
from support.building import settings_of
from support.running import curve, read, refusal, train

from squadxl.runs.folder import RunFolder
from squadxl.training.module import SCORE_TAGS
from squadxl.training.trainer import build_callbacks

PLATEAU = "optim.scheduler._target_=torch.optim.lr_scheduler.ReduceLROnPlateau"
COUNTDOWN = f"+callbacks.countdown._target_={__name__}.Countdown"


class Countdown(Callback):
    def on_validation_epoch_end(self, trainer, module):
        module.log("dev/left", float(trainer.max_steps - trainer.global_step))


class Patient(EarlyStopping):
    def __init__(self, **arguments):
        super().__init__(patience=10, **arguments)


def mode(*overrides):
    return build_callbacks(settings_of(*overrides).callbacks, RunFolder(Path("run")))[0].mode


@pytest.mark.parametrize("preset", ["top_k", "early_stopping"])
def test_the_direction_follows_every_dev_score(preset):
    for tag in SCORE_TAGS.keys() - {"abstain_rate"}:
        found = mode(f"callbacks={preset}", f"callbacks.{preset}.monitor=dev/{tag}")
        assert found == ("min" if tag in ("NLL", "ECE") else "max")


@pytest.mark.parametrize(
    "target", ["pytorch_lightning.callbacks.ModelCheckpoint", f"{__name__}.Patient"]
)
def test_the_direction_follows_the_metric_for_any_class(target):
    assert mode(f"+callbacks.mine={{_target_:{target},monitor:dev/F1}}") == "max"


def test_a_checkpoint_callback_may_monitor_nothing():
    mode("callbacks=top_k", "callbacks.top_k.monitor=null", "callbacks.top_k.save_top_k=-1")


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        (["callbacks=top_k", "callbacks.top_k.monitor=dev/f1"], "Did you mean dev/F1?"),
        (["callbacks=top_k", "callbacks.top_k.monitor=test/EM"], "Did you mean dev/EM?"),
        (["callbacks=top_k", "callbacks.top_k.mode=min"], "contradicts"),
        (["callbacks=top_k", "callbacks.top_k.monitor=dev/abstain_rate"], "no known direction"),
        (["callbacks=top_k", "callbacks.top_k.monitor=dev/f1", COUNTDOWN], "Did you mean dev/F1?"),
        ([PLATEAU, "+optim.scheduler.monitor=dev/nll"], "Did you mean dev/NLL?"),
        ([PLATEAU, "+optim.scheduler.monitor=mine", "+optim.scheduler.mode=max"], "not logged"),
        ([PLATEAU, "+optim.scheduler.mode=max"], "contradicts"),
    ],
)
def test_a_wrong_tag_or_direction_is_refused_before_the_run(tiny, capsys, overrides, said):
    assert said in refusal(capsys, train, "run", *tiny, *overrides)
    assert not Path("run").exists()


def test_a_users_own_tags_can_be_monitored(fickle):
    own = ["model._target_=support.own.Telling", "objective._target_=support.own.Answerability"]
    watchers = [
        "callbacks=[top_k,early_stopping]",
        "callbacks.top_k={monitor:dev/left,mode:max,save_top_k:1}",
        "callbacks.early_stopping={monitor:train/answerability,mode:min}",
    ]
    run = train("run", *fickle, *own, "+objective.width=16", COUNTDOWN, *watchers)
    first, _ = curve(run, "dev/left")[0]
    assert [path.name for path in run.glob("checkpoints/top_k/*")] == [f"examples-{first}.ckpt"]


@pytest.mark.parametrize("preset", ["top_k", "early_stopping"])
def test_a_tag_that_a_users_class_never_logs_is_a_plain_error(fickle, capsys, preset):
    watcher = [f"callbacks={preset}", f"callbacks.{preset}={{monitor:dev/right,mode:max}}"]
    assert "monitors dev/right" in refusal(capsys, train, "run", *fickle, COUNTDOWN, *watcher)


def test_a_run_that_stored_the_wrong_direction_resumes_with_the_right_one(fickle, monkeypatch):
    stop = "+callbacks.stop._target_=support.own.Stop"
    command = [*fickle, stop, "callbacks=top_k", "callbacks.top_k.monitor=dev/NLL"]
    command += ["callbacks.top_k.save_top_k=1", "trainer.val_check_interval=4"]
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setenv("STOP_AT", "batch_end:2")
        train("run", *command)
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    config["callbacks"]["top_k"]["mode"] = "max"
    RunFolder(Path("run")).write_config(config)
    (start,) = read("run/run.json")["starts"]
    RunFolder(Path("run")).update_record(starts=[start | {"versions": {"squadxl": "0.1.0"}}])

    run = train("run", *command)
    best = min(read(run / "validations.json"), key=lambda each: each["nll"])
    kept = [path.name for path in run.glob("checkpoints/top_k/*")]
    assert kept == [f"examples-{best['examples']}.ckpt"]
