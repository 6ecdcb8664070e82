"""What settings are called, and which is the baseline."""

from pathlib import Path

import pytest
from support.made_up_runs import write_dev, write_run
from support.reports import printed, row, rows_of
from support.running import refusal

from scripts.experiments.recording import RESULTS
from squadxl import report


@pytest.fixture
def dev():
    return write_dev(Path("dev.json"), 5)


def names(*places):
    return [setting.name for setting in report.load_settings(places)]


def baseline(capsys, *arguments):
    return printed(capsys, "runs", *arguments).split("minus the baseline: ")[1].split(".\n")[0]


def test_training_files_go_by_their_names(dev, capsys):
    files = [write_dev(Path(name), n) for n, name in enumerate(["more.json", "train.json"], 1)]
    for file in files:
        write_run(Path("runs", file.path.stem), dev, 0.5, 0, train_file=file, train=str(file.path))
    assert names("runs") == ["data.train=more.json", "data.train=train.json"]
    digest = files[1].sha256[:12]
    for given in ("train.json", Path("train.json").absolute(), digest):
        assert baseline(capsys, "--baseline", f"data.train={given}") == "data.train=train.json"
    printed(capsys, "runs", "--keep", "kept", "--out", "out")
    assert names("kept") == names("runs")
    assert rows_of("out/runs.csv")[1]["data.train"] == digest


def test_a_run_that_names_no_feed_forward_layer_has_relu(dev):
    attention = {"model/attention": "relative"}
    write_run(Path("runs/a"), dev, 0.5, 0, "txl", choices=attention, batch_size=8)
    relu = attention | {"model/feed_forward": "relu"}
    write_run(Path("runs/b"), dev, 0.5, 0, "txl", choices=relu, batch_size=16)
    assert names("runs") == ["data.batch_size=8", "data.batch_size=16"]


def test_two_files_of_one_name_stay_apart_and_their_folders_private(dev, capsys):
    files = [write_dev(Path(f"folder{n}/train.json").absolute(), n) for n in (1, 2)]
    for n, file in enumerate(files):
        write_run(Path(f"runs/{n}"), dev, 0.5, 0, train_file=file, train=str(file.path))
    assert set(names("runs")) == {f"data.train=train.json:{file.sha256[:6]}" for file in files}
    printed(capsys, "runs", "--keep", "kept")
    assert "folder" not in Path("kept/0.scores.json").read_text()


@pytest.mark.parametrize(
    ("group", "stock", "option", "target", "name"),
    [
        ("embedding", "rich", "rich", "mine.Embedding", "mine.Embedding"),
        ("embedding", "rich", "mine", "mine.Embedding", "mine"),
        ("embedding", "word", "mine", "squadxl.layers.Embedding", "mine"),
        ("objective", "span", "fgm", "squadxl.objectives.FGM", "fgm"),
        ("objective", "span", "span", "squadxl.objectives.FGM", "squadxl.objectives.FGM"),
    ],
)
def test_a_method_has_its_own_name_and_the_stock_one_is_the_baseline(
    dev, capsys, group, stock, option, target, name
):
    usual = {"embedding": "squadxl.layers.Embedding", "objective": "squadxl.objectives.SpanLoss"}
    own = {"config": {group: {"_target_": target, "depth": 2}}, "choices": {group: option}}
    plain = {"config": {group: {"_target_": usual[group]}}, "choices": {group: stock}}
    for seed in range(2):
        write_run(Path(f"runs/a{seed}"), dev, 0.9, seed, **own)
        write_run(Path(f"runs/b{seed}"), dev, 0.1, seed, **plain)
    assert baseline(capsys) == f"{group}={stock}"
    assert row(printed(capsys, "runs"), "Effects", f"{group}={name}")[2].startswith("+")


def test_augmentations_are_named_as_they_are_given(dev, capsys):
    cloze = {"cloze": {"_target_": "squadxl.augment.Cloze", "share": 1.0}}
    negatives = {"unanswerable": {"_target_": "squadxl.augment.Unanswerable", "share": 0.2}}
    write_run(Path("runs/older"), dev, 0.5, 1)
    for number, (config, choice) in enumerate(
        [
            ({}, "none"),
            (cloze, "cloze"),
            (cloze | negatives, ["cloze", "unanswerable"]),
            ({"_target_": "mine.Typos", "rate": 0.1}, "none"),
        ]
    ):
        given = {"config": {"augment": config}, "choices": {"augment": choice}}
        write_run(Path(f"runs/{number}"), dev, 0.5, 0, **given)
    options = ["none", "[cloze,unanswerable]", "cloze", "mine.Typos"]
    assert names("runs") == [f"augment={option}" for option in options]
    assert row(printed(capsys, "runs", "--keep", "kept"), "Scores", "augment=none")[1] == "2"
    assert names("kept") == names("runs") and baseline(capsys) == "augment=none"
    assert baseline(capsys, "--baseline", "augment=[cloze]") == "augment=cloze"


def test_one_model_has_one_name_however_it_was_asked_for(dev):
    verified = {"model": {"_target_": "squadxl.models.TransformerXL", "verifier": True}}
    plain = {"model": {"_target_": "squadxl.models.TransformerXL"}}
    write_run(Path("runs/plain"), dev, 0.5, 0, "txl_small", config=plain)
    write_run(Path("runs/by_key"), dev, 0.5, 0, "txl_small", "locked", config=verified)
    write_run(Path("runs/by_option"), dev, 0.5, 0, "txl_verified", config=verified)
    assert [name.split()[0] for name in names("runs")] == [
        "model=txl_small",
        "model=txl_verified",
        "model=txl_verified",
    ]
    assert names(RESULTS / "speedrun_distractor") == ["model=txl_verified"]


def test_a_label_stands_for_one_key_or_several_and_must_name_something(dev, capsys):
    for n, kind in enumerate([("bidaf", "none"), ("txl", "none"), ("txl", "locked")]):
        write_run(Path(f"runs/{n}"), dev, 0.5, 0, *kind)
    labels = {
        "model=txl": "XL",
        "model=txl dropout=locked dropout.p=0.1": "Ours",
        "dropout=none": "",
    }
    found = report.load_settings(["runs"], labels=labels)
    assert [setting.name for setting in found] == ["model=bidaf", "XL", "Ours"]
    for flags, cause in (
        (["model=bert", "BERT"], "No setting matches --label model=bert"),
        (["data.fraction=1", "All"], "in no setting's name"),
        (["model=txl", "M", "--label", "model=bidaf", "M"], "would both be called"),
    ):
        assert cause in refusal(capsys, report.main, ["runs", "--label", *flags])
