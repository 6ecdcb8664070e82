"""A model beside what was fine-tuned from it."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support.made_up_runs import write_dev, write_run
from support.reports import numbers, printed, row
from support.running import output_of, read, train

from squadxl import evaluate, export, report

BASE, TUNED = "model=bidaf", "model=bidaf init_from=runs/base"


@pytest.fixture
def dev():
    return write_dev(Path("dev.json"), 30)


def f1(*folders):
    return np.mean([read(f"{folder}/metrics.json")["f1"] for folder in folders])


def test_real_runs_and_their_evaluations_are_paired_with_their_base(run, files, capsys):
    shutil.copytree(run, "runs/base")
    data = [f"data.train={files}/dev.json", f"data.dev={files}/train.json", "trainer=cpu"]
    test = files / "dev.json"
    for seed in (1, 2):
        tuning = ["init_from=runs/base", "trainer.max_steps=2", f"seed={seed}"]
        train(f"runs/tuned{seed}", *data, f"data.test={test}", "data.overfit=true", *tuning)
    for name in ("base", "tuned1", "tuned2"):
        output_of(capsys, evaluate, f"runs/{name}", test, "--out", f"scored/{name}")
    output = printed(capsys, "scored", "--out", "out", "--keep", "kept")
    cells = row(output, "Effects", "model=txl_small init_from=runs/base")
    gain, low, high = numbers(cells[2])
    assert gain == round(f1("scored/tuned1", "scored/tuned2") - f1("scored/base"), 1)
    assert cells[1] == "2" and low <= gain <= high
    assert "minus the baseline: model=txl_small." in output and "inherited" not in output
    assert printed(capsys, "kept") == output
    # The base's dev set is the others' test set.
    as_runs = printed(capsys, "runs", "--split", "test")
    assert row(as_runs, "Effects", "model=txl_small init_from=runs/base")[:3] == cells[:3]

    export.main(["runs/base", "shipped"])
    train("from_export", *data, "init_from=shipped", "trainer.max_steps=2")
    for name in ("shipped", "from_export"):
        output_of(capsys, evaluate, name, test, "--out", f"exported/{name}")
    output = printed(capsys, "exported")
    assert "minus the baseline: system=shipped." in output
    assert row(output, "Effects", "model=txl_small init_from=shipped")[1] == "1"


def test_every_seed_is_paired_with_the_one_base_at_every_size(dev, capsys):
    for seed, name in enumerate(["other", "base"]):
        write_run(Path("runs", name), dev, 0.2 + 0.2 * seed, seed)
    for seed in range(3):
        for size in (0.1, 1.0):
            path = Path(f"runs/tuned-{size}-{seed}")
            write_run(path, dev, 0.8, seed, init_from="runs/base", fraction=size)
    shutil.move("runs", "moved/runs")
    output = printed(capsys, "moved", "--out", "out")
    for size in (0.1, 1.0):
        cells = row(output, "Effects", f"data.fraction={size:g} {TUNED}")
        gain = f1(*Path("moved/runs").glob(f"tuned-{size}-*")) - f1("moved/runs/base")
        assert (cells[1], numbers(cells[2])[0], cells[4]) == ("3", round(gain, 1), "better")
    assert f"{TUNED} does better" in Path("out/report.md").read_text()


def test_seeds_that_were_each_fine_tuned_once_are_one_setting(dev, capsys):
    for seed, chance in enumerate((0.1, 0.4, 0.7)):
        write_run(Path(f"runs/base{seed}"), dev, chance, seed)
        write_run(Path(f"runs/a{2 - seed}"), dev, chance + 0.25, 0, init_from=f"runs/base{seed}")
    cells = row(printed(capsys, "runs"), "Effects", f"{TUNED}*")
    assert (cells[1], cells[4]) == ("3", "better")  # in any other pairing, the seeds disagree


def test_a_namesake_or_a_folder_that_was_trained_again_is_not_the_base(dev, capsys):
    base = write_run(Path("runs/base"), dev, 0.4, 0)
    write_run(Path("runs/tuned"), dev, 0.8, 1, init_from="runs/base")
    assert row(printed(capsys, "runs"), "Effects", TUNED)[1] == "1"
    write_run(Path("other/base"), dev, 0.4, 0)
    assert "is not among these runs" in printed(capsys, "other", "runs/tuned")
    base.update_record(starts=[base.record()["starts"][0] | {"started": "2030-01-01"}])
    assert "no shared seed" in printed(capsys, "runs")


def test_a_base_is_not_ranked_with_the_levers_of_its_fine_tuning(dev):
    write_run(Path("runs/base"), dev, 0.4, 0)
    for dropout in ("none", "locked"):
        given = {"init_from": "runs/base", "choices": {"dropout": dropout}, "fraction": 0.1}
        write_run(Path("runs", dropout), dev, 0.2, 0, dropout=dropout, **given)
    (ranking,) = report.compare_levers(report.load_settings(["runs"])).rankings
    assert "no other size" in ranking.effects[0].multiplier.undefined
