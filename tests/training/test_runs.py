import errno
import json
import os
import re
import shutil
from pathlib import Path

import pytest
import torch
from support.running import (
    assert_same_end,
    curve,
    hparams,
    last,
    output_of,
    read,
    refusal,
    snapshot,
    train,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html
from tensorboard.summary.writer.record_writer import RecordWriter

from squadxl import SquadxlError, evaluate, fit, score
from squadxl.data.demo import generate
from squadxl.loggers import TensorBoardLogger
from squadxl.runs.folder import RunFolder


def test_a_run_leaves_scores_that_the_other_commands_repeat(run, files, capsys):
    metrics = read(run / "metrics.json")
    assert metrics["total"] == 30
    assert output_of(capsys, evaluate, run, files / "dev.json", "--out", "out") == pytest.approx(
        metrics
    )
    assert read("out/predictions.json") == read(run / "predictions.json")
    assert (
        output_of(capsys, score, files / "dev.json", run / "predictions.json").items()
        <= metrics.items()
    )
    record = read(run / "run.json")
    assert (record["status"], record["examples"]) == ("finished", 320)
    assert record["starts"][0]["versions"]["torch"] == torch.__version__


def test_curves_run_against_examples_seen(run):
    for tag in ("dev/NLL", "dev/F1", "dev/EM", "dev/AvNA", "dev/abstain_rate"):
        assert [step for step, _ in curve(run, tag)] == [48, 96, 144, 192, 240, 288, 320]
    for tag in ("train/lr", "train/grad_norm", "train/examples_per_second"):
        assert all(value > 0 for _, value in curve(run, tag))
    nll = curve(run, "train/NLL")
    assert nll[-1][1] < nll[0][1] / 1.5


def test_every_model_writes_the_same_settings_for_the_hparams_tab(run, fickle):
    other = train("run", *fickle, "dropout=none", "dropout.p=0.3")
    ours, theirs = hparams(run).hparams, hparams(other).hparams
    assert set(ours) == set(theirs)
    assert [each["model"].string_value for each in (ours, theirs)] == ["txl_small", "fickle"]
    assert [each["dropout.p"].number_value for each in (ours, theirs)] == [0.1, 0]


def test_markup_in_a_question_stays_text_in_tensorboard(tiny):
    question = "<b>Who</b>\n```\n# **won** ![x](y.png) [z](a.html)?"
    Path("dev.json").write_text(
        json.dumps([{"context": "Ada", "question": question, "answer": "Ada"}])
    )
    events = EventAccumulator(str(train("run", *tiny, "data.dev=dev.json"))).Reload()
    html = markdown_to_safe_html(
        events.Tensors("dev/samples/text_summary")[0].tensor_proto.string_val[0]
    )
    assert "&lt;b&gt;Who&lt;/b&gt; ``` # **won** ![x](y.png) [z](a.html)?" in html


@pytest.mark.parametrize("model", ["txl_small", "bidaf"])
def test_the_same_seed_gives_the_same_run(tiny, model):
    common = [
        *tiny,
        f"model={model}",
        "model.width=16",
        "model.dropout=0.1",
        "trainer.precision=auto",
    ]
    one, again, other = (
        train(n, *common, f"seed={seed}") for n, seed in zip("abc", (0, 0, 1), strict=True)
    )
    assert_same_end(one, again)
    assert read(one / "metrics.json")["nll"] != read(other / "metrics.json")["nll"]


def test_accumulation_equals_a_larger_batch(tiny):
    common = [*tiny, "dropout=none", "optim=adadelta", "trainer.gradient_clip_val=0.5"]
    whole = train("whole", *common, "data.batch_size=10")
    parts = train("parts", *common, "data.batch_size=2", "trainer.accumulate_grad_batches=5")
    assert_same_end(whole, parts, 1e-5)
    assert last(parts)["training"]["progress"]["examples"] == 72 + 40
    unclipped = train("free", *common, "data.batch_size=10", "trainer.gradient_clip_val=null")
    assert read(unclipped / "metrics.json")["nll"] != pytest.approx(
        read(whole / "metrics.json")["nll"]
    )


def test_what_is_repaired_or_left_out_is_kept_by_id_and_dev_loses_nothing(tiny, capsys):
    cases = {
        "fine": ("Ada won", "Who?", "Ada", 0),
        "shifted": ("Ada won", "Who?", "Ada", 2),
        "absent": ("Bo won", "Who?", "Ada", 0),
        "blank": ("Ada won", " ", "Ada", 0),
        "empty": ("", "Who?", "", None),
        "long": ("x " * 900 + "Ada", "Who? " * 200, "Ada", 1800),
    }
    keys = ("id", "context", "question", "answer", "answer_start")
    Path("own.json").write_text(
        json.dumps([dict(zip(keys, (n, *c), strict=True)) for n, c in cases.items()])
    )
    run = train("run", *tiny, "data.train=own.json", "data.dev=own.json", "data.overfit=true")
    problems = read(run / "data_problems.json")["train"]
    assert [p["id"] for p in problems if p["kind"] == "left out of training"] == ["absent", "blank"]
    assert [p["id"] for p in problems if p["kind"] == "offset repaired"] == ["shifted"]
    assert "left out of training: 2" in capsys.readouterr().err
    predictions = read(run / "predictions.json")
    assert (list(predictions), predictions["blank"], predictions["empty"]) == (list(cases), "", "")
    assert read(run / "metrics.json")["nll"] > 0


def test_a_nan_loss_stops_the_run_and_keeps_the_last_good_checkpoint(fickle, capsys, monkeypatch):
    monkeypatch.setenv("FAULT", "nan:8:any")
    assert "NaN" in refusal(capsys, train, "run", *fickle, "trainer.checkpoint_minutes=0")
    kept = last("run")["training"]
    assert kept["progress"]["updates"] == 7
    assert all(weight.isfinite().all() for weight in kept["weights"].values())
    assert read("run/run.json")["status"] == "failed"


@pytest.mark.parametrize(("fault", "what"), [("oom", "GPU"), ("cpu oom", "machine")])
def test_a_run_out_of_memory_goes_on_as_its_message_advises(
    fickle, capsys, monkeypatch, fault, what
):
    monkeypatch.setenv("FAULT", f"{fault}:8:any")
    message = refusal(capsys, train, "run", *fickle)
    assert f"The {what} ran out of memory" in message
    advice = re.search(r"(data.batch_size=4) with (trainer.accumulate_grad_batches=2)", message)
    monkeypatch.delenv("FAULT")
    record = read(train("run", *fickle, *advice.groups()) / "run.json")
    assert [start["update"] for start in record["starts"]] == [0, 6]
    assert (record["updates"], record["examples"]) == (12, 96)


def test_a_run_that_made_no_update_pins_nothing(fickle, capsys, monkeypatch):
    monkeypatch.setenv("FAULT", "oom:1:16")
    refusal(capsys, train, "run", *fickle)
    assert RunFolder(train("run", *fickle, "model.width=8")).config()["model"]["width"] == 8


@pytest.mark.parametrize("kept", [0, 0.1, 0.5, 0.8, 0.97])
def test_a_cut_off_config_is_called_damaged(run, tiny, capsys, kept):
    path = shutil.copytree(run, "run") / Path("config.yaml")
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[: int(kept * len(lines))]))
    assert "config.yaml is damaged" in refusal(capsys, train, "run", *tiny)


def test_a_run_is_repeated_from_its_folder(run, capsys):
    again = train("again", f"--config-path={run}")
    assert_same_end(again, run)
    other = fit(["trainer.max_steps=1", "hydra.run.dir=other"], config_path=run)
    assert RunFolder(other.path).config()["optim"] == RunFolder(run).config()["optim"]
    assert "no group" in refusal(capsys, train, "bad", f"--config-path={run}", "dropout=none")
    assert read(again / "run.json")["choices"] == read(run / "run.json")["choices"]


@pytest.mark.parametrize("saves", [0, 2, 4, 5, 6])
def test_a_full_disk_keeps_the_earlier_checkpoint_and_the_run_resumes(tiny, capsys, saves):
    """The disk fills at each kind of save: before, for and after a validation, and at the end."""
    written, real = [], Path.replace
    tiny = [*tiny, "max_answer_tokens=15"]  # then both validations save a best checkpoint

    def replace(partial, path):
        if path.suffix == ".ckpt" and written.append(path) is None and len(written) > saves:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(partial, path)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        assert "the disk is full" in refusal(capsys, train, "run", *tiny)
    assert not list(Path("run").rglob("*.partial"))
    assert_same_end(train("run", *tiny), train("unbroken", *tiny))


def test_a_full_disk_under_the_curves_is_explained_too(monkeypatch):
    def write(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    logger = TensorBoardLogger(".", "id")
    logger.log_metrics({"train/NLL": 2.0}, 0)
    monkeypatch.setattr(RecordWriter, "write", write)
    with pytest.raises(SquadxlError, match="the disk is full"):
        logger.log_metrics({"train/NLL": 1.0}, 1)


def test_a_run_is_never_overwritten(tiny, files, capsys):
    Path("dev.json").write_bytes((files / "dev.json").read_bytes())
    tiny = [*tiny, "data.dev=dev.json"]
    before = snapshot(train("run", *tiny))
    train("run", *tiny, "trainer.log_every_n_steps=1")
    assert "finished already" in capsys.readouterr().err
    message = refusal(capsys, train, "run", *tiny, "seed=3", "dropout.p=0.2")
    assert "seed was 0, now 3; dropout.p was 0.1, now 0.2" in message
    with RunFolder(Path("run")).write_lock():
        assert "Another process" in refusal(capsys, train, "run", *tiny)
    Path("dev.json").write_bytes((files / "train.json").read_bytes())
    assert "dev.json has changed" in refusal(capsys, train, "run", *tiny)
    assert snapshot("run") == before

    Path("other").mkdir()
    Path("other/metrics.json").write_text("mine")
    assert "would overwrite" in refusal(capsys, train, "other", *tiny)


def test_two_files_with_no_dev_file_train_and_three_test_sets_are_scored(tiny, capsys):
    sizes = {"a": 8, "b": 12, "one": 1, "two": 2, "three": 3}
    for name, passages in sizes.items():
        Path(f"{name}.json").write_text(json.dumps(generate(passages, name)))
    tests = [f"+data.tests.{name}={name}.json" for name in ("one", "two", "three")]
    run = train("run", *tiny, "data.train=[a.json,b.json]", "data.dev=null", *tests)
    assert "three, 18 questions: EM" in capsys.readouterr().out
    assert (read(run / "run.json")["trained_on"], read(run / "metrics.json")["total"]) == (108, 12)
    for name in ("one", "two", "three"):
        stored = read(run / f"tests/{name}/metrics.json")
        assert output_of(capsys, evaluate, run, f"{name}.json") == pytest.approx(stored)
        assert curve(run, f"tests/{name}/NLL") == [(96, pytest.approx(stored["nll"]))]


def test_an_edited_config_file_is_refused_by_the_folder_that_it_trained(tiny, capsys):
    Path("conf/dropout").mkdir(parents=True)
    own = ["--config-dir=conf", *tiny, "dropout=mine", "trainer.max_steps=1"]
    Path("conf/dropout/mine.yaml").write_text("_target_: squadxl.layers.LockedDropout\np: 0.1\n")
    train("run", *own)
    Path("conf/dropout/mine.yaml").write_text("_target_: squadxl.layers.LockedDropout\np: 0.2\n")
    assert "dropout.p was 0.1, now 0.2" in refusal(capsys, train, "run", *own)
