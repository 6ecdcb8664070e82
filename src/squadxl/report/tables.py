"""The tables of a report."""

from collections.abc import Mapping, Sequence

import numpy as np

from squadxl.report.contrasts import Crossing, against
from squadxl.report.document import Table
from squadxl.report.effects import Estimate
from squadxl.report.grouping import Setting
from squadxl.report.levers import LeverComparison
from squadxl.report.measures import COLUMNS, DEV_F1, MEASURES
from squadxl.report.multipliers import Multiplier
from squadxl.report.questions import ANSWER_KINDS, CONTEXT_KINDS
from squadxl.report.verdicts import judge, lacks_seeds

_ALWAYS_COMPARED = ("f1", "forced_f1", "nll")
_TO_SETTLE = "Seeds to settle it"
_LARGEST_MULTIPLIER = 1000


def spread(values: Sequence[float] | np.ndarray, digits: int) -> str:
    """The mean, and the standard deviation if there are several."""
    if np.isnan(values).any():
        return "-"
    deviation = f" ± {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else ""
    return f"{np.mean(values):.{digits}f}{deviation}"


def with_interval(estimate: Estimate | None, measure: str) -> str:
    if estimate is None:
        return "-"
    numbers = (estimate.value, *estimate.interval)
    value, low, high = (f"{number:+.{COLUMNS[measure].digits}f}" for number in numbers)
    return f"{value} ({low} to {high})"


def times_the_data(multiplier: Multiplier) -> str:
    if multiplier.value is None or multiplier.interval is None:
        return f"undefined: {multiplier.undefined}"
    value, low, high = map(_times, (multiplier.value, *multiplier.interval))
    return f"{value} ({low} to {high})" + ", extrapolated" * multiplier.extrapolated


def score_table(settings: Sequence[Setting]) -> Table:
    keys = [*MEASURES, *_beside(settings)]
    rows = [
        [
            setting.name,
            "-" if setting.is_system else str(len(setting.runs)),
            *(spread(setting.scores(key), COLUMNS[key].digits) for key in keys),
            spread(np.array([run.seconds for run in setting.runs.values()], float) / 60, 1),
            _parameters(setting),
        ]
        for setting in settings
    ]
    return Table(
        ["Setting", "Seeds", *(COLUMNS[key].title for key in keys), "Minutes", "Parameters"], rows
    )


def effect_table(baselines: Mapping[Setting, Setting | None], measure: str, margin: float) -> Table:
    others = [key for key in (*_ALWAYS_COMPARED, *_beside(list(baselines))) if key != measure]
    pairs = [pair for pair in baselines.items() if pair[0] is not pair[1]]
    effects = [against(*pair, measure) for pair in pairs]
    words = ("better", "worse")[:: MEASURES[measure].better]
    judgements = iter(judge([effect for effect in effects if effect], margin, *words))
    rows = []
    for pair, effect in zip(pairs, effects, strict=True):
        judged = ["0", "-", "-", _lack(*pair, measure), ""]
        if effect:
            found = next(judgements)
            shown = [with_interval(effect, measure), _p(effect, found.p_value), found.verdict]
            judged = ["-" if effect.fixed else str(effect.seeds), *shown, found.advice]
        rest = [with_interval(against(*pair, key), key) for key in others]
        rows.append([pair[0].name, *judged, *rest])
    titles = [COLUMNS[key].title for key in (measure, *others)]
    judging = ["Corrected p", "Verdict", _TO_SETTLE]
    return Table(["Setting", "Seeds", titles[0], *judging, *titles[1:]], rows)


def lever_table(comparison: LeverComparison) -> Table:
    """Each ranking's effects, the largest first."""
    measure, rankings = comparison.measure, comparison.rankings
    beside = _beside([each.matches[0][0] for ranking in rankings for each in ranking.effects])
    sizes = len({ranking.size for ranking in rankings}) > 1
    header = ["Lever", "Against", "Pairs", "Seeds", COLUMNS[measure].title, "Verdict"]
    header += ["Data multiplier"] * sizes + [COLUMNS[key].title for key in beside]
    rows = [
        [
            ranking.name,
            each.name,
            each.reference,
            str(len(each.matches)),
            str(len(each.seeds)),
            with_interval(each.effect, measure),
            each.judgement.verdict,
            *[times_the_data(each.multiplier)] * sizes,
            *(with_interval(each.on(key), key) for key in beside),
        ]
        for ranking in rankings
        for each in ranking.effects
    ]
    return _by_ranking(header, rows)


def pair_table(comparison: LeverComparison) -> Table:
    header = ["Lever", "Beside", "Seeds", "Difference in size", "Verdict", _TO_SETTLE]
    rows = [
        [
            ranking.name,
            pair.first.name,
            pair.second.name,
            str(pair.difference.seeds),
            with_interval(pair.difference, comparison.measure),
            pair.judgement.verdict,
            pair.judgement.advice,
        ]
        for ranking in comparison.rankings
        for pair in ranking.pairs
    ]
    return _by_ranking(header, rows)


def key_table(settings: Sequence[Setting], keys: Sequence[str]) -> Table:
    rows = [[each.name, *(each.shown(key) or "-" for key in keys)] for each in settings]
    return Table(["Setting", *keys], rows)


def crossing_table(crossings: Sequence[Crossing], measure: str, margin: float) -> Table:
    """Each kind of effect is corrected over the rows. A star marks those that stand."""
    kinds: list[list[Estimate]] = [
        [each.dropout_effect for each in crossings],
        [each.architecture_effect for each in crossings],
        [each.interaction for each in crossings],
        [each.difference for each in crossings],
    ]
    judged = [judge(kind, margin, "dropout", "architecture") for kind in kinds]
    rows = []
    for row, each in enumerate(crossings):
        cells = [
            with_interval(kind[row], measure) + " *" * found[row].different
            for kind, found in zip(kinds, judged, strict=True)
        ]
        last, seeds = judged[-1][row], str(each.interaction.seeds)
        said = "equivalent" if last.equivalent else last.verdict
        rows.append([each.name(crossings), seeds, *cells, said, last.advice])
    effects = ["Dropout", "Architecture", "Interaction", "Difference in size"]
    return Table(["Setting", "Seeds", *effects, "Matters more", _TO_SETTLE], rows)


def slice_table(settings: Sequence[Setting], aspect: str, measure: str) -> Table:
    slices = settings[0].first.slices[aspect]
    in_order = [kind for kind in (*ANSWER_KINDS, *CONTEXT_KINDS) if kind in slices]
    kinds = in_order or sorted(slices, key=lambda kind: -slices[kind].questions)

    def cell(setting: Setting, kind: str) -> str:
        found = [run.slices.get(aspect, {}).get(kind) for run in setting.runs.values()]
        means = np.array([each and each.means[measure] for each in found], float)
        return spread(means.mean(keepdims=True), MEASURES[measure].digits)

    rows = [[setting.name, *(cell(setting, kind) for kind in kinds)] for setting in settings]
    counts = ["Questions", *(f"{slices[kind].questions:,}" for kind in kinds)]
    return Table([aspect.capitalize(), *kinds], [counts, *rows])


def _parameters(setting: Setting) -> str:
    """The mean over seeds, which differ where a vocabulary comes from sampled paragraphs."""
    mean = np.array([run.parameters for run in setting.runs.values()], float).mean()
    return "-" if np.isnan(mean) else f"{mean:,.0f}"


def _by_ranking(header: list[str], rows: list[list[str]]) -> Table:
    if any(row[0] for row in rows):
        return Table(["At", *header], rows)
    return Table(header, [row[1:] for row in rows])


def _beside(settings: Sequence[Setting]) -> list[str]:
    return [DEV_F1] * any(DEV_F1 in each.first.metrics for each in settings)


def _lack(setting: Setting, baseline: Setting | None, measure: str) -> str:
    if baseline is None:
        return "no baseline at this size"
    if any(each.is_system and np.isnan(each.scores(measure)).all() for each in (setting, baseline)):
        return f"predictions give no {MEASURES[measure].title}"
    return "no shared seed or question"


def _times(value: float) -> str:
    if value > _LARGEST_MULTIPLIER:
        return f"over {_LARGEST_MULTIPLIER}"
    return f"{value:.{2 if value < 10 else 0}f}"


def _p(estimate: Estimate, p_value: float) -> str:
    if lacks_seeds(estimate):
        return "-"
    return f"{p_value:.3f}" if p_value >= 0.001 else "under 0.001"
