"""Run folders with chosen effects, written by the real writers but without training."""

import hashlib

import numpy as np

from squadxl.data.examples import Example, Gold
from squadxl.data.readers.reading import read_dataset
from squadxl.data.writers import write_squad
from squadxl.files.atomic import write_json
from squadxl.inference.answers import Answer, Span
from squadxl.inference.evaluation import Evaluation
from squadxl.inference.predictor import Prediction
from squadxl.runs.folder import RunFolder

MARKUP = "<script>alert(1)</script> **b** [a](http://localhost/) | $x^2$ \\input{f} 5% &amp;"
CLASSES = {
    "bidaf": "squadxl.models.BiDAF",
    "txl": "squadxl.models.TransformerXL",
    "qanet": "squadxl.models.QANet",
}


def write_dev(path, paragraphs=60):
    examples = [
        Example(
            f"{p}-{q}",
            f"{('Who', 'When', 'How many')[q % 3]} {MARKUP} {q}?",
            f"{MARKUP} Ada Lovelace met Bo in town {p}." + " More words." * p,
            (Gold("Ada Lovelace", len(MARKUP) + 1),) if q % 4 else (),
            f"Article {p // 10}",
        )
        for p in range(paragraphs)
        for q in range(8)
    ]
    write_squad(path, examples)
    return read_dataset(path)


def evaluation_of(dataset, chance, rng, silent=False):
    """Each question is answered rightly with the given chance. A silent model always abstains."""
    predictions = {}
    for index, example in enumerate(dataset.examples):
        right = rng.random() < chance
        span = Span("Ada Lovelace" if right else "Bo", 0, 1, 0.5, -1.0)
        abstains = silent or (right and not example.answers)
        answer = Answer("" if abstains else span.text, 0, 1, 0.5, float(abstains), (span,))
        predictions[index] = Prediction(answer, 1.0 if right else 4.0)
    return Evaluation(dataset.examples, predictions)


def write_run(
    path, dev, chance, seed, model="bidaf", dropout="none", p=0.1, *,
    config=None, choices=None, tests=None, train_file=None, silent=False, init_from=None, **data
):  # fmt: skip
    """`tests` maps a name to a data set and the chance of a right answer on it."""
    rng = np.random.default_rng([seed, *f"{model}{dropout}{p}{data}{config or ''}".encode()])
    run, evaluation = RunFolder(path), evaluation_of(dev, chance, rng, silent)
    run.set_status("running")  # a run claims its folder before it writes scores there
    evaluation.write(path)
    files = {"dev": dev} | ({"train": train_file} if train_file else {})
    for name, (dataset, its_chance) in (tests or {}).items():
        evaluation_of(dataset, its_chance, rng).write(path / "tests" / name)
        files[f"tests/{name}"] = dataset
    if init_from:  # the folder of another run
        config = {"init_from": str(init_from), **(config or {})}
        choices = {"model": "inherited", "dropout": "inherited", **(choices or {})}
        run.update_record(init_from=hashlib.sha256(str(init_from).encode()).hexdigest())
    kind = "No" if dropout == "none" else dropout.title()
    run.write_config(
        {
            "name": path.name,
            "seed": seed,
            "model": {"_target_": CLASSES.get(model, model), "width": 10 * len(model)},
            "dropout": {"_target_": f"squadxl.layers.{kind}Dropout", "p": p},
            "data": {"fraction": 1.0, "dev": str(dev.path), **data},
            **(config or {}),
        }
    )
    curve = [
        evaluation.metrics | {"examples": 1000 * n, "seconds": n, "f1": 100 * chance * n / 3}
        for n in (1, 2, 3)
    ]
    write_json(path / "validations.json", curve)
    run.update_record(
        status="finished",
        choices={"model": model, "dropout": dropout, **(choices or {})},
        data={"train": {"sha256": "t"}}
        | {name: {"sha256": each.sha256, "path": str(each.path)} for name, each in files.items()},
        vectors={"fingerprint": "v"},
        starts=[{"precision": "32-true", "processes": 1, "commit": None, "hardware": {}}],
        examples=3000,
        seconds=90.0,
        parameters=10,
    )
    return run


def write_grid(folder, dev, seeds=4):
    """Dropout gains 25 points on little data and 0 on all; the second model gains 10 on both."""
    for fraction, gain in ((0.1, 0.25), (1.0, 0.0)):
        for model, base in (("bidaf", 0.4), ("txl", 0.5)):
            for dropout, p in (("none", 0.1), ("discrete", 0.1), ("discrete", 0.3)):
                for seed in range(seeds):
                    path = folder / f"{fraction}-{model}-{dropout}-{p}-{seed}"
                    chance = base + gain * (dropout != "none")
                    write_run(path, dev, chance, seed, model, dropout, p, fraction=fraction)
