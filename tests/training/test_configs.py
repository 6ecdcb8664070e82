from pathlib import Path

import pytest
import torch
from support.building import options, settings_of
from support.running import refusal, train

from squadxl.launch.cli import overrides_first
from squadxl.runs.recipe import CONFIG_DIR

GROUPS = sorted(
    {path.parent.relative_to(CONFIG_DIR).as_posix() for path in CONFIG_DIR.glob("*/**/*.yaml")}
)


@pytest.mark.parametrize(
    "choice", [f"{group}={option}" for group in GROUPS for option in options(group)]
)
def test_every_config_composes_and_builds(choice):
    teachers = ["objective.teachers=[run]"] * choice.endswith("distillation")
    model = settings_of(choice, *teachers).architecture.build(300)
    assert sum(weight.numel() for weight in model.parameters()) > 100_000


def test_the_optimiser_follows_the_model_unless_it_is_chosen():
    assert settings_of("model=txl").optim.lr < settings_of("model=txl_small").optim.lr
    assert settings_of("model=txl", "optim=adadelta").optim.lr == 0.5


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
