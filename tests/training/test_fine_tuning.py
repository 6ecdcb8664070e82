import json
import shutil
from pathlib import Path

import pytest
import torch
from support.running import last, read, refusal, train

from squadxl import Reader, export, report
from squadxl.report.sources.reading import run_scores
from squadxl.runs.folder import RunFolder


@pytest.fixture
def briefly(files):
    data = [f"data.{name}={files / name}.json" for name in ("train", "dev")]
    return [*data, "trainer=cpu", "trainer.precision=32", "trainer.max_steps=1"]


def test_fine_tuning_takes_the_runs_model_and_reads_new_words(run, files, capsys):
    rows = [
        {"context": f"Zork {n} eats quux{n} daily", "question": "Which food?", "answer": f"quux{n}"}
        for n in range(8)
    ]
    Path("new.json").write_text(json.dumps(rows))
    common = [
        f"init_from={run}",
        "data.train=new.json",
        "data.dev=new.json",
        "data.overfit=true",
        "trainer.precision=32",
    ]
    still = train("still", *common, "trainer.max_steps=1", "optim.lr=1e-12", "model.dropout=0.2")
    best = torch.load(run / "checkpoints/best.ckpt")
    torch.testing.assert_close(last(still)["weights"], best["weights"])
    assert last(still)["card"]["blueprint"]["model"]["dropout"] == 0.2
    assert (
        read(train("tuned", *common, "trainer.max_steps=30", "optim.lr=0.01") / "metrics.json")[
            "f1"
        ]
        == 100
    )
    assert Reader.load("tuned").answer("Which food?", "Zork 9 eats plugh daily").text == "plugh"
    assert [RunFolder(each).config()["name"] for each in (run, still)] == ["txl_small", "finetuned"]
    assert "do not fit" in refusal(capsys, train, "wider", *common, "model.width=32")
    assert "Leave out model=" in refusal(capsys, train, "other", *common, "model=bidaf")


@pytest.mark.parametrize("start", ["base", "export"])
def test_what_the_command_does_not_set_is_inherited(tiny, briefly, capsys, start):
    own = ["dropout=locked", "dropout.p=0.3", "objective=label_smoothing"]
    base = RunFolder(train("base", *tiny, *own, "trainer.max_steps=1")).config()
    export.main(["base", "export"])
    capsys.readouterr()
    tuned = RunFolder(train("tuned", *briefly, f"init_from={start}", "optim.warmup=0")).config()
    assert "with changes: optim.warmup was 0.05, now 0.\n" in capsys.readouterr().err
    for key in ("model", "dropout", "objective"):
        assert tuned[key] == base[key]
    assert tuned["optim"]["lr"] == base["optim"]["lr"] == 3e-3


def test_a_run_of_the_first_release_hands_on_its_optimiser(briefly):
    stored = Path(__file__).parents[1] / "release/1461ac5"
    start = [f"init_from={stored}/finished", f"vectors.path={stored}/vectors.txt"]
    assert RunFolder(train("tuned", *briefly, *start)).config()["optim"]["lr"] == 0.01


def test_a_stored_optimiser_from_outside_squadxl_needs_trust(tiny, briefly, capsys):
    train("base", *tiny, "optim.optimizer._target_=torch.optim.SGD", "trainer.max_steps=1")
    assert "trust=[torch.optim.SGD]" in refusal(capsys, train, "a", *briefly, "init_from=base")
    tuned = RunFolder(train("a", *briefly, "init_from=base", "trust=[torch.optim.SGD]"))
    assert tuned.config()["optim"]["optimizer"] == {"_target_": "torch.optim.SGD"}


def test_a_base_is_known_by_its_content_and_not_its_path(run, tiny, briefly, capsys):
    def setting(folder, base):
        tuned = RunFolder(train(folder, *briefly, f"init_from={base}"))
        return run_scores(tuned, folder).setting_key()

    shutil.copytree(run, "base")
    first = setting("first", "base")
    assert setting("elsewhere", run) == first
    shutil.rmtree("base")
    train("base", *tiny, "optim.lr=0.01", "trainer.max_steps=1")
    assert setting("second", "base") != first
    RunFolder(Path("first")).set_status("stopped")
    assert "init_from has changed" in refusal(capsys, train, "first", *briefly, "init_from=base")


def test_a_report_knows_a_base_by_its_weights_wherever_it_lies(run, tiny, briefly):
    shutil.copytree(run, "base")
    train("tuned", *briefly, "init_from=base", "seed=1")
    Path("base").rename("moved")
    train("elsewhere/base", *tiny, "seed=5")
    moved, other, tuned = (
        run_scores(RunFolder(Path(n)), n) for n in ("moved", "elsewhere/base", "tuned")
    )
    assert tuned.init_from == moved.weights != other.weights
    for base, is_paired in (("moved", True), ("elsewhere/base", False)):
        report.main([base, "tuned", f"--out=report-{is_paired}"])
        assert (
            "is not among these runs" not in Path(f"report-{is_paired}/report.md").read_text()
        ) == is_paired
