"""The tables of the dropout survey and its pilot, whose runs are repeated from their commits."""

from functools import cache
from typing import NamedTuple

from scripts.experiments.recording import RESULTS
from squadxl.report import load_settings
from squadxl.report.measures import MEASURES
from squadxl.report.sources.scores import SUFFIX, Scores
from squadxl.report.sources.settings import RATE, Setting
from squadxl.report.statistics.pairing import TwoByTwo, two_by_twos
from squadxl.report.statistics.verdicts import holm, verdict
from squadxl.report.tables import spread, two_by_two_table

PRIMARY = "forced_f1"
_SHOWN = (PRIMARY, "f1", "nll")
_TITLES = {"bidaf_small": "BiDAF", "txl_small": "Transformer-XL"}
MODELS = tuple(_TITLES)
MAIN = ("discrete-0.1", "standard-0.5")
_RATES = ("discrete-0.1", "discrete-0.3", "standard-0.1", "standard-0.5")


class Arm(NamedTuple):
    title: str
    dropouts: tuple[str, ...]  # beside none
    is_main: bool = True


ARMS = {
    "2_percent": Arm("2%", (*_RATES, "word_type-0.1", "locked-0.3")),
    "10_percent": Arm("10%", _RATES),
    "word": Arm("10%, vectors alone", ("discrete-0.1", "standard-0.1"), is_main=False),
}
PILOT_TRIES = {
    "none": "2%, 800 updates, no dropout",
    "half-lr": "half the learning rate",
    "twice-lr": "twice the learning rate",
    "standard-0.3": "standard 0.3",
    "standard-0.5": "standard 0.5",
    "discrete-0.1": "discrete 0.1",
    "discrete-0.3": "discrete 0.3",
    "longer-discrete-0.3": "discrete 0.3, 1,600 updates",
    "tenth-none": "10%, 2,400 updates, no dropout",
    "tenth-shorter": "1,800 updates",
    "tenth-shorter-twice-lr": "1,800 updates, twice the learning rate",
}


def _columns(measures: tuple[str, ...]) -> list[str]:
    return [
        f"{_TITLES[model]}: {MEASURES[key].title}" if key == PRIMARY else MEASURES[key].title
        for model in MODELS
        for key in measures
    ]


def pilot_scores() -> list[list[str]]:
    measures = (PRIMARY, "nll")
    rows = [["Try", *_columns(measures)]]
    for name, title in PILOT_TRIES.items():
        runs = [
            Scores.load(RESULTS / "survey_pilot" / model / f"{name}{SUFFIX}") for model in MODELS
        ]
        # A try that validates on the way keeps its best checkpoint; the survey scores the last.
        ends = [(run.curve[-1][key], MEASURES[key].digits) for run in runs for key in measures]
        rows.append([title, *(f"{score:.{digits}f}" for score, digits in ends)])
    return rows


@cache
def _settings(arm: str) -> list[Setting]:
    return load_settings([RESULTS / "survey" / arm])


def _dropout_of(setting: Setting) -> str:
    kind = setting.values["dropout"]
    return kind if kind == "none" else f"{kind}-{setting.values[RATE]}"


def _comparisons(main: bool) -> list[TwoByTwo]:
    """The main comparisons, or all the others. Each family is corrected for its own count."""
    found = []
    for name, arm in ARMS.items():
        for dropout in arm.dropouts:
            if main == (arm.is_main and dropout in MAIN):
                four = [each for each in _settings(name) if _dropout_of(each) in ("none", dropout)]
                found += [
                    each._replace(name=f"{arm.title}: {dropout.replace('-', ' ')}")
                    for each in two_by_twos(four, "model=bidaf_small", PRIMARY)
                ]
    return found


def _effects(main: bool) -> list[list[str]]:
    """These runs' analysis was fixed before them, and has no test of equivalence."""
    found = _comparisons(main)
    table = two_by_two_table(found, PRIMARY, MEASURES[PRIMARY].margin)
    differences = [each.difference for each in found]
    corrected = holm([each.p_value for each in differences])
    for row, each, p_value in zip(table.rows, differences, corrected, strict=True):
        low, high = each.interval
        seeds = str(each.seeds_needed() or "needs more questions") if low <= 0 <= high else ""
        row[-2:] = verdict(each, p_value, "dropout", "architecture"), seeds
    return [table.header, *table.rows]


def scores() -> list[list[str]]:
    rows = [["Data", "Dropout", "Seeds", *_columns(_SHOWN)]]
    for name, arm in ARMS.items():
        cell = {(each.values["model"], _dropout_of(each)): each for each in _settings(name)}
        for dropout in ("none", *arm.dropouts):
            both = [cell[model, dropout] for model in MODELS]
            figures = [spread(s.scores(key), MEASURES[key].digits) for s in both for key in _SHOWN]
            seeds = str(min(len(each.runs) for each in both))
            rows.append([arm.title, dropout.replace("-", " "), seeds, *figures])
    return rows


TABLES = {
    "survey_pilot": pilot_scores,
    "survey_scores": scores,
    "survey_main": lambda: _effects(main=True),
    "survey_others": lambda: _effects(main=False),
}
