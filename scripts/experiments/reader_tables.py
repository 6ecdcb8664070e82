"""The table and the plot of score against speed."""

import json
from statistics import fmean
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from scripts.experiments.readers import FROM_SCRATCH, PRETRAINED, scores_file, speeds_file
from scripts.experiments.speedrun_tables import figures, model_of, runs_of
from squadxl.report.sources.scores import Scores

_NAMED_ON_THE_LEFT = ("RoBERTa", "best", "speedrun")


class Row(NamedTuple):
    title: str
    given_as: str
    is_pretrained: bool
    runs: list[Scores]
    answers_a_second: float
    parameters: int

    def mean(self, measure: str) -> float:
        return fmean(run.metrics[measure] for run in self.runs)


def _rows() -> list[Row]:
    speeds, rows = json.loads(speeds_file().read_text()), []
    for name in FROM_SCRATCH:
        runs = runs_of(name)
        rows.append(Row(model_of(runs[0]), f"experiment={name}", False, runs, **speeds[name]))
    for name, model in PRETRAINED.items():
        rows.append(Row(name, model, True, [Scores.load(scores_file(name))], **speeds[name]))
    return rows


def readers() -> list[list[str]]:
    header = ["Reader", "Given as", "Pretrained", "Parameters", "Dev F1", "Forced F1"]
    return [[*header, "Answers a second"]] + [
        [
            *(row.title, f"`{row.given_as}`", "yes" if row.is_pretrained else "no"),
            f"{row.parameters / 1e6:.{0 if row.is_pretrained else 1}f} M",
            *figures(row.runs, "f1", "forced_f1"),
            f"{row.answers_a_second:.0f}",
        ]
        for row in _rows()
    ]


def score_against_speed() -> Figure:
    figure, rows = Figure((8, 3.5), layout="constrained"), _rows()
    measures = {"f1": "F1 on dev", "forced_f1": "Forced F1 on dev"}
    kinds = {False: ("From scratch", "o", "#0072b2"), True: ("Pretrained", "s", "#d55e00")}
    for axes, (measure, title) in zip(figure.subplots(1, 2), measures.items(), strict=True):
        for is_pretrained, (label, marker, colour) in kinds.items():
            members = [row for row in rows if row.is_pretrained == is_pretrained]
            points = [(row.answers_a_second, row.mean(measure)) for row in members]
            axes.plot(*zip(*points, strict=True), marker, color=colour, label=label)
            for row, point in zip(members, points, strict=True):
                name = row.title if is_pretrained else row.given_as.removeprefix("experiment=")
                gap, side = (-6, "right") if name in _NAMED_ON_THE_LEFT else (6, "left")
                axes.annotate(name, point, (gap, -3), textcoords="offset points", ha=side)
        axes.set(xlabel="Answers a second, on one core", ylabel=title, xscale="log")
        axes.xaxis.set_major_formatter(ScalarFormatter())
        axes.set_xlim(0.7, 9000)
        axes.grid()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


TABLES = {"readers": readers}
FIGURES = {"readers": score_against_speed}
