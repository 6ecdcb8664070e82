"""What commit 1461ac5 stored must work in every later release. Never regenerate 1461ac5/.

That commit wrote the folder from made-up text, with the commands in expected.json. `stopped` got
SIGTERM in update 8 of 12, and `finished` is the same run unbroken.
"""

import math
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support.building import settings_of
from support.running import curve, hydra_main, last, output_of, read, refusal, snapshot

from squadxl import Reader, evaluate, report
from squadxl.runs.folder import RunFolder
from squadxl.training.inputs import prepare

STORED = Path(__file__).with_name("1461ac5")
EXPECTED = read(STORED / "expected.json")
COMMANDS = EXPECTED["commands"]
SWEEP_CALLBACK = "launch.sweep_callback.SweepCallback"
AS_RELEASED = ["max_answer_tokens=15", "data.negatives=0"]  # defaults that have changed since


@pytest.fixture(autouse=True)
def _stored_files(_seeded_in_a_fresh_folder):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    (events,) = Path("stopped").glob("events.*")
    events.rename("stopped/events.out.tfevents.1")  # earlier than any clock's now


def assert_scores_of_finished(found):
    """A later release may add metrics."""
    expected = read("finished/metrics.json")
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("stored", ["finished", "finished/checkpoints/best.ckpt", "export"])
def test_a_stored_model_gives_the_answers_that_it_gave(stored, capsys):
    vectors = None if stored == "export" else "vectors.txt"
    answer = Reader.load(stored, vectors=vectors, device="cpu").answer(*EXPECTED["asked"])
    best = answer.n_best[0]
    found = [best.start, best.end, math.exp(best.score), answer.no_answer_probability]
    assert found == pytest.approx(EXPECTED["answer"], rel=1e-4)
    options = ["--device", "cpu", *["--vectors", vectors] * bool(vectors)]
    scores = output_of(capsys, evaluate, stored, "dev.json", *options)
    assert_scores_of_finished(scores)


def test_a_finished_run_is_left_alone_by_its_command(capsys):
    before = snapshot("finished")
    hydra_main(*COMMANDS["finished"])
    assert "finished already" in capsys.readouterr().err
    assert snapshot("finished") == before


def test_a_stopped_run_resumes_to_the_end_of_the_unbroken_one():
    hydra_main(*COMMANDS["stopped"])
    record = read("stopped/run.json")
    assert [start["update"] for start in record["starts"]] == [0, 8]
    assert (record["status"], record["updates"], record["best_update"]) == ("finished", 12, 6)
    ours, theirs = last("stopped")["weights"], last("finished")["weights"]
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    assert_scores_of_finished(read("stopped/metrics.json"))
    for tag in ("train/NLL", "train/lr", "dev/NLL"):
        assert dict(curve("stopped", tag)) == pytest.approx(dict(curve("finished", tag)), rel=1e-3)


def test_a_sweep_folder_trains_nothing_again_and_takes_more_values(capsys):
    before = snapshot("sweep/dropout.p-0.1")
    hydra_main(*COMMANDS["sweep"], *AS_RELEASED, "dropout.p=0.1,0.3,0.5")
    rows = [line.split()[1] for line in capsys.readouterr().out.splitlines()[1:]]
    assert rows == ["finished", "duplicate", "duplicate"]
    assert snapshot("sweep/dropout.p-0.1") == before


def test_a_new_seed_joins_the_stored_sweeps_group_in_a_report():
    hydra_main(*COMMANDS["sweep"], *AS_RELEASED, "seed=1", "hydra.sweep.dir=new")
    report.main(["sweep", "new", "--out", "report"])
    assert "| model=txl_small | 2 |" in Path("report/report.md").read_text()


@pytest.mark.parametrize("stored", ["scores", "finished"])
def test_a_report_tells_a_stored_runs_centring_from_todays(stored):
    hydra_main(*COMMANDS["finished"], *AS_RELEASED, "hydra.run.dir=new")
    report.main([stored, "new", "--out", "report"])
    assert "vectors.center=first_rows" in Path("report/report.md").read_text()


@pytest.mark.parametrize("command", EXPECTED["nll"])
def test_a_users_own_yaml_files_train_what_they_trained_once_upgraded(command):
    """By the steps of the changelog."""
    for path in Path("my_conf").rglob("*.yaml"):
        text = re.sub(r" *unanswerable_weight:.*\n", "", path.read_text())
        path.write_text(text.replace("training.sweep_watch.SweepWatch", SWEEP_CALLBACK))
    weight = {"own_optim": 2, "own_experiment": 1.25, "own_config": 1.5, "adam": 1}[command]
    hydra_main(*COMMANDS[command], f"++objective.unanswerable_weight={weight}", "hydra.run.dir=run")
    assert read("run/metrics.json")["nll"] == pytest.approx(EXPECTED["nll"][command], rel=1e-3)


def test_a_stopped_run_resumes_from_its_own_config_and_starts_no_other(capsys):
    own = f"--config-path={Path('stopped').absolute()}"
    assert "train_tokens" in refusal(capsys, hydra_main, own, "hydra.run.dir=again")
    hydra_main(own, "+vectors.center=train_tokens", "hydra.run.dir=again")
    hydra_main(own, "hydra.run.dir=stopped")
    assert_scores_of_finished(read("stopped/metrics.json"))


def test_a_stored_run_keeps_its_precision_and_update_size_where_defaults_differ(monkeypatch):
    run = RunFolder(Path("stopped"))
    config = run.config()
    config["data"]["batch_size"], config["trainer"]["accumulate_grad_batches"] = 4, 2
    run.write_config(config)
    monkeypatch.setattr("squadxl.runtime.placement.fastest_precision", lambda *_: "bf16-mixed")
    hydra_main(*(each for each in COMMANDS["stopped"] if "precision" not in each))
    record = run.record()
    assert (record["starts"][-1]["precision"], record["examples"]) == ("32-true", 96)


def test_a_stored_run_still_refuses_a_command_that_asks_for_other_settings(capsys):
    for change in ("optim.lr=0.5", "dropout=locked", "max_answer_tokens=20"):
        assert "other settings" in refusal(capsys, hydra_main, *COMMANDS["stopped"], change)


def test_a_stored_teacher_reads_vectors_as_it_was_trained_to():
    taught = ["objective=distillation", "objective.teachers=[export]"]
    settings = settings_of(*COMMANDS["finished"], *taught)
    objective = settings.objective.build()
    objective.setup(prepare(settings))
    (teacher,) = objective._teachers
    rows = np.loadtxt("vectors.txt", usecols=range(1, 9))
    assert teacher.vectors.center == pytest.approx(rows.mean(0), abs=1e-6)


@pytest.mark.parametrize("experiment", ["speedrun", "best"])
def test_an_experiment_still_takes_another_model(experiment):
    rest = [c for c in COMMANDS["finished"] if not c.startswith(("model", "hydra.run.dir"))]
    model = "model=bidaf_small" if experiment == "speedrun" else "model=txl_small"
    hydra_main(*rest, f"experiment={experiment}", model, "model.width=8", "hydra.run.dir=run")
    assert read("run/run.json")["status"] == "finished"


def test_a_stored_run_of_an_experiment_that_has_changed_resumes_with_its_own_recipe():
    run = RunFolder(Path("stopped"))
    run.update_record(choices=run.record()["choices"] | {"experiment": "speedrun"})
    hydra_main(*(c for c in COMMANDS["stopped"] if c != "model=txl_small"), "experiment=speedrun")
    assert_scores_of_finished(read("stopped/metrics.json"))
