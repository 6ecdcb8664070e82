"""The tables of docs/documents.md."""

import json
from typing import Any

from scripts.experiments.document_measures import MEASURED
from scripts.experiments.documents import ARMS, RECIPE
from scripts.experiments.recording import RESULTS, TIMING
from squadxl.report.sources.scores import SUFFIX, Scores
from squadxl.report.tables import spread


def _runs(arm: str) -> list[dict[str, Any]]:
    """Each run's measures by set of questions, with its dev scores and its CPU time."""
    runs = []
    for seed in ARMS[arm].seeds:
        stem = RESULTS / "documents" / arm / f"seed{seed}"
        run = json.loads(stem.with_suffix(MEASURED).read_text())
        run["dev"] = Scores.load(stem.with_suffix(SUFFIX)).metrics
        if (timing := stem.with_suffix(TIMING)).exists():  # a run that resumed has none
            run["training"] = json.loads(timing.read_text())
        runs.append(run)
    return runs


def _figure(runs: list[dict[str, Any]], questions: str, measure: str) -> str:
    return spread([run[questions][measure] for run in runs], 1)


def memories() -> list[list[str]]:
    columns = {
        "Articles: forced F1": ("articles", "forced_f1"),
        "F1": ("articles", "f1"),
        "Abstains on a wrong article, %": ("wrong_articles", "abstain_rate"),
        "On an unanswerable question, %": ("unanswerable", "abstain_rate"),
        "Dev F1": ("dev", "f1"),
    }
    rows = [["Reader", "Seeds", *columns, "Minutes to train", "Articles a second"]]
    for name, arm in ARMS.items():
        runs = _runs(name)
        # The fastest seed's, since other work on the machine only ever adds time.
        minutes = min(run["training"]["cpu_seconds"] for run in runs if "training" in run) / 60
        rate = max(run["articles"]["total"] / run["articles"]["cpu_seconds"] for run in runs)
        scores = (_figure(runs, *each) for each in columns.values())
        rows.append([arm.title, str(len(runs)), *scores, f"{minutes:.0f}", f"{rate:.1f}"])
    return rows


def documents_recipe() -> list[list[str]]:
    runs = _runs(RECIPE)
    right, asked = (sum(run["search"][key] for run in runs) for key in ("right", "total"))
    listed = {
        "dev, with the passage and the question in capitals": ("capitals", "f1", "F1"),
        "dev, with the question in lower case and no mark": ("lower_case", "f1", "F1"),
    }
    return [
        ["Questions", "Measure", f"`documents`, seeds: {len(runs)}"],
        *([title, name, _figure(runs, *at)] for title, (*at, name) in listed.items()),
        [
            f"{asked} answerable ones, shared among the seeds, each put to all 16 articles",
            "the best span is in the right article, %",
            f"{100 * right / asked:.0f}",
        ],
    ]


TABLES = {each.__name__: each for each in (memories, documents_recipe)}
