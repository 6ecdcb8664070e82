"""Step 3: the plots. To add one, write a function here and call it in `sections.py`."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager, get_font
from matplotlib.text import Text

from squadxl.errors import log
from squadxl.report.formats import printable
from squadxl.report.measures import COLUMNS
from squadxl.report.sources.settings import (
    RATE,
    SIZE,
    KeyFilter,
    Setting,
    belongs_to,
    group_by,
    is_dropout,
)
from squadxl.report.statistics.effects import Effect
from squadxl.report.statistics.levers import LeverComparison

_Points = Sequence[tuple[float, np.ndarray]]  # each an x and the seeds' scores there
_FONT = "DejaVu Sans"
_STYLE = {
    "text.parse_math": False,  # a "$" in a name stays one
    "svg.hashsalt": "",  # the same data gives the same bytes
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.alpha": 0.3,
    "legend.frameon": False,
}
_USUAL_COLOURS = {"dropout": "#0072b2", "model": "#d55e00", "augment": "#009e73"}
_SPARE_COLOURS = ["#cc79a7", "#e69f00", "#56b4e9", "#8c564b"]
_SEVERAL = "several levers"
_MARKERS, _DASHES = "os^DvP*X", ["-", "--", ":", "-.", (0, (8, 2))]


class Bar(NamedTuple):
    """An effect with its interval."""

    name: str
    lever: str
    effect: Effect


class Line(NamedTuple):
    """Scores against some x."""

    name: str
    lever: str
    points: _Points


class Plotter:
    """Draws the plots of one comparison, in which each lever keeps its colour.

    A method returns None where the settings have nothing to show.
    """

    def __init__(self, measure: str, margin: float, baseline: Setting | None = None) -> None:
        self.measure, self.margin, self.baseline = measure, margin, baseline
        self.title = COLUMNS[measure].title
        self._colours = _USUAL_COLOURS | {"": "#8a8a8a", _SEVERAL: "#4b2e83"}
        self._lines_of: dict[str, list[str]] = {}  # their names, by lever

    def levers(self, comparison: LeverComparison) -> Figure | None:
        return self.intervals(
            {
                ranking.name: [
                    Bar(f"{e.name} minus {e.reference}", e.lever, e.effect) for e in ranking.effects
                ]
                for ranking in comparison.rankings
            }
        )

    def learning_curves(self, settings: Sequence[Setting]) -> Figure | None:
        in_line, lines = _line_keys(settings), []
        for each in settings:
            steps = zip(*(run.curve for run in each.runs.values()), strict=False)
            columns = [
                np.array([(at.get("examples"), at.get(self.measure)) for at in step], float)
                for step in steps
            ]
            points = [(column[:, 0].mean() / 1000, column[:, 1]) for column in columns]
            lines.append(
                (each.title(lambda key: not in_line(key)), self._line(each, in_line, points))
            )
        return self._lines(lines, "Thousands of examples seen", f"{self.title} on dev", bands=True)

    def against_rate(self, settings: Sequence[Setting]) -> Figure | None:
        def is_kind(key: str) -> bool:
            return is_dropout(key) and key != RATE

        lines = []
        panels = group_by(settings, lambda each: each.title(lambda key: not is_dropout(key)))
        for title, members in panels.items():
            without = [each for each in members if each.values.get("dropout") == "none"]
            rated = [each for each in members if isinstance(each.values.get(RATE), int | float)]
            for name, kind in group_by(rated, lambda each: each.title(is_kind)).items():
                points = [(s.values.get(RATE, 0), s.scores(self.measure)) for s in without + kind]
                lines.append((title, Line(name, "dropout", points)))
        return self._lines(lines, "Embedding dropout rate", self.title)

    def against_size(self, settings: Sequence[Setting]) -> Figure | None:
        in_line, lines = _line_keys(settings), []
        for sizes in group_by(settings, lambda each: each.overrides(lambda k: k != SIZE)).values():
            title = sizes[0].title(lambda key: key != SIZE and not in_line(key))
            points = [(100 * each.values[SIZE], each.scores(self.measure)) for each in sizes]
            lines.append((title, self._line(sizes[0], in_line, points)))
        return self._lines(lines, "Percent of training paragraphs", self.title, log=True)

    def intervals(self, panels: Mapping[str, Sequence[Bar]]) -> Figure | None:
        """Panels lie one above the other, on one scale. The margin is shaded."""
        rows, handles = [len(bars) for bars in panels.values()], {}
        if not sum(rows):
            return None
        figure = Figure((9, 0.8 + 0.4 * len(rows) + 0.3 * sum(rows)), layout="constrained")
        grid = figure.subplots(len(rows), sharex=True, squeeze=False, height_ratios=rows)[:, 0]
        for axes, (title, bars) in zip(grid, panels.items(), strict=True):
            for row, (_, lever, effect) in enumerate(bars):
                axes.hlines(row, *effect.interval, self._colour(lever))
                (handles[_label(lever)],) = axes.plot(effect.value, row, "o", c=self._colour(lever))
            axes.axvline(0, color="grey", linewidth=0.8)
            axes.axvspan(-self.margin, self.margin, color="grey", alpha=0.12, linewidth=0)
            axes.set_yticks(range(len(bars)), [_label(bar.name, 64) for bar in bars])
            axes.set_ylim(len(bars) - 0.5, -0.5)
            axes.set_title(_label(title, 80), loc="left", fontweight="bold")
            axes.grid(axis="x")
        grid[-1].set_xlabel(f"Change in {self.title}, with its 95% interval")
        figure.legend(handles.values(), handles, loc="outside upper right", ncols=5)
        return figure

    def _lines(
        self,
        lines: Sequence[tuple[str, Line]],
        x: str,
        y: str,
        bands: bool = False,
        log: bool = False,
    ) -> Figure | None:
        """Each line comes with the title of its panel. Bars or bands span the seeds."""
        panels = group_by((each for each in lines if len(each[1].points) > 1), lambda each: each[0])
        if not panels:
            return None
        columns = 2 if len(panels) == 4 else min(len(panels), 3)
        rows, handles = math.ceil(len(panels) / columns), {}
        figure = Figure(layout="constrained")
        for place, (title, members) in enumerate(panels.items()):
            shared = figure.axes[0] if place and (log or bands) else None
            axes = figure.add_subplot(rows, columns, place + 1, sharey=shared)
            for _, line in members:
                xs, scores = zip(*sorted(line.points, key=lambda point: point[0]), strict=True)
                lows, means, highs = np.array([(s.min(), s.mean(), s.max()) for s in scores]).T
                style = self._style(line)
                if bands:
                    axes.fill_between(xs, lows, highs, color=style["c"], alpha=0.12, linewidth=0)
                else:
                    axes.vlines(xs, lows, highs, style["c"], linewidth=1, alpha=0.6)
                (handles[line.name],) = axes.plot(xs, means, markersize=4, **style)
            axes.set(xlabel=x, ylabel=y, title=_label(title))
            axes.grid()
            if log:
                sizes = sorted({size for _, line in members for size, _ in line.points})
                axes.set(xscale="log", xticks=sizes, xticklabels=[f"{size:g}" for size in sizes])
                axes.minorticks_off()
        if any(handles):
            names = map(_label, handles)
            figure.legend(
                handles.values(), names, loc="outside lower center", ncols=2, handlelength=4
            )
        figure.set_size_inches(max(3.8 * columns, 7), 3 * rows + 0.2 * math.ceil(len(handles) / 2))
        return figure

    def _line(self, setting: Setting, keep: KeyFilter, points: _Points) -> Line:
        return Line(
            setting.title(keep), lever_between(setting, self.baseline or setting, keep), points
        )

    def _style(self, line: Line) -> dict[str, Any]:
        """A lever's lines share its colour, and differ in marker and dashes."""
        names = self._lines_of.setdefault(line.lever, [])
        if line.name not in names:
            names.append(line.name)
        n = names.index(line.name)
        marker, dashes = _MARKERS[n % len(_MARKERS)], _DASHES[n % len(_DASHES)]
        return {"c": self._colour(line.lever), "marker": marker, "linestyle": dashes}

    def _colour(self, lever: str) -> str:
        spare = _SPARE_COLOURS[(len(self._colours) - 1) % len(_SPARE_COLOURS)]
        return self._colours.setdefault(_lever_of(lever), spare)


def lever_between(setting: Setting, baseline: Setting, keep: KeyFilter = bool) -> str:
    """The lever in which the kept keys of two settings differ. Empty if there is none."""
    if setting.is_system or baseline.is_system:
        return "system"
    keys = [k for k in setting.named_by if keep(k) and setting.shown(k) != baseline.shown(k)]
    levers = set(map(_lever_of, keys))
    return _SEVERAL if len(levers) > 1 else next(iter(levers), "")


@contextmanager
def style() -> Iterator[None]:
    """Draw and save figures within this, so that a user's matplotlibrc changes nothing."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # _font_with says it once, with the remedy
        yield


def save(figure: Figure) -> tuple[bytes, bytes]:
    """As SVG and as PDF."""
    for text in figure.findobj(Text):  # a PDF embeds its fonts, and ours lacks Chinese, for one
        if more := {_font_with(each) for each in text.get_text() if not each.isascii()} - {_FONT}:
            text.set_fontfamily([*text.get_fontfamily(), *sorted(more)])
    svg, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    figure.set_layout_engine("none")  # it has been laid out, which is most of the work
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None, "Creator": None})
    return svg.getvalue(), pdf.getvalue()


@cache
def _font_with(character: str) -> str:
    for font in sorted(fontManager.ttflist, key=lambda font: (font.name != _FONT, font.name)):
        real = not font.name.startswith("Last Resort")  # that one draws a box for everything
        if real and get_font(font.fname).get_char_index(ord(character)):
            return font.name
    log.warning(f"no font has {character}, so the PDFs show a box. Install one, such as Noto.")
    return _FONT


def _lever_of(key: str) -> str:
    return next((group for group in _USUAL_COLOURS if belongs_to(key, group)), key)


def _line_keys(settings: Sequence[Setting]) -> KeyFilter:
    """The keys that tell a panel's lines apart: dropout and augmentation, or else all but size."""

    def regularises(key: str) -> bool:
        return is_dropout(key) or belongs_to(key, "augment")

    apart = any(regularises(key) for each in settings for key in each.named_by)
    return regularises if apart else lambda key: key != SIZE


def _label(text: str, width: int = 48) -> str:
    return textwrap.fill(printable(text), width, max_lines=3, placeholder=" ...")
