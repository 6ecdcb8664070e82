"""The study's kept runs, and the table of their scores."""

from functools import cache
from statistics import median

from scripts.experiments import pretraining, study
from scripts.experiments.design import CELLS
from scripts.experiments.recording import RESULTS
from scripts.experiments.study import TEST_SET
from squadxl.report import compare_levers, load_settings
from squadxl.report.sources.scores import DEV, SUFFIX
from squadxl.report.sources.settings import Setting
from squadxl.report.statistics.levers import LeverComparison
from squadxl.report.tables import spread

MEASURE, MARGIN = "forced_f1", 1.5
LEVERS = ("augment", "dropout", "model")
BASELINE = ("model=bidaf_small", "dropout=none", "augment=none")
TITLES = {"bidaf": "BiDAF", "txl": "Transformer-XL", "2_percent": "2%", "10_percent": "10%"}
LABELS = {
    "model=bidaf_small": "BiDAF",
    "model=txl_small": "Transformer-XL",
    "dropout=none": "no dropout",
    "dropout=discrete dropout.p=0.1": "discrete dropout",
    "dropout=standard": "standard dropout",
    "dropout=standard dropout.p=0.1": "standard dropout",
    "augment=none": "no augmentation",
    "augment=[cloze,unanswerable]": "augmentation",
    "data.fraction=0.02": "2%",
    "data.fraction=0.1": "10%",
}
_ON_DEV = {
    MEASURE: "Dev: forced F1",
    "f1": "F1",
    "abstain_rate": "Abstains, %",
    "best_f1": "F1 at its best threshold",
}


@cache
def kept(*folders: str, split: str = TEST_SET, seeds: range | None = None) -> list[Setting]:
    """The study's settings under these folders. A run that is missing is an error."""
    starts = tuple(f"study/{folder}/" for folder in folders)
    names = [job.name for job in study.JOBS + pretraining.JOBS if job.name.startswith(starts)]
    if seeds:
        names = [name for name in names if int(name.rpartition("/seed")[2]) in seeds]
    return load_settings([RESULTS / f"{name}{SUFFIX}" for name in names], split, LABELS)


def comparison(settings: list[Setting], measure: str = MEASURE) -> LeverComparison:
    found = compare_levers(settings, LEVERS, measure, MARGIN, BASELINE)
    assert not found.held, f"Runs of one setting differ in {found.held}."
    return found


def scores(header: list[str], folders: dict[str, list[str]]) -> list[list[str]]:
    """A row for each folder's setting, which begins with the given cells."""
    return [[*header, "Seeds", "Updates", "Core-minutes", "Forced F1", *_ON_DEV.values()]] + [
        [
            *(*cells, str(len(each.runs)), f"{each.values['trainer.max_steps']:,}"),
            # The median, as processors differ and some runs shared theirs.
            f"{median(run.seconds for run in each.runs.values()) / 60:.0f}",
            spread(each.scores(MEASURE), 1),
            *(spread(on_dev.scores(key), 1) for key in _ON_DEV),
        ]
        for folder, cells in folders.items()
        for each, on_dev in zip(kept(folder), kept(folder, split=DEV), strict=True)
    ]


TABLES = {
    "study_scores": lambda: scores(
        ["Data", "Model", "With"],
        {cell.name: [TITLES[cell.size], TITLES[cell.model], cell.treatment] for cell in CELLS},
    ),
}
