"""model=pretrained, with the features that every model has."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from support.building import options
from support.running import (
    assert_same_end,
    curve,
    finish,
    hydra_main,
    last,
    output_of,
    read,
    refusal,
    start,
    train,
)
from support.vector_file import write_vector_file

from squadxl import Reader, SquadxlError, evaluate, prepare, report
from squadxl.training.module import ReaderModule

PAIR = ("Who built the mill?", "Ada built the mill in 1874. Bo sold it.")
TABLE = "network.bert.embeddings.word_embeddings.weight"


def own_copy(encoders, name="bert"):
    return Path(shutil.copytree(encoders / name, "encoder"))


def test_a_run_learns_from_the_encoders_weights_and_needs_nothing_else_after(
    tuning, encoders, files, capsys
):
    folder = own_copy(encoders)
    frozen = "+optim.lr_scale={*word_embeddings*:0}"
    run = train("run", *tuning, f"model.name={folder}", "trainer.max_steps=60", frozen)
    losses = [value for _, value in curve(run, "train/NLL")]
    assert losses[-1] < 0.7 * losses[0]
    first = load_file(folder / "model.safetensors")["embeddings.word_embeddings.weight"]
    assert last(run)["weights"][TABLE].equal(first)
    assert len(read(run / "run.json")["encoder"]["revision"]) == 64

    shutil.rmtree(folder)
    scores = output_of(capsys, evaluate, run, files / "dev.json", "--out", "scored")
    assert scores == pytest.approx(read(run / "metrics.json"))
    assert Path("scored/errors.html").exists()
    reader = Reader.load(run)
    reader.export("export")
    assert Reader.load("export").answer(*PAIR, n_best=3) == reader.answer(*PAIR, n_best=3)
    assert reader.explain(*PAIR).answer == reader.answer(*PAIR)
    assert "Ada" in reader.explain(*PAIR)._repr_html_()
    with pytest.raises(SquadxlError, match="no word vectors"):
        reader.export("small", compact=True)
    again = train("again", *tuning[:2], "trainer=cpu", "init_from=export", "trainer.max_steps=1")
    assert last(again)["weights"][TABLE].equal(first)
    assert read(again / "run.json")["encoder"] == read(run / "run.json")["encoder"]


def test_a_stopped_run_resumes_bit_for_bit_without_the_encoders_folder(
    tuning, encoders, monkeypatch
):
    folder = own_copy(encoders, "roberta")
    same = [*tuning, f"model.name={folder}", "dropout=both", "augment=[document,lowercase]"]
    same += ["augment.document.tokens=150", "trainer.checkpoint_minutes=0"]
    whole, step = train("whole", *same), ReaderModule.training_step

    def failing(module, batch):
        if module.global_step == 7:
            raise SquadxlError("A power cut.")
        return step(module, batch)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(ReaderModule, "training_step", failing)
        train("stopped", *same)
    shutil.rmtree(folder)
    assert_same_end(train("stopped", *same), whole)
    assert [each["update"] for each in read("stopped/run.json")["starts"]] == [0, 7]


def test_two_devices_train_as_one(tuning):
    same = [*tuning, "model.dropout=0", "trainer.max_steps=4", "optim=adadelta", "optim.lr=1"]
    process = start(*same, "trainer=ddp_cpu", "hydra.run.dir=two")
    one = train("one", *same)
    finish(process)
    assert_same_end("two", one, 1e-4)


def test_each_dropout_kind_and_objective_acts(tuning, run):
    brief = [*tuning, "model.dropout=0", "trainer.max_steps=3", "+trainer.limit_val_batches=1"]
    changes = [[f"dropout={kind}"] for kind in options("dropout")]
    changes += [["dropout=discrete", key] for key in ("dropout.side=question", "objective=rdrop")]
    changes += [["dropout=discrete", "dropout.schedule=rising"], ["model.dropout=0.2"]]
    changes += [["objective=fgm", "objective.start=0"], ["objective=label_smoothing"]]
    changes += [["objective=distillation", f"objective.teachers=[{run}]"], ["optim=muon"]]
    runs = [train(f"run{n}", *brief, *change) for n, change in enumerate(changes)]
    assert len({last(each)["weights"][TABLE].square().sum().item() for each in runs}) == len(runs)


def test_the_rate_fits_the_width(tuning):
    automatic = [each for each in tuning if not each.startswith("optim.lr")]
    run = train("run", *automatic, "optim.warmup=0", "optim.schedule=constant")
    assert curve(run, "train/lr")[0][1] == pytest.approx(1.5e-4 * (384 / 16) ** 2)


def test_only_augmentation_reads_vectors_and_a_sweep_reports_its_effect(tuning, files, capsys):
    vectors = write_vector_file(Path("vectors.txt"), files)
    grid = ["augment=none,cloze", "seed=1,2", f"vectors.path={vectors}", "trainer.max_steps=3"]
    hydra_main("-m", *tuning, *grid, "hydra.sweep.dir=sweep")
    records = {path.parent: read(path) for path in Path("sweep").glob("*/run.json")}
    used = {r["choices"]["augment"]: bool(r["vectors"]["places"]) for r in records.values()}
    assert used == {"none": False, "cloze": True}
    vectors.unlink()
    shutil.rmtree("cache")
    assert Reader.load(*records).answer(*PAIR, threshold=1).text
    capsys.readouterr()
    report.main(["sweep"])
    assert "augment=cloze" in capsys.readouterr().out.partition("Effects")[2]


def test_it_trains_from_a_bundle_and_joins_an_ensemble(tuning, run):
    prepare.main([*tuning, "vectors=random", "--out", "bundle.zip"])
    bundled = train("bundled", *tuning, "data.bundle=bundle.zip")
    assert_same_end(bundled, train("plain", *tuning))
    alone, both = (Reader.load(bundled, *more).answer(*PAIR) for more in ([], [run]))
    assert alone.no_answer_probability != both.no_answer_probability


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("embedding=rich", "only together"),
        ("model=bidaf embedding=pieces", "only together"),
        ("model=bidaf optim.lr=auto", "Give a number"),
        ("trainer.compile=true", "no fixed shapes"),
        ("model.window=65", "model.window=64"),
        ("model.revision=main", "no revisions"),
        ("model.name=null", "a name on the hub"),
        ("model.name=./no/such/folder", "not a folder"),
        ("+model.depth=2", "model.depth is not a setting"),
    ],
)
def test_what_cannot_apply_is_refused(override, said, tuning, capsys):
    assert said in refusal(capsys, train, "run", *tuning, *override.split())


@pytest.mark.parametrize("choice", ["experiment=small_data", "experiment=few_shot", "optim=muon"])
def test_a_from_scratch_learning_rate_is_refused(choice, tuning, capsys):
    without_rate = [each for each in tuning if not each.startswith("optim.lr")]
    assert f"{choice} has optim.lr=" in refusal(capsys, train, "run", *without_rate, choice)


def edit_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(read(folder / "config.json") | changes))


def as_pickle(folder):
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


def without_a_weight(folder):
    weights = load_file(folder / "model.safetensors")
    del weights["embeddings.word_embeddings.weight"]
    save_file(weights, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (as_pickle, "has no model.safetensors"),
        (without_a_weight, "lacks weights"),
        (lambda folder: (folder / "model.safetensors").write_text("cut"), "cannot be loaded"),
        (lambda folder: (folder / "config.json").unlink(), "config.json"),
        (lambda folder: [each.unlink() for each in folder.glob("tok*")], "has no tokenizer"),
        (lambda folder: edit_config(folder, model_type="own"), "code never runs"),
        (lambda folder: edit_config(folder, model_type="gpt2"), "not an encoder"),
        (lambda folder: edit_config(folder, model_type="longformer"), "find the question"),
    ],
)
def test_a_folder_that_cannot_serve_is_refused(spoil, said, tuning, encoders, capsys):
    spoil(folder := own_copy(encoders))
    assert said in refusal(capsys, train, "run", *tuning, f"model.name={folder}")


def test_no_code_that_a_config_names_is_run(tuning, encoders):
    folder = own_copy(encoders)
    (folder / "own.py").write_text("raise SystemExit('the code ran')")
    classes = ("AutoConfig", "AutoModel", "AutoModelForQuestionAnswering")
    kernels = ("attn_implementation", "_attn_implementation", "_attn_implementation_internal")
    edit_config(
        folder,
        auto_map=dict.fromkeys(classes, "own.Own"),
        dtype="float16",
        id2label={"0": "a", "1": "b", "2": "c"},
        **dict.fromkeys(kernels, "not a kernel"),
    )
    run = train("run", *tuning, f"model.name={folder}", "trainer.max_steps=1")
    assert Reader.load(run)._members[0].model.network.config._attn_implementation == "sdpa"
    assert last(run)["weights"][TABLE].dtype == torch.float32


def test_without_the_extra_the_message_names_it(tuning, run, monkeypatch, capsys):
    for package in ("transformers", "tokenizers", "huggingface_hub"):
        monkeypatch.setitem(sys.modules, package, None)
    assert "[hf]" in refusal(capsys, train, "run", *tuning)
    with pytest.raises(SquadxlError, match="extra hf"):
        Reader.load("hf:some/model")
    assert Reader.load(run).answer(*PAIR, threshold=1).text


@pytest.mark.parametrize(
    ("change", "can_abstain"),
    [
        ("augment=none", False),
        ("augment=[lowercase,crop]", False),
        ("augment=document", True),
        ("data.max_context_tokens=8", True),
        ("+model.abstains=true", True),
    ],
)
def test_it_abstains_only_if_training_showed_it_how(tuning, files, change, can_abstain):
    data = read(files / "train.json")
    for paragraph in (each for article in data["data"] for each in article["paragraphs"]):
        paragraph["qas"] = [each for each in paragraph["qas"] if each["answers"]]
    Path("answerable.json").write_text(json.dumps(data))
    run = train("run", *tuning, "data.train=answerable.json", "trainer.max_steps=2", change)
    assert (Reader.load(run).answer(*PAIR).no_answer_probability > 1e-6) == can_abstain
    metrics = read(run / "metrics.json")
    assert (metrics["nll"] is not None) == can_abstain
    assert can_abstain or metrics["abstain_rate"] == 0
