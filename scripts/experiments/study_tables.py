"""The tables and plots of the study and its pilot."""

from functools import cache
from statistics import median

from scripts.experiments.design import CELLS, MODELS, SIZES, TREATMENTS, Cell
from scripts.experiments.pilot import RATE_JUDGED_ON, Pilot
from scripts.experiments.recording import RESULTS
from scripts.experiments.study import JOBS, TEST_SET, WORD_CELLS
from squadxl.report import compare_levers, lever_table, load_settings, pair_table, plots
from squadxl.report.formats import Table
from squadxl.report.sources.scores import DEV, SUFFIX
from squadxl.report.sources.settings import Setting, group_by
from squadxl.report.statistics.levers import LeverComparison
from squadxl.report.statistics.pairing import difference
from squadxl.report.tables import spread, with_interval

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
_Rows = list[list[str]]


@cache
def kept(*folders: str, split: str = TEST_SET, cluster: str = "paragraph") -> list[Setting]:
    """The study's settings under these folders. A run that is missing is an error."""
    starts = tuple(f"study/{folder}/" for folder in folders)
    files = [RESULTS / f"{job.name}{SUFFIX}" for job in JOBS if job.name.startswith(starts)]
    return load_settings(files, split, LABELS, cluster)


def comparison(settings: list[Setting], measure: str = MEASURE) -> LeverComparison:
    found = compare_levers(settings, LEVERS, measure, MARGIN, BASELINE)
    assert not found.held, f"Runs of one setting differ in {found.held}."
    return found


def _rows(table: Table) -> _Rows:
    return [table.header, *table.rows]


def _scores(folders: dict[Cell, str]) -> _Rows:
    header = ["Data", "Model", "With", "Seeds", "Updates", "Core-minutes", "Forced F1"]
    return [[*header, *_ON_DEV.values()]] + [
        [
            *(TITLES[cell.size], TITLES[cell.model], cell.treatment, str(len(each.runs))),
            f"{each.values['trainer.max_steps']:,}",
            # The median, as processors differ and some runs shared theirs.
            f"{median(run.seconds for run in each.runs.values()) / 60:.0f}",
            spread(each.scores(MEASURE), 1),
            *(spread(on_dev.scores(key), 1) for key in _ON_DEV),
        ]
        for cell, folder in folders.items()
        for each, on_dev in zip(kept(folder), kept(folder, split=DEV), strict=True)
    ]


def _difference(cell: Cell, **reference: str) -> str:
    first, second = kept(cell.name) + kept(cell._replace(**reference).name)
    return with_interval(difference(first, second, MEASURE), MEASURE)


def against_nothing() -> _Rows:
    columns = [(size, model) for size in SIZES for model in MODELS]
    return [["With", *(f"{TITLES[size]}: {TITLES[model]}" for size, model in columns)]] + [
        [each, *(_difference(Cell(*at, each), treatment="nothing") for at in columns)]
        for each in list(TREATMENTS)[1:]
    ]


def between_models() -> _Rows:
    def gap(size: str, txl: str, bidaf: str) -> str:
        return _difference(Cell(size, "txl", txl), model="bidaf", treatment=bidaf)

    pairs = [*((each, each) for each in TREATMENTS), ("both", "nothing")]
    header = ["Transformer-XL with", "BiDAF with", *(TITLES[size] for size in SIZES)]
    return [header] + [[*pair, *(gap(size, *pair) for size in SIZES)] for pair in pairs]


def other_views() -> _Rows:
    """The same pairs, judged on dev, and with articles as the sampled unit."""
    views = {
        "Forced F1 on `new_wiki`": comparison(kept(*SIZES)),
        "The same, by article": comparison(kept(*SIZES, cluster="article")),
        "F1 on dev": comparison(kept(*SIZES, split=DEV), "f1"),
    }
    said: dict[tuple[str, frozenset[str]], list[str]] = {}
    for view in views.values():
        for ranking in view.rankings:
            for pair in ranking.pairs:
                names, verdict = (pair.first.name, pair.second.name), pair.judgement.verdict
                verdict = verdict.replace("larger", f"larger for {names[0]}")
                said.setdefault((ranking.name, frozenset(names)), []).append(verdict)
    rows = [[at, " and ".join(sorted(names)), *each] for (at, names), each in said.items()]
    return [["At", "Pair", *views], *rows]


def pilot_rates() -> _Rows:
    pilot, rows = Pilot(), []
    for cell in (each for each in CELLS if each.treatment == "nothing"):
        for rate, tries in group_by(pilot.rate_tries(cell), lambda each: each[1]).items():
            scores = [_shown(pilot.score(*each)) for each in tries]
            named = _bold(f"{rate:g}", rate == pilot.learning_rate(cell))
            rows.append([TITLES[cell.size], TITLES[cell.model], named, *scores])
    return [["Data", "Model", "Learning rate", *(f"With {each}" for each in RATE_JUDGED_ON)], *rows]


def pilot_lengths() -> _Rows:
    pilot = Pilot()

    def tries(cell: Cell) -> str:
        return "; ".join(
            _bold(f"{updates:,}: {_shown(score)}", updates == pilot.length(cell))
            for updates, score in pilot.lengths(cell).items()
        )

    return [["Data", "With", *(TITLES[model] for model in MODELS)]] + [
        [TITLES[size], each, *(tries(Cell(size, model, each)) or "-" for model in MODELS)]
        for size in SIZES
        for each in TREATMENTS
    ]


def _shown(score: float | None) -> str:
    return "-" if score is None else f"{score:.1f}"


def _bold(text: str, chosen: bool) -> str:
    return f"**{text}**" if chosen else text


TABLES = {
    "study_levers": lambda: _rows(lever_table(comparison(kept(*SIZES)))),
    "study_pairs": lambda: _rows(pair_table(comparison(kept(*SIZES)))),
    "study_views": other_views,
    "study_against_nothing": against_nothing,
    "study_between_models": between_models,
    "study_scores": lambda: _scores({cell: cell.name for cell in CELLS}),
    "word_levers": lambda: _rows(lever_table(comparison(kept("word")))),
    "word_scores": lambda: _scores(WORD_CELLS),
    "pilot_rates": pilot_rates,
    "pilot_lengths": pilot_lengths,
}
FIGURES = {"study": lambda: plots.Plotter(MEASURE, MARGIN).levers(comparison(kept(*SIZES)))}
