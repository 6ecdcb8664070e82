"""The table of the few-shot benchmark."""

from scripts.experiments.few_shot import ARMS, DRAWS, SIZES, job
from scripts.experiments.recording import RESULTS
from squadxl.report.sources.scores import SUFFIX, Scores
from squadxl.report.tables import spread


def few_shot() -> list[list[str]]:
    rows = [
        ["Recipe", "Questions", "`trainer.max_steps`", "`augment.cloze.until`", "Dev", "`new_wiki`"]
    ]
    for name, arm in ARMS.items():
        for size in SIZES:
            runs = [Scores.load(RESULTS / f"{job(name, size, d).name}{SUFFIX}") for d in DRAWS]
            scores = (
                spread([run.on(split).metrics["forced_f1"] for run in runs], 1)
                for split in ("dev", "new_wiki")
            )
            title = arm.title if size == SIZES[0] else ""
            rows.append([title, f"{size:,}", *map(str, arm.lengths[size]), *scores])
    return rows


TABLES = {"few_shot": few_shot}
