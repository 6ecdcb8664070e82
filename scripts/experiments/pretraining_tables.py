"""The tables of the study's fourth lever, a pretrained encoder."""

from scripts.experiments.pretraining import SETTINGS
from scripts.experiments.study_tables import MARGIN, MEASURE, kept, scores
from squadxl.report.measures import DEV_F1
from squadxl.report.statistics.effects import Effect
from squadxl.report.statistics.pairing import difference
from squadxl.report.statistics.verdicts import judge
from squadxl.report.tables import with_interval

FOLDERS = {
    "BiDAF": "2_percent/bidaf/nothing",
    "BiDAF with augmentation": "2_percent/bidaf/augmentation",
    "MiniLM": "pretrained/nothing",
    "MiniLM with dropout": "pretrained/dropout",
    "MiniLM with augmentation": "pretrained/augmentation",
}
CONTRASTS = [
    ("MiniLM", "BiDAF"),
    ("MiniLM", "BiDAF with augmentation"),
    ("MiniLM with dropout", "MiniLM"),
    ("MiniLM with augmentation", "MiniLM"),
]


def contrast(setting: str, against: str, measure: str = MEASURE) -> Effect:
    (first,), (second,) = kept(FOLDERS[setting]), kept(FOLDERS[against])
    effect = difference(first, second, measure)
    assert effect, f"{setting} and {against} share no seed."
    return effect


def effects_table() -> list[list[str]]:
    effects = [contrast(*names) for names in CONTRASTS]
    judgements = judge(effects, MARGIN, "better", "worse")
    rows = [["Setting", "Against", "Seeds", "Forced F1", "Verdict", "Dev F1"]]
    for names, effect, judged in zip(CONTRASTS, effects, judgements, strict=True):
        on_dev = with_interval(contrast(*names, DEV_F1), DEV_F1)
        rows.append(
            [*names, str(effect.seeds), with_interval(effect, MEASURE), judged.verdict, on_dev]
        )
    return rows


TABLES = {
    "pretraining": effects_table,
    "pretraining_scores": lambda: scores(
        ["MiniLM with"], {f"pretrained/{name}": [name] for name in SETTINGS}
    ),
}
