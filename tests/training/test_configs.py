import math
from pathlib import Path

import numpy as np
import pytest
import spacy
import torch
from support.building import options, settings_of
from support.running import refusal, train
from support.vector_file import write_vector_file

from squadxl import SquadxlError, fit
from squadxl.data import demo
from squadxl.launch.cli import overrides_first
from squadxl.runs.recipe import CONFIG_DIR

GROUPS = sorted(
    {path.parent.relative_to(CONFIG_DIR).as_posix() for path in CONFIG_DIR.glob("*/**/*.yaml")}
)
CHOICES = [f"{group}={option}" for group in GROUPS for option in options(group)]
NEEDS_A_GPU = ["trainer=gpu", "trainer=ddp"]


def as_spacy_model(vector_file):
    nlp = spacy.blank("en")
    for word, *numbers in map(str.split, vector_file.read_text().splitlines()):
        nlp.vocab.set_vector(word, np.array(numbers, np.float32))
    nlp.to_disk("spacy_model")
    return "spacy_model"


@pytest.fixture
def small(choice, files, request):
    """Overrides that shrink a run and keep it offline, and leave the rest as `choice` has it."""
    group = choice.partition("=")[0]
    overrides = ["model.width=16", "model.depth=1", "data.batch_size=4", "data.fraction=1"]
    if choice != "data=demo":
        overrides += [f"data.train={files / 'train.json'}", f"data.dev={files / 'dev.json'}"]
    if choice in ("vectors=glove", "vectors=spacy"):
        path = write_vector_file("vectors.txt", files)
        overrides.append(f"vectors.path={as_spacy_model(path) if 'spacy' in choice else path}")
    else:
        overrides += ["vectors=random", "vectors.width=16"]
    if choice == "objective=distillation":
        overrides.append(f"objective.teachers=[{request.getfixturevalue('run')}]")
    if choice == "logger=wandb":
        overrides.append("logger.wandb.offline=true")
    if group in ("logger", "callbacks", "debug"):  # debug=fast would switch these off
        overrides += ["trainer.max_steps=2", "trainer.log_every_n_steps=1"]
    else:
        overrides.append("debug=fast")
    return [*overrides, "trainer.enable_progress_bar=false", "hydra.run.dir=run"]


@pytest.mark.parametrize(
    "choice",
    [pytest.param(c, marks=pytest.mark.gpu) if c in NEEDS_A_GPU else c for c in CHOICES],
)
def test_every_option_of_every_group_trains(choice, small, monkeypatch):
    monkeypatch.setattr(demo, "PASSAGES", {"train": 12, "dev": 5})
    result = fit([*small, choice])
    if "debug=fast" not in (*small, choice):
        assert math.isfinite(result.metrics["nll"])


@pytest.mark.parametrize("choice", NEEDS_A_GPU)
def test_a_gpu_trainer_is_refused_without_a_gpu(choice, small, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SquadxlError, match="finds no CUDA device"):
        fit([*small, choice])


def test_the_optimiser_follows_the_model_unless_it_is_chosen():
    assert settings_of("model=txl").optim.lr < settings_of("model=txl_small").optim.lr
    txl, bidaf = (settings_of(f"model={name}", "optim=adadelta") for name in ("txl", "bidaf"))
    assert txl.optim == bidaf.optim


@pytest.mark.parametrize(
    "experiment", [name for name in options("experiment") if "published" in name]
)
def test_a_published_experiment_has_no_match_features_and_takes_overrides(experiment):
    published = settings_of(f"experiment={experiment}")
    assert (published.embedding["match_features"], published.vectors.kind) == (False, "glove")
    assert published.embedding["characters"] == experiment.endswith("char")
    kind = next((k for k in ("discrete", "standard") if experiment.endswith(k)), "no")
    assert published.dropout["_target_"].endswith(f".{kind.title()}Dropout")
    changed = settings_of(f"experiment={experiment}", "dropout=locked", "vectors=spacy")
    assert (changed.dropout["_target_"], changed.vectors.kind) == (
        "squadxl.layers.LockedDropout",
        "spacy",
    )


def test_a_null_that_could_see_nothing_is_refused(tiny, capsys):
    blind = ["model.causal=true", "model.pointer.pooled_null=false"]
    assert "pooled_null=true" in refusal(capsys, train, "run", *tiny, *blind)


def test_flags_may_stand_anywhere():
    given = ["seed=1", "-m", "dropout=none", "--config-dir", "a=b", "~name"]
    assert overrides_first(given) == [
        "seed=1",
        "dropout=none",
        "~name",
        "-m",
        "--config-dir",
        "a=b",
    ]


def test_the_demo_needs_no_vectors():
    assert settings_of("data=demo").vectors.kind == "random"


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("dropout.p=1.5", "dropout.p=1.5 is not allowed: it should be less than 1"),
        ("dropout.p=high", "dropout.p='high'"),
        ("model.width=17", "model.width=17 is not a multiple of model.heads=2"),
        ("model.width=0", "model.width=0"),
        ("model.memory_length=-1", "model.memory_length=-1"),
        ("model.widht=8", "model.widht is not a setting of this config. Did you mean model.width?"),
        ("--seed", "seed=VALUE"),
        ("+model.widht=8", "model.widht is not a setting"),
        ("+trainer.colour=red", "trainer.colour is not a setting"),
        ("model=bert", "model=bert does not exist. Choose from: bidaf"),
        ("data.batch_size=0", "data.batch_size=0"),
        ("data.fraction=2", "data.fraction=2"),
        ("optim.lr=-1", "optim.lr=-1"),
        ("trainer.max_steps=0", "trainer.max_steps=0"),
        ("trainer.precision=16", "trainer.precision=auto"),
        ("trainer.num_nodes=2", "torchrun"),
        ("seed=0,1", "add -m"),
        ("data.train=my (1).json", "quote"),
        ("data.train=missing.json", "data.train=missing.json is not a file"),
        ("data.train=null", "data.dev is set but data.train is not"),
        ("vectors.path=nowhere", "no word vectors at nowhere"),
        ("data.dev=broken.json", "broken.json, line 1"),
    ],
)
def test_a_mistake_is_refused_before_any_slow_work(tiny, capsys, override, said):
    Path("broken.json").write_text('{"data": [')
    assert said in refusal(capsys, train, "run", *tiny, override)
    assert not Path("data/cache").exists()


def test_precision_follows_the_hardware(tiny, capsys, monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    assert "no hardware support" in refusal(capsys, train, "run", *tiny, "trainer.precision=bf16")

    dtypes = set()

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            dtypes.add(result.dtype if isinstance(result, torch.Tensor) else None)
            return result

    with Watch():
        train("run", *tiny, "trainer.precision=auto", "trainer.max_steps=2")
    assert torch.float32 in dtypes
    assert torch.bfloat16 not in dtypes
