"""The tables of the study's fourth lever, a pretrained encoder."""

from scripts.experiments.pretraining import SETTINGS
from scripts.experiments.study_tables import MARGIN, MEASURE, TITLES, kept, scores
from squadxl.report.measures import DEV_F1
from squadxl.report.statistics.effects import Effect
from squadxl.report.statistics.pairing import difference
from squadxl.report.statistics.verdicts import judge
from squadxl.report.tables import with_interval

FOLDERS = {
    "2_percent": {
        "BiDAF": "2_percent/bidaf/nothing",
        "BiDAF with augmentation": "2_percent/bidaf/augmentation",
        "MiniLM": "pretrained/nothing",
        "MiniLM with dropout": "pretrained/dropout",
        "MiniLM with augmentation": "pretrained/augmentation",
    },
    "10_percent": {
        "BiDAF": "10_percent/bidaf/nothing",
        "BiDAF with standard dropout": "10_percent/bidaf/standard",
        "MiniLM": "pretrained/10_percent",
    },
}
# At each size, the encoder meets plain BiDAF, and BiDAF with the lever that helps it most.
CONTRASTS = [
    ("2_percent", "MiniLM", "BiDAF"),
    ("2_percent", "MiniLM", "BiDAF with augmentation"),
    ("2_percent", "MiniLM with dropout", "MiniLM"),
    ("2_percent", "MiniLM with augmentation", "MiniLM"),
    ("10_percent", "MiniLM", "BiDAF"),
    ("10_percent", "MiniLM", "BiDAF with standard dropout"),
]


def contrast(size: str, setting: str, against: str, measure: str = MEASURE) -> Effect:
    (first,), (second,) = kept(FOLDERS[size][setting]), kept(FOLDERS[size][against])
    effect = difference(first, second, measure)
    assert effect, f"{setting} and {against} share no seed."
    return effect


def effects_table() -> list[list[str]]:
    effects = [contrast(*each) for each in CONTRASTS]
    judgements = judge(effects, MARGIN, "better", "worse")
    rows = [["Data", "Setting", "Against", "Seeds", "Forced F1", "Verdict", "Dev F1"]]
    for (size, *names), effect, judged in zip(CONTRASTS, effects, judgements, strict=True):
        forced = with_interval(effect, MEASURE)
        on_dev = with_interval(contrast(size, *names, DEV_F1), DEV_F1)
        rows.append([TITLES[size], *names, str(effect.seeds), forced, judged.verdict, on_dev])
    return rows


def scores_table() -> list[list[str]]:
    folders = {f"pretrained/{name}": [TITLES["2_percent"], name] for name in SETTINGS}
    folders["pretrained/10_percent"] = [TITLES["10_percent"], "nothing"]
    return scores(["Data", "MiniLM with"], folders)


TABLES = {"pretraining": effects_table, "pretraining_scores": scores_table}
