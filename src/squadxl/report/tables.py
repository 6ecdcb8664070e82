"""Step 3: the tables. To add one, write a function here and call it in `sections.py`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from squadxl.report.formats import Table
from squadxl.report.measures import COLUMNS, DEV_F1, MEASURES
from squadxl.report.sources.naming import FILES
from squadxl.report.sources.scores import ANSWER_KINDS, CONTEXT_KINDS
from squadxl.report.sources.settings import Setting, differing_keys, show_value
from squadxl.report.statistics.effects import Estimate
from squadxl.report.statistics.levers import LeverComparison
from squadxl.report.statistics.multipliers import Multiplier
from squadxl.report.statistics.pairing import TwoByTwo, difference, mean_difference
from squadxl.report.statistics.verdicts import judge, lacks_seeds

_TO_SETTLE = "Seeds to settle it"


def score_table(settings: Sequence[Setting]) -> Table:
    """Each setting's scores, minutes and parameters, as a `.header` and `.rows` of strings.

    Args:
        settings: From `load_settings`.
    """
    keys, rows = [*MEASURES, *_dev_column(settings)], []
    for setting in settings:
        runs = setting.runs.values()
        seconds, parameters = np.array([(run.seconds, run.parameters) for run in runs], float).T
        scores = [spread(setting.scores(key), COLUMNS[key].digits) for key in keys]
        seeds = "-" if setting.is_system else str(len(runs))
        size = "-" if np.isnan(parameters).any() else f"{parameters.mean():,.0f}"
        rows.append([setting.name, seeds, *scores, spread(seconds / 60, 1), size])
    titles = [COLUMNS[key].title for key in keys]
    return Table(["Setting", "Seeds", *titles, "Minutes", "Parameters"], rows, latex=True)


def effect_table(baselines: Mapping[Setting, Setting | None], measure: str, margin: float) -> Table:
    """Each setting minus its baseline, judged on one measure and shown on some others."""
    others = [
        key for key in ("f1", "forced_f1", "nll", *_dev_column([*baselines])) if key != measure
    ]
    pairs = [pair for pair in baselines.items() if pair[0] is not pair[1]]
    effects = [difference(*pair, measure) for pair in pairs]
    words = ("better", "worse")[:: MEASURES[measure].better]
    judgements = iter(judge([effect for effect in effects if effect], margin, *words))
    rows = []
    for pair, effect in zip(pairs, effects, strict=True):
        judged = ["0", "-", "-", _why_unpaired(*pair, measure), ""]
        if effect:
            found, seeds = next(judgements), "-" if effect.fixed else str(effect.seeds)
            p_value = f"{found.p_value:.3f}" if found.p_value >= 0.001 else "under 0.001"
            p_value = "-" if lacks_seeds(effect) else p_value
            judged = [seeds, with_interval(effect, measure), p_value, found.verdict, found.advice]
        rest = [with_interval(difference(*pair, key), key) for key in others]
        rows.append([pair[0].name, *judged, *rest])
    header = ["Setting", "Seeds", COLUMNS[measure].title, "Corrected p", "Verdict", _TO_SETTLE]
    return Table(header + [COLUMNS[key].title for key in others], rows, latex=True)


def lever_table(comparison: LeverComparison) -> Table:
    """Each ranking's effects, the largest first, as a `.header` and `.rows` of strings.

    Args:
        comparison: From `compare_levers`.
    """
    measure, rankings = comparison.measure, comparison.rankings
    on_dev = _dev_column([each.matches[0][0] for ranking in rankings for each in ranking.effects])
    several_sizes = len({ranking.size for ranking in rankings}) > 1
    header = ["Lever", "Against", "Pairs", "Seeds", COLUMNS[measure].title, "Verdict"]
    if several_sizes:
        header.append("Data multiplier")
    rows = []
    for at, each in ((ranking.name, each) for ranking in rankings for each in ranking.effects):
        row = [at, each.name, each.reference, str(len(each.matches)), str(len(each.seeds))]
        row += [with_interval(each.effect, measure), each.judgement.verdict]
        if several_sizes:
            row.append(_multiplier(each.multiplier))
        row += [with_interval(mean_difference(each.matches, k, each.seeds), k) for k in on_dev]
        rows.append(row)
    return _by_ranking(header + [COLUMNS[key].title for key in on_dev], rows)


def pair_table(comparison: LeverComparison) -> Table:
    """Which of each two levers matters more, as a `.header` and `.rows` of strings.

    Args:
        comparison: From `compare_levers`.
    """
    rows = []
    for ranking in comparison.rankings:
        for pair in ranking.pairs:
            row = [ranking.name, pair.first.name, pair.second.name, str(pair.difference.seeds)]
            size = with_interval(pair.difference, comparison.measure)
            rows.append([*row, size, pair.judgement.verdict, pair.judgement.advice])
    header = ["Lever", "Beside", "Seeds", "Difference in size", "Verdict", _TO_SETTLE]
    return _by_ranking(header, rows)


def two_by_two_table(found: Sequence[TwoByTwo], measure: str, margin: float) -> Table:
    """Each column is corrected over its rows. A star marks what then differs from zero."""
    rows = [[each.name, str(each.dropout.seeds)] for each in found]
    for kind in ("dropout", "architecture", "interaction", "difference"):
        column = [getattr(each, kind) for each in found]
        judged = judge(column, margin, "dropout", "architecture")
        for row, estimate, said in zip(rows, column, judged, strict=True):
            row.append(with_interval(estimate, measure) + (" *" if said.different else ""))
            if kind == "difference":
                row += ["equivalent" if said.equivalent else said.verdict, said.advice]
    effects = ["Dropout", "Architecture", "Interaction", "Difference in size"]
    return Table(["Setting", "Seeds", *effects, "Matters more", _TO_SETTLE], rows)


def slice_table(settings: Sequence[Setting], aspect: str, measure: str) -> Table:
    """Each setting's score on each kind of question, by one aspect such as "answer length"."""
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


def run_rows(settings: Sequence[Setting]) -> Iterator[dict[str, Any]]:
    """The rows of runs.csv: each run's scores, and the keys that differ."""
    keys = dict.fromkeys([*settings[0].named_by, *differing_keys(settings)])
    for setting in settings:
        for run in setting.runs.values():
            known = setting.values | {k: v for k, v in run.settings.items() if k in FILES}
            values = {key: known[key] for key in keys if key in known}
            yield (
                {"run": run.name, "status": "finished", "setting": setting.plain_name}
                | {"seed": run.seed, **run.metrics}
                | run.model_dump(include={"examples", "seconds", "parameters", "dev"})
                | {k: v if type(v) in (int, float) else show_value(v) for k, v in values.items()}
                | {"split": run.split}
                | ({"label": setting.name} if setting.labels else {})
            )


def spread(values: Sequence[float] | np.ndarray, digits: int) -> str:
    """The mean, and the standard deviation if there are several: "67.1 ± 0.5"."""
    if np.isnan(values).any():
        return "-"
    deviation = f" ± {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else ""
    return f"{np.mean(values):.{digits}f}{deviation}"


def with_interval(estimate: Estimate | None, measure: str) -> str:
    """As in "+1.3 (+0.9 to +1.6)"."""
    if estimate is None:
        return "-"
    numbers = (estimate.value, *estimate.interval)
    value, low, high = (f"{number:+.{COLUMNS[measure].digits}f}" for number in numbers)
    return f"{value} ({low} to {high})"


def _multiplier(multiplier: Multiplier) -> str:
    if multiplier.value is None or multiplier.interval is None:
        return f"undefined: {multiplier.undefined}"
    value, low, high = (
        "over 1000" if times > 1000 else f"{times:.{2 if times < 10 else 0}f}"
        for times in (multiplier.value, *multiplier.interval)
    )
    return f"{value} ({low} to {high})" + (", extrapolated" if multiplier.extrapolated else "")


def _by_ranking(header: list[str], rows: list[list[str]]) -> Table:
    """Each row starts with its ranking's name, which is dropped if there is only one."""
    if any(row[0] for row in rows):
        return Table(["At", *header], rows, latex=True)
    return Table(header, [row[1:] for row in rows], latex=True)


def _dev_column(settings: Sequence[Setting]) -> list[str]:
    return [DEV_F1] if any(DEV_F1 in each.first.metrics for each in settings) else []


def _why_unpaired(setting: Setting, baseline: Setting | None, measure: str) -> str:
    if baseline is None:
        return "no baseline at this size"
    if any(each.is_system and np.isnan(each.scores(measure)).all() for each in (setting, baseline)):
        return f"predictions give no {MEASURES[measure].title}"
    return "no shared seed or question"
