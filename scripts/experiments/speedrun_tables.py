"""The tables of the headline runs and their ablation."""

import json

from scripts.experiments.recording import RESULTS, TIMING
from scripts.experiments.speedrun import (
    ABLATIONS,
    BATCH_SIZES,
    JOBS,
    MODELS,
    PUBLISHED_EPOCHS,
    RECIPES,
    TIMED,
)
from squadxl.report.measures import MEASURES
from squadxl.report.sources.scores import SUFFIX, Scores
from squadxl.report.tables import spread

_MODELS = {"TransformerXL": "Transformer-XL", "BiDAF": "BiDAF", "QANet": "QANet-XL"}
_TITLES = [measure.title for measure in MEASURES.values()]


def runs_of(name: str) -> list[Scores]:
    """A run that is missing is an error."""
    names = ["ensemble/speedrun"] if name == "ensemble" else sorted(job.name for job in JOBS)
    return [
        Scores.load(RESULTS / f"{each}{SUFFIX}") for each in names if each.startswith(f"{name}/")
    ]


def model_of(run: Scores) -> str:
    return _MODELS[run.settings["model._target_"].rpartition(".")[2]]


def seeds_of(runs: list[Scores]) -> str:
    return ", ".join(str(run.seed) for run in runs)


def figures(runs: list[Scores], *keys: str) -> list[str]:
    return [spread([run.metrics[key] for run in runs], MEASURES[key].digits) for key in keys]


def headline() -> list[list[str]]:
    rows = [["`experiment=`", "Model", "Training data", "Seeds", "Dev EM", "Dev F1", "Minutes"]]
    for name in TIMED:
        runs = runs_of(name)
        data = f"{runs[0].settings['data.fraction']:.0%}"
        model = f"{model_of(runs[0])}, {runs[0].parameters / 1e6:.1f} M"
        scores = figures(runs, "exact", "f1")
        rows.append([f"`{name}`", model, data, str(len(runs)), *scores, core_minutes(name)])
    ensemble = figures(runs_of("ensemble"), "exact", "f1")
    rows.insert(2, ["", "those three as an ensemble", "100%", "", *ensemble, ""])
    return rows


def recipes() -> list[list[str]]:
    rows = [["`experiment=`", "Seeds", "Parameters", *_TITLES, "Precision"]]
    for name in RECIPES:
        runs = runs_of(name)
        (precision,) = {run.settings["trainer.precision"] for run in runs}
        seeds, size = seeds_of(runs), runs[0].parameters / 1e6
        rows.append([f"`{name}`", seeds, f"{size:.2f} M", *figures(runs, *MEASURES), precision])
    rows.insert(
        2, ["those three as an ensemble", "", "", *figures(runs_of("ensemble"), *MEASURES), ""]
    )
    return rows


def models() -> list[list[str]]:
    return _single_runs("Overrides", {f"models/{name}": own for name, own in MODELS.items()})


def published() -> list[list[str]]:
    return _single_runs("`experiment=`", {f"published/{name}": name for name in PUBLISHED_EPOCHS})


def _single_runs(heading: str, titles: dict[str, str]) -> list[list[str]]:
    rows = [[heading, "Epochs", "Parameters", *_TITLES, "Minutes"]]
    for name, title in titles.items():
        (run,) = runs_of(name)
        epochs, size = str(run.settings["trainer.max_epochs"]), f"{run.parameters / 1e6:.2f} M"
        minutes = f"{run.seconds / 60:.0f}"
        rows.append([f"`{title}`", epochs, size, *figures([run], *MEASURES), minutes])
    return rows


def core_minutes(name: str) -> str:
    timing = json.loads((RESULTS / TIMED[name] / f"seed1{TIMING}").read_text())
    return f"{timing['cpu_seconds'] / 60:.0f}"


def timings() -> list[list[str]]:
    return [["`experiment=`", "Core-minutes", "Dev F1"]] + [
        [f"`{name}`", core_minutes(name), *figures(runs_of(folder), "f1")]
        for name, folder in TIMED.items()
    ]


def test_sets() -> list[list[str]]:
    sets = {"dev": "Dev", "new_wiki": "`new_wiki`", "addsent": "AddSent"}
    rows = [["`experiment=`", "Seeds", "Dev F1", *(f"Forced F1: {t}" for t in sets.values())]]
    for name in RECIPES:
        if runs := [run for run in runs_of(name) if run.on("new_wiki")]:
            on_sets = [[run.on(split) for run in runs] for split in sets]
            forced = [figures(on, "forced_f1")[0] if all(on) else "" for on in on_sets]
            rows.append([f"`{name}`", seeds_of(runs), *figures(runs, "f1"), *forced])
    return rows


def ablation() -> list[list[str]]:
    def row(title: str, overrides: str, runs: list[Scores]) -> list[str]:
        abstains = spread([run.metrics["abstain_rate"] for run in runs], 0)
        return [title, overrides, *figures(runs, "f1", "forced_f1", "nll"), abstains]

    rows = [["Run", "Overrides", "F1", "Forced F1", "NLL", "Abstains, %"]]
    done = {run.name.removeprefix("ablation/"): run for run in runs_of("ablation")}
    for base in dict.fromkeys(each.base for each in ABLATIONS.values()):
        whole = runs_of(base)
        rows.append(row(f"**`{base}`**, {len(whole)} seeds", "", whole))
        for name, each in ABLATIONS.items():
            if each.base == base:
                rows.append(row(each.title, f"`{each.change}`", [done[name]]))
    return rows


def batch_sizes() -> list[list[str]]:
    rows = [["Batch", "Overrides", *_TITLES]]
    for size, overrides in BATCH_SIZES.items():
        run = Scores.load(RESULTS / "large_batch" / f"batch_{size}{SUFFIX}")
        rows.append([str(size), f"`{overrides}`", *figures([run], *MEASURES)])
    return rows


TABLES = {
    each.__name__: each
    for each in (headline, recipes, models, published, timings, test_sets, ablation, batch_sizes)
}
