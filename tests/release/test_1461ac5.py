"""What commit 1461ac5 stored must work in every later release. Never regenerate 1461ac5/.

That commit wrote the folder from made-up text, with the commands in expected.json. `stopped` got
SIGTERM in update 8 of 12, and `finished` is the same run unbroken.
"""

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
# The overrides that undo each change of a default since.
AS_RELEASED = ["vectors.center=first_rows", "max_answer_tokens=15"]


@pytest.fixture(autouse=True)
def _stored_files(_seeded_in_a_fresh_folder):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    (events,) = Path("stopped").glob("events.*")
    events.rename("stopped/events.out.tfevents.1")  # earlier than any clock's now


@pytest.mark.parametrize("stored", ["finished", "finished/checkpoints/best.ckpt", "export"])
def test_a_stored_model_gives_the_answers_that_it_gave(stored, capsys):
    vectors = None if stored == "export" else "vectors.txt"
    answer = Reader.load(stored, vectors=vectors, device="cpu").answer(*EXPECTED["asked"])
    best = answer.n_best[0]
    found = [best.start, best.end, best.probability, answer.no_answer_probability]
    assert found == pytest.approx(EXPECTED["answer"], rel=1e-4)
    options = ["--device", "cpu", *["--vectors", vectors] * bool(vectors)]
    scores = output_of(capsys, evaluate, stored, "dev.json", *options)
    assert scores == pytest.approx(read("finished/metrics.json"), rel=1e-4)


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
    assert read("stopped/metrics.json") == pytest.approx(read("finished/metrics.json"), rel=1e-4)
    for tag in ("train/NLL", "train/lr", "dev/NLL"):
        assert dict(curve("stopped", tag)) == pytest.approx(dict(curve("finished", tag)), rel=1e-3)


def test_a_sweep_folder_trains_nothing_again_and_takes_more_values(capsys):
    before = snapshot("sweep/dropout.p-0.1")
    hydra_main(*COMMANDS["sweep"], "max_answer_tokens=15", "dropout.p=0.1,0.3,0.5")
    rows = [line.split()[1] for line in capsys.readouterr().out.splitlines()[1:]]
    assert rows == ["finished", "duplicate", "duplicate"]
    assert snapshot("sweep/dropout.p-0.1") == before


@pytest.mark.parametrize("stored", ["scores", "sweep"])
def test_a_new_seed_joins_the_stored_runs_group_in_a_report(stored):
    if stored == "scores":
        hydra_main(*COMMANDS["finished"], *AS_RELEASED, "seed=1", "hydra.run.dir=new")
    else:
        hydra_main(*COMMANDS["sweep"], "max_answer_tokens=15", "seed=1", "hydra.sweep.dir=new")
    report.main([stored, "new", "--out", "report"])
    assert "| model=txl_small | 2 |" in Path("report/report.md").read_text()


@pytest.mark.parametrize("command", EXPECTED["nll"])
def test_a_users_own_yaml_files_train_what_they_trained(command):
    weight = ["optim.unanswerable_weight=1"] * (command == "adam")  # optim= no longer sets it
    hydra_main(*COMMANDS[command], *weight, "hydra.run.dir=run")
    assert read("run/metrics.json")["nll"] == pytest.approx(EXPECTED["nll"][command], rel=1e-3)


def test_a_stored_run_keeps_its_precision_and_update_size_where_defaults_differ(monkeypatch):
    run = RunFolder(Path("stopped"))
    config = run.config()
    config["data"]["batch_size"], config["trainer"]["accumulate_grad_batches"] = 4, 2
    run.write_config(config)
    monkeypatch.setattr("squadxl.runtime.placement.fastest_precision", lambda _: "bf16-mixed")
    hydra_main(*(each for each in COMMANDS["stopped"] if "precision" not in each))
    record = run.record()
    assert (record["starts"][-1]["precision"], record["examples"]) == ("32-true", 96)


def test_a_stored_run_still_refuses_a_command_that_asks_for_other_settings(capsys):
    for change in ("optim.lr=0.5", "dropout=locked", "vectors.center=train_tokens"):
        assert "other settings" in refusal(capsys, hydra_main, *COMMANDS["stopped"], change)


def test_a_new_job_in_a_stored_sweep_warns_of_the_defaults(capsys):
    hydra_main(*COMMANDS["sweep"], "dropout.p=0.1", "seed=range(1,2)")
    assert "with an earlier one's" in capsys.readouterr().err


def test_a_stored_teacher_reads_vectors_as_it_was_trained_to():
    taught = ["objective=distillation", "objective.teachers=[export]"]
    settings = settings_of(*COMMANDS["finished"], *taught)
    objective = settings.objective.build()
    objective.setup(prepare(settings))
    (teacher,) = objective._teachers
    rows = np.loadtxt("vectors.txt", usecols=range(1, 9))
    assert teacher.vectors.center == pytest.approx(rows.mean(0), abs=1e-6)


@pytest.mark.parametrize("command", ["finished", "own_config"])
@pytest.mark.parametrize("experiment", ["speedrun", "best"])
def test_an_experiment_still_takes_another_model_and_a_copy_of_the_config(experiment, command):
    txl_keys = ("model", "hydra.run.dir")
    rest = [each for each in COMMANDS[command] if not each.startswith(txl_keys)]
    model = "model=bidaf_small" if experiment == "speedrun" else "model=txl_small"
    hydra_main(*rest, f"experiment={experiment}", model, "model.width=8", "hydra.run.dir=run")
    assert read("run/run.json")["status"] == "finished"
    assert experiment != "speedrun" or "crop" in RunFolder(Path("run")).config()["augment"]


def test_a_stored_run_of_an_experiment_that_has_changed_resumes_with_its_own_recipe():
    run = RunFolder(Path("stopped"))
    run.update_record(choices=run.record()["choices"] | {"experiment": "speedrun"})
    hydra_main(*(c for c in COMMANDS["stopped"] if c != "model=txl_small"), "experiment=speedrun")
    assert read("stopped/metrics.json") == pytest.approx(read("finished/metrics.json"), rel=1e-4)
