"""The tables and plot of the study's memory arm."""

import json

from matplotlib.figure import Figure

from scripts.experiments.recording import MEMORY_SPEEDS
from scripts.experiments.study import MEMORIES, SEGMENTS
from scripts.experiments.study_tables import MARGIN, MEASURE, kept
from squadxl.report.measures import DEV_F1
from squadxl.report.sources.settings import Setting
from squadxl.report.statistics.pairing import difference
from squadxl.report.statistics.verdicts import judge
from squadxl.report.tables import spread, with_interval


def _pairs() -> dict[int, list[Setting]]:
    """For each segment length: without the memory, and with it."""
    return {
        segment: [each for memory in MEMORIES for each in kept(f"memory/{segment}-{memory}")]
        for segment in SEGMENTS
    }


def _speed(segment: int, memory: int) -> float:
    return json.loads(MEMORY_SPEEDS.read_text())[f"{segment}-{memory}"]["training"]


def memory() -> list[list[str]]:
    pairs = _pairs()
    compared = [(with_memory, without) for without, with_memory in pairs.values()]
    effects = [difference(*each, MEASURE) for each in compared]
    judgements = judge(effects, MARGIN, "better", "worse")
    header = ["Segment", "Forced F1: no memory", "Memory", "The memory's effect", "Verdict"]
    rows = [[*header, "Its effect on dev F1", "Examples/s: no memory", "Memory"]]
    for at, (segment, pair) in enumerate(pairs.items()):
        scores = [spread(each.scores(MEASURE), 1) for each in pair]
        judged = [with_interval(effects[at], MEASURE), judgements[at].verdict]
        on_dev = with_interval(difference(*compared[at], DEV_F1), DEV_F1)
        speeds = [f"{_speed(segment, each):.0f}" for each in MEMORIES]
        rows.append([str(segment), *scores, *judged, on_dev, *speeds])
    return rows


def score_against_speed() -> Figure:
    figure, pairs = Figure((7, 3.5), layout="constrained"), _pairs()
    axes = figure.subplots()
    for side, (length, colour) in enumerate(zip(MEMORIES, ("grey", "#cc79a7"), strict=True)):
        speeds = [_speed(segment, length) for segment in pairs]
        scores = [pair[side].scores(MEASURE) for pair in pairs.values()]
        means = [each.mean() for each in scores]
        name = f"A memory of {length}" if length else "No memory"
        axes.plot(speeds, means, "o-", color=colour, label=name)
        axes.vlines(speeds, list(map(min, scores)), list(map(max, scores)), colour, linewidth=1)
        for segment, *point in zip(pairs, speeds, means, strict=True):
            axes.annotate(str(segment), point, (6, -10), textcoords="offset points")
    axes.set(xlabel="Training, examples a second", ylabel="Forced F1 on new_wiki")
    axes.grid()
    axes.legend(loc="lower right")
    return figure


TABLES = {"memory": memory}
FIGURES = {"memory": score_against_speed}
