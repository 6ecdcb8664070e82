"""Reports on test sets, on evaluate's output, and on other systems' predictions."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.made_up_runs import write_dev, write_run
from support.reports import numbers, printed, row, rows_of
from support.running import output_of, read, refusal

from squadxl import evaluate, report, score
from squadxl.data.demo import generate
from squadxl.data.examples import Example, Gold
from squadxl.data.writers import write_squad
from squadxl.report.sources.scores import Scores


@pytest.fixture
def dev():
    return write_dev(Path("dev.json"), 30)


@pytest.fixture
def runs(dev):
    """The second model is ahead on dev and behind on the test set."""
    shifted = write_dev(Path("shifted.json"), 20)
    for model, on_dev, on_test in (("bidaf", 0.4, 0.8), ("txl", 0.8, 0.3)):
        for seed in range(3):
            tests = {"shifted": (shifted, on_test)}
            write_run(Path(f"runs/{model}{seed}"), dev, on_dev, seed, model, tests=tests)


def test_a_test_set_is_judged_with_devs_f1_beside_it(runs, dev, capsys):
    on_dev = printed(capsys, "runs")
    assert "--split with one of: shifted" in on_dev
    write_run(Path("runs/without"), dev, 0.5, 9)
    output = printed(capsys, "runs", "--split", "shifted", "--measure", "forced_f1", "--out", "out")
    forced = [read(f"runs/txl{seed}/tests/shifted/metrics.json")["forced_f1"] for seed in range(3)]
    assert numbers(row(output, "Scores", "model=txl")[4])[0] == round(np.mean(forced), 1)
    cells = row(output, "Effects", "model=txl")
    assert cells[4] == "worse" and cells[-1] == row(on_dev, "Effects", "model=txl")[2]
    assert "On 160 questions of shifted" in output
    assert row(output, "Runs left out", "without")[2] == "has no scores on shifted"
    assert "<mark>Ada Lovelace</mark>" in Path("out/report.html").read_text()
    assert rows_of("out/runs.csv")[0]["split"] == "shifted"
    assert "They have: dev, shifted" in refusal(capsys, report.main, ["runs", "--split", "shift"])


def test_kept_scores_hold_the_test_sets_and_none_of_their_text(runs, capsys):
    splits = [("--split", "shifted"), ()]
    printed(capsys, "runs", *splits[0], "--keep", "kept")
    for split in splits:
        assert printed(capsys, "kept", *split) == printed(capsys, "runs", *split)
    stored = Path("kept/txl0.scores.json").read_text()
    assert "Ada" not in stored and "town" not in stored and stored.count('"counts":[') == 4


def test_scores_of_format_1_are_kept_again_without_a_change():
    stored = Path(__file__).parents[1] / "release/1461ac5/scores/finished.scores.json"
    scores = Scores.load(stored)
    scores.save(Path("again.scores.json"))
    assert Scores.load(Path("again.scores.json")) == scores
    assert scores.paragraphs["f1"].model_dump() == read(stored)["paragraphs"]["f1"]


def test_predictions_get_the_scores_and_intervals_of_the_run_that_made_them(runs, capsys):
    Path("systems").mkdir()
    shutil.copy("runs/txl0/predictions.json", "systems/theirs.json")
    shutil.copy("runs/bidaf0/predictions.json", "systems/older.json")
    Path("systems/notes.json").write_text('{"f1": 80}')
    output = printed(capsys, "systems", "--dev", "dev.json")
    cells = row(output, "Effects", "system=theirs")
    as_runs = row(printed(capsys, "runs/txl0", "runs/bidaf0"), "Effects", "model=txl")
    assert (cells[2], cells[4]) == (as_runs[2], "better")
    official = output_of(capsys, score, "dev.json", "systems/theirs.json")
    em, f1, _, avna, nll = row(output, "Scores", "system=theirs")[2:7]
    assert [em, f1, avna, nll] == [*(f"{official[k]:.1f}" for k in ("exact", "f1", "AvNA")), "-"]
    assert "lacks all 240 questions" in row(output, "Runs left out", "notes")[2]
    assert "with --dev FILE" in refusal(capsys, report.main, ["systems/theirs.json"])


def test_a_system_is_paired_with_each_seed_of_a_run(runs, dev, capsys):
    answers = {each.id: "Ada Lovelace" if each.answers else "" for each in dev.examples}
    Path("oracle.json").write_text(json.dumps(answers))
    Path("mute.csv").write_text("id,prediction\n" + "".join(f"{name},\n" for name in answers))
    given = ["runs", "oracle.json", "mute.csv", "--dev", "dev.json"]
    output = printed(capsys, *given, "--keep", "kept", "--out", "out")
    ours = np.mean([read(f"runs/bidaf{seed}/metrics.json")["f1"] for seed in range(3)])
    cells = row(output, "Effects", "system=oracle")
    assert (cells[1], numbers(cells[2])[0], cells[4]) == ("3", round(100 - ours, 1), "better")
    assert "Where system=oracle does better" in Path("out/report.md").read_text()
    assert row(printed(capsys, "kept"), "Effects", "system=oracle") == cells

    output = printed(capsys, *given, "--baseline", "system=oracle", "--measure", "forced_f1")
    assert row(output, "Effects", "model=bidaf")[4] == "worse"
    assert row(output, "Effects", "system=mute")[4] == "predictions give no Forced F1"


def test_chinese_predictions_are_not_scored_as_english(capsys):
    context = "北京是中国的首都"
    examples = [
        Example(str(n), "哪里", context + "。" * n, (Gold("中国的首都", 3),)) for n in range(2)
    ]
    write_squad(Path("zh.json"), examples)
    Path("theirs.json").write_text(json.dumps({each.id: "首都" for each in examples}))
    given = ["theirs.json", "--dev", "zh.json"]
    assert "--language" in refusal(capsys, report.main, given)
    assert row(printed(capsys, *given, "--language", "zh"), "Scores", "system=theirs")[3] == "57.1"


def test_evaluations_group_as_their_runs_do(run, capsys):
    Path("new.json").write_text(json.dumps(generate(6, "new")))
    other = shutil.copytree(run, Path("other"))
    config = (other / "config.yaml").read_text()
    (other / "config.yaml").write_text(config.replace("seed: 0", "seed: 1"))
    for name, model in (("a", run), ("b", other), ("last", run / "checkpoints/last.ckpt")):
        metrics = output_of(capsys, evaluate, model, "new.json", "--out", f"scored/{name}")
    output = printed(capsys, "scored")
    assert "questions of new.json" in output and row(output, "Scores", "model=txl_small")[1] == "2"
    assert row(output, "Scores", "system=last")[3] == f"{metrics['f1']:.1f}"
    assert row(output, "Effects", "system=last")[1] == "2"

    # An earlier release did not say what it had scored.
    Path("scored/last/evaluation.json").unlink()
    assert "2 files of questions" in printed(capsys, "scored")
    assert printed(capsys, "scored", "--dev", "new.json") == output
