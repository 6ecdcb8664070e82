"""The plots of a report, as SVG and PDF."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager, get_font
from matplotlib.lines import Line2D
from matplotlib.text import Text

from squadxl.errors import note
from squadxl.report.contrasts import Crossing
from squadxl.report.document import Plot, printable
from squadxl.report.effects import Estimate
from squadxl.report.grouping import RATE, SIZE, Setting, belongs_to, group_by, is_dropout
from squadxl.report.levers import LeverComparison
from squadxl.report.measures import COLUMNS
from squadxl.report.palette import Palette, Style

_MOST_COLUMNS, _WRAP, _DEFAULT_FONT = 3, 48, "DejaVu Sans"
_Points = Sequence[tuple[float, np.ndarray]]  # each an x and the seeds' scores there


class Line(NamedTuple):
    name: str
    style: Style
    points: _Points


class Bar(NamedTuple):
    name: str
    lever: str
    estimate: Estimate


@contextmanager
def drawing(
    width: float, height: float, svg: io.BytesIO, pdf: io.BytesIO | None = None
) -> Iterator[Figure]:
    """The same data gives the same bytes, and a "$" in a name stays one."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(
            {"text.parse_math": False, "svg.hashsalt": "", "svg.fonttype": "none", "font.size": 9}
        )
        matplotlib.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
        matplotlib.rcParams["pdf.fonttype"] = 42  # publishers refuse Type 3 fonts
        warnings.filterwarnings("ignore", "Glyph")  # _add_fonts says it once, with the remedy
        figure = Figure((width, height), layout="constrained")
        yield figure
        _add_fonts(figure)
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
        if pdf is not None:
            figure.set_layout_engine("none")  # it has been laid out, which is most of the work
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None, "Creator": None})


def _add_fonts(figure: Figure) -> None:
    """A PDF embeds its fonts, and the default one lacks Chinese, among other scripts."""
    for text in figure.findobj(Text):
        if not text.get_text().isascii():
            families = {_font_with(each) for each in text.get_text() if not each.isascii()}
            text.set_fontfamily([*text.get_fontfamily(), *sorted(families - {_DEFAULT_FONT})])


@cache
def _font_with(character: str) -> str:
    fonts = sorted(fontManager.ttflist, key=lambda font: (font.name != _DEFAULT_FONT, font.name))
    for font in fonts:
        real = not font.name.startswith("Last Resort")  # that one draws a box for everything
        if real and get_font(font.fname).get_char_index(ord(character)):
            return font.name
    note(f"warning: no font has {character}, so the PDFs show a box. Install one, such as Noto.")
    return _DEFAULT_FONT


def learning_curves(settings: Sequence[Setting], measure: str, palette: Palette) -> Plot | None:
    def points(setting: Setting) -> _Points:
        steps = zip(*(run.curve for run in setting.runs.values()), strict=False)
        columns = (
            np.array([(at.get("examples"), at.get(measure)) for at in step], float)
            for step in steps
        )
        return [(column[:, 0].mean() / 1000, column[:, 1]) for column in columns]

    in_line = _line_keys(settings)
    curves = [(each, drawn) for each in settings if len(drawn := points(each)) > 1]
    panels: dict[str, list[Line]] = {}
    for each, drawn in curves:
        line = Line(each.title(in_line), palette.style(each, in_line), drawn)
        panels.setdefault(each.title(lambda key: not in_line(key)), []).append(line)
    return _lines(panels, "Thousands of examples seen", f"{_title(measure)} on dev", bars=False)


def against_rate(settings: Sequence[Setting], measure: str, palette: Palette) -> Plot | None:
    def is_kind(key: str) -> bool:
        return is_dropout(key) and key != RATE

    panels: dict[str, list[Line]] = {}
    for title, members in group_by(
        settings, lambda s: s.title(lambda k: not is_dropout(k))
    ).items():
        without = [each for each in members if each.values.get("dropout") == "none"]
        rated = [each for each in members if isinstance(each.values.get(RATE), int | float)]
        for line in group_by(rated, lambda each: each.overrides(is_kind)).values():
            points = [(each.values.get(RATE, 0), each.scores(measure)) for each in without + line]
            if len(points) > 1:
                style = palette.style(line[0], is_kind)
                if not line[0].overrides(is_kind):  # the rate alone was swept
                    style = style._replace(colour=palette.colour("dropout"))
                panels.setdefault(title, []).append(Line(line[0].title(is_kind), style, points))
    return _lines(panels, "Embedding dropout rate", _title(measure))


def against_size(settings: Sequence[Setting], measure: str, palette: Palette) -> Plot | None:
    in_line, panels = _line_keys(settings), dict[str, list[Line]]()
    for line in group_by(settings, lambda each: each.overrides(lambda key: key != SIZE)).values():
        if len(line) > 1:
            title = line[0].title(lambda key: key != SIZE and not in_line(key))
            points = [(100 * each.values[SIZE], each.scores(measure)) for each in line]
            drawn = Line(line[0].title(in_line), palette.style(line[0], in_line), points)
            panels.setdefault(title, []).append(drawn)
    return _lines(panels, "Percent of training paragraphs", _title(measure), log=True)


def lever_intervals(comparison: LeverComparison, palette: Palette | None = None) -> Plot:
    panels = {
        ranking.name: [
            Bar(f"{each.name} minus {each.reference}", each.lever, each.effect)
            for each in ranking.effects
        ]
        for ranking in comparison.rankings
    }
    return intervals(panels, comparison.measure, palette, comparison.margin)


def crossing_intervals(
    crossings: Sequence[Crossing], measure: str, palette: Palette | None = None
) -> Plot:
    several_pairs = len({each.models for each in crossings}) > 1
    pair = crossings[0].pair.replace("model=", "")
    kinds = {
        "dropout": ("dropout", [each.dropout_effect for each in crossings]),
        "model": (
            "architecture" + f" ({pair})" * (not several_pairs),
            [each.architecture_effect for each in crossings],
        ),
    }
    svg, pdf, palette = io.BytesIO(), io.BytesIO(), palette or Palette()
    with drawing(9, 1.1 + 0.4 * len(crossings), svg, pdf) as figure:
        axes = figure.subplots()
        for (lever, (name, effects)), shift, mark in zip(kinds.items(), (-1, 1), "os", strict=True):
            heights = np.arange(len(crossings)) + 0.15 * shift
            _bars(axes, heights, effects, palette.colour(lever), mark).set_label(_label(name))
        _name_rows(axes, [each.name(crossings) for each in crossings])
        axes.set_xlabel(f"Change in {_title(measure)}, with its 95% interval")
        figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return Plot(svg.getvalue(), pdf.getvalue())


def intervals(
    panels: Mapping[str, Sequence[Bar]],
    measure: str,
    palette: Palette | None = None,
    margin: float | None = None,
) -> Plot:
    """Panels lie one above the other, on one scale. The margin is shaded."""
    svg, pdf, palette = io.BytesIO(), io.BytesIO(), palette or Palette()
    rows = [len(bars) for bars in panels.values()]
    with drawing(9, 0.8 + 0.4 * len(rows) + 0.3 * sum(rows), svg, pdf) as figure:
        grid = figure.subplots(len(rows), sharex=True, squeeze=False, height_ratios=rows)[:, 0]
        handles = {}
        for axes, (title, bars) in zip(grid, panels.items(), strict=True):
            for height, bar in enumerate(bars):
                colour = palette.colour(bar.lever)
                handles[bar.lever] = _bars(axes, [height], [bar.estimate], colour)
            _name_rows(axes, [bar.name for bar in bars])
            axes.set_title(_label(title, 80), fontsize=9, loc="left", fontweight="bold")
            if margin:
                axes.axvspan(-margin, margin, color="grey", alpha=0.12, linewidth=0)
        grid[-1].set_xlabel(f"Change in {_title(measure)}, with its 95% interval")
        names, columns = map(_label, handles), min(len(handles), 5)
        figure.legend(
            handles.values(), names, loc="outside upper right", ncols=columns, frameon=False
        )
    return Plot(svg.getvalue(), pdf.getvalue())


def _bars(
    axes: Axes,
    heights: Sequence[float] | np.ndarray,
    estimates: Sequence[Estimate],
    colour: str,
    mark: str = "o",
) -> Line2D:
    lows, highs = np.array([each.interval for each in estimates]).T
    axes.hlines(heights, lows, highs, colour)
    return axes.plot([each.value for each in estimates], heights, mark, color=colour)[0]


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.axvline(0, color="grey", linewidth=0.8)
    axes.set_yticks(range(len(names)), [_label(name, 64) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="x", alpha=0.3)


def _line_keys(settings: Sequence[Setting]) -> Callable[[str], bool]:
    """With dropout and augmentation as the lines, each model gets its own panel."""

    def regularises(key: str) -> bool:
        return is_dropout(key) or belongs_to(key, "augment")

    apart = any(regularises(key) for each in settings for key in each.named_by)
    return regularises if apart else lambda key: key != SIZE


def _lines(
    panels: Mapping[str, Sequence[Line]], x: str, y: str, bars: bool = True, log: bool = False
) -> Plot | None:
    if not panels:
        return None
    names = {line.name for lines in panels.values() for line in lines}
    columns = 2 if len(panels) == 4 else min(len(panels), _MOST_COLUMNS)
    rows, svg, pdf = math.ceil(len(panels) / columns), io.BytesIO(), io.BytesIO()
    height = 3 * rows + 0.2 * math.ceil(len(names) / 2)
    with drawing(max(3.8 * columns, 7), height, svg, pdf) as figure:
        handles = {}
        for place, (title, lines) in enumerate(panels.items()):
            shared = figure.axes[0] if place and (log or not bars) else None
            axes = figure.add_subplot(rows, columns, place + 1, sharey=shared)
            for line in lines:
                handles[line.name] = _line(axes, line, bars)
            axes.set(xlabel=x, ylabel=y)
            axes.set_title(_label(title), fontsize=9)
            axes.grid(alpha=0.3)
            if log:
                axes.set_xscale("log")
                axes.minorticks_off()
                sizes = sorted({size for line in lines for size, _ in line.points})
                axes.set_xticks(sizes, [f"{size:g}" for size in sizes])
        if any(names):
            labels = map(_label, handles)
            figure.legend(
                handles.values(), labels, loc="outside lower center", ncols=2, frameon=False
            )
    return Plot(svg.getvalue(), pdf.getvalue())


def _line(axes: Axes, line: Line, bars: bool) -> Line2D:
    points, (colour, mark, dashes) = sorted(line.points, key=lambda point: point[0]), line.style
    xs, means = [x for x, _ in points], [scores.mean() for _, scores in points]
    lows, highs = ([end(scores) for _, scores in points] for end in (np.min, np.max))
    if bars:
        axes.vlines(xs, lows, highs, colour, linewidth=1, alpha=0.6)
    else:
        axes.fill_between(xs, lows, highs, color=colour, alpha=0.12, linewidth=0)
    return axes.plot(xs, means, color=colour, linestyle=dashes, marker=mark, markersize=4)[0]


def _title(measure: str) -> str:
    return COLUMNS[measure].title


def _label(text: str, width: int = _WRAP) -> str:
    return textwrap.fill(printable(text), width, max_lines=3, placeholder=" ...")
