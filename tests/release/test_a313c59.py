"""What commit a313c59 stored must work in every later release. Never regenerate a313c59/.

That commit wrote the folder from made-up text, with the commands in expected.json. `stopped` and
`holdout` got SIGTERM in update 8 of 12. `finished` is `stopped` unbroken, and expected.json has
the scores of `holdout` unbroken. Only public commands are used here.
"""

import csv
import math
import shutil
from pathlib import Path

import pytest
import torch
from support.running import curve, hydra_main, last, output_of, read, refusal, snapshot

from squadxl import Reader, evaluate, report

STORED = Path(__file__).with_name("a313c59")
EXPECTED = read(STORED / "expected.json")
COMMANDS = EXPECTED["commands"]
# Defaults that have changed since, for a new run.
AS_RELEASED = ["max_answer_tokens=15", "data.negatives=0", "callbacks.early_stopping.patience=3"]
MODELS = ["finished", "finished/checkpoints/best.ckpt", "export", "compact"]


@pytest.fixture(autouse=True)
def _stored_files(_seeded_in_a_fresh_folder):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    for run in ("stopped", "holdout"):
        (events,) = Path(run).glob("events.*")
        events.rename(f"{run}/events.out.tfevents.1")  # earlier than any clock's now


def assert_scores(found, expected):
    """A later release may add metrics."""
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=1e-4)


def assert_same_as_finished(run):
    torch.testing.assert_close(last(run)["weights"], last("finished")["weights"], atol=1e-4, rtol=0)
    for split in (".", "tests/news"):
        assert_scores(read(f"{run}/{split}/metrics.json"), read(f"finished/{split}/metrics.json"))
    for tag in ("train/NLL", "train/lr", "train/synthetic_share", "dev/NLL"):
        assert dict(curve(run, tag)) == pytest.approx(dict(curve("finished", tag)), rel=1e-3)


@pytest.mark.parametrize("stored", MODELS)
def test_a_stored_model_gives_the_answers_and_scores_that_it_gave(stored, capsys):
    kind = stored.partition("/")[0]
    vectors = "vectors.txt" if kind == "finished" else None
    answer = Reader.load(stored, vectors=vectors, device="cpu").answer(*EXPECTED["asked"])
    best = answer.n_best[0]
    found = [best.start, best.end, math.exp(best.score), answer.no_answer_probability]
    assert found == pytest.approx(EXPECTED["answers"][kind], rel=1e-4)

    options = ["--vectors", vectors] if vectors else []
    scores = output_of(capsys, evaluate, stored, "dev.json", "--device", "cpu", *options)
    assert_scores(scores, EXPECTED["metrics"].get(kind) or read("finished/metrics.json"))


def test_evaluate_repeats_a_stored_evaluation(capsys):
    shutil.rmtree("evaluation")
    options = ["--device", "cpu", "--vectors", "vectors.txt"]
    output_of(capsys, evaluate, *COMMANDS["evaluate"], *options)
    assert_scores(read("evaluation/metrics.json"), read(STORED / "evaluation/metrics.json"))
    assert read("evaluation/predictions.json") == read(STORED / "evaluation/predictions.json")


def test_a_finished_run_is_left_alone_by_its_command(capsys):
    before = snapshot("finished")
    hydra_main(*COMMANDS["finished"])
    assert "finished already" in capsys.readouterr().err
    assert snapshot("finished") == before


def test_a_stopped_run_resumes_to_the_end_of_the_unbroken_one():
    hydra_main(*COMMANDS["stopped"])
    record = read("stopped/run.json")
    assert [start["update"] for start in record["starts"]] == [0, 8]
    assert (record["status"], record["updates"]) == ("finished", 12)
    assert_same_as_finished("stopped")


def test_a_stopped_run_still_refuses_other_settings(capsys):
    assert "other settings" in refusal(capsys, hydra_main, *COMMANDS["stopped"], "optim.lr=0.5")


@pytest.mark.parametrize("file_is_kept", [True, False])
def test_a_stopped_run_keeps_its_automatic_dev_split(file_is_kept):
    if not file_is_kept:
        shutil.rmtree("data")
    hydra_main(*COMMANDS["holdout"])
    assert [start["update"] for start in read("holdout/run.json")["starts"]] == [0, 8]
    assert list(read("holdout/predictions.json")) == EXPECTED["holdout_ids"]
    assert_scores(read("holdout/metrics.json"), EXPECTED["metrics"]["holdout"])


def test_a_bundle_trains_what_its_files_trained():
    for name in ("train.json", "dev.json", "news.json", "vectors.txt"):
        Path(name).unlink()
    hydra_main(*COMMANDS["from_bundle"], *AS_RELEASED)
    assert_same_as_finished("from_bundle")


def test_a_sweep_trains_nothing_again(capsys):
    before = snapshot("sweep/dropout.p-0.1")
    hydra_main(*COMMANDS["sweep"])
    rows = [line.split()[1] for line in capsys.readouterr().out.splitlines()[1:]]
    assert rows == ["finished", "duplicate"]
    assert snapshot("sweep/dropout.p-0.1") == before
    assert not Path("sweep/dropout.p-0.3/checkpoints").exists()


@pytest.mark.parametrize(
    ("arguments", "scored"),
    [
        (["finished"], "finished"),
        (["finished", "--split", "news"], "finished/tests/news"),
        (["sweep"], "sweep/dropout.p-0.1"),
        (["evaluation"], "evaluation"),
        (["scores"], "finished"),
        (["scores", "--split", "news"], "finished/tests/news"),
    ],
)
def test_a_report_reads_the_stored_scores(arguments, scored):
    report.main([*arguments, "--out", "report"])
    rows = csv.DictReader(Path("report/runs.csv").read_text("utf-8-sig").splitlines())
    (row,) = (row for row in rows if row["status"] != "duplicate")
    expected = read(f"{scored}/metrics.json")
    for key in ("f1", "forced_f1", "nll"):
        assert float(row[key]) == pytest.approx(expected[key], abs=1e-3)
