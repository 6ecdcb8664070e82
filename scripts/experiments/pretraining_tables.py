"""The tables of the study's fourth lever, a pretrained encoder."""

from scripts.experiments.pretraining import SETTINGS
from scripts.experiments.study_tables import MARGIN, MEASURE, kept, scores
from squadxl.report.measures import DEV_F1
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


def effects_table() -> list[list[str]]:
    pairs = [[kept(FOLDERS[name])[0] for name in names] for names in CONTRASTS]
    effects = [difference(*pair, MEASURE) for pair in pairs]
    judgements = judge(effects, MARGIN, "better", "worse")
    rows = [["Setting", "Against", "Seeds", "Forced F1", "Verdict", "Dev F1"]]
    for names, pair, effect, judged in zip(CONTRASTS, pairs, effects, judgements, strict=True):
        on_dev = with_interval(difference(*pair, DEV_F1), DEV_F1)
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
