"""The table of the dropout survey, whose runs are repeated from their commits."""

from functools import cache
from typing import NamedTuple

from scripts.experiments.recording import RESULTS
from squadxl.report import load_settings
from squadxl.report.measures import MEASURES
from squadxl.report.sources.settings import RATE, Setting
from squadxl.report.tables import spread

PRIMARY = "forced_f1"
_SHOWN = (PRIMARY, "f1", "nll")
_TITLES = {"bidaf_small": "BiDAF", "txl_small": "Transformer-XL"}
MODELS = tuple(_TITLES)
_RATES = ("discrete-0.1", "discrete-0.3", "standard-0.1", "standard-0.5")


class Arm(NamedTuple):
    title: str
    dropouts: tuple[str, ...]  # beside none


ARMS = {
    "2_percent": Arm("2%", (*_RATES, "word_type-0.1", "locked-0.3")),
    "10_percent": Arm("10%", _RATES),
}


def _columns(measures: tuple[str, ...]) -> list[str]:
    return [
        f"{_TITLES[model]}: {MEASURES[key].title}" if key == PRIMARY else MEASURES[key].title
        for model in MODELS
        for key in measures
    ]


@cache
def _settings(arm: str) -> list[Setting]:
    return load_settings([RESULTS / "survey" / arm])


def _dropout_of(setting: Setting) -> str:
    kind = setting.values["dropout"]
    return kind if kind == "none" else f"{kind}-{setting.values[RATE]}"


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


TABLES = {"survey_scores": scores}
