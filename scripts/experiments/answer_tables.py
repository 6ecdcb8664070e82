"""The README's answer: each lever's gain at each size, as a table and a plot."""

from dataclasses import replace
from textwrap import fill

from matplotlib.figure import Figure

from scripts.experiments.design import SIZES
from scripts.experiments.pretraining_tables import contrast
from scripts.experiments.study_tables import MARGIN, MEASURE, comparison, kept
from squadxl.report.plots import Bar, Plotter

QUESTIONS = ("2,600 questions", "13,000 questions")  # in each of the study's sizes
PRETRAINING = "Use a small pretrained encoder in place of BiDAF"
# The study's name for each effect, and the sign that makes it the gain of this advice.
LEVERS = {
    "Add augmentation": ("augmentation", 1),
    "Use BiDAF in place of Transformer-XL": ("Transformer-XL", -1),
    "Add standard dropout": ("standard dropout", 1),
}


def gains() -> dict[str, list[Bar]]:
    bars, rankings = {}, comparison(kept(*SIZES)).rankings
    for questions, size, ranking in zip(QUESTIONS, SIZES, rankings, strict=True):
        bars[questions] = [Bar(PRETRAINING, "pretraining", contrast(size, "MiniLM", "BiDAF"))]
        effects = {each.name: each for each in ranking.effects}
        for title, (name, sign) in LEVERS.items():
            lever, effect = effects[name].lever, effects[name].effect
            bars[questions].append(Bar(title, lever, replace(effect, sums=sign * effect.sums)))
    return bars


def table() -> list[list[str]]:
    columns = [{bar.name: f"{bar.effect.value:+.1f}" for bar in bars} for bars in gains().values()]
    return [["Gain in forced F1", *QUESTIONS]] + [
        [title, *(column[title] for column in columns)] for title in (PRETRAINING, *LEVERS)
    ]


def plot() -> Figure:
    figure = Plotter(MEASURE, MARGIN).intervals(gains())
    assert figure
    figure.legends.clear()  # each row names its lever
    figure.set_size_inches(5.2, 4.6)  # narrow, so that a phone can show its words
    for axes in figure.axes:
        axes.set_yticklabels([fill(each.get_text(), 24) for each in axes.get_yticklabels()])
    return figure


TABLES = {"answer": table}
FIGURES = {"answer": plot}
