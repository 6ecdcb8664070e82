"""Weighted sums of settings, and the two-by-two of dropout and architecture."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from squadxl.report.effects import Effect, SizeDifference
from squadxl.report.grouping import Setting, group_by, is_dropout, is_model
from squadxl.report.measures import COLUMNS, DEV_F1
from squadxl.report.scores import Scores

_NONE = "dropout=none"


class Crossing(NamedTuple):
    """Two models, each without embedding dropout and with one kind and rate of it."""

    context: str  # what the four share, such as the data size
    dropout: str
    models: tuple[str, str]
    dropout_effect: Effect  # the mean over both models
    architecture_effect: Effect  # the second model minus the first; the mean with and without
    interaction: Effect  # the dropout effect on the second model minus that on the first

    def name(self, among: Sequence["Crossing"]) -> str:
        several_pairs = len({each.models for each in among}) > 1
        return " ".join(filter(None, [self.context, self.pair * several_pairs, self.dropout]))

    @property
    def pair(self) -> str:
        return f"{self.models[1]} minus {self.models[0]}"

    @property
    def difference(self) -> SizeDifference:
        return SizeDifference(self.dropout_effect, self.architecture_effect)


def paired_runs(setting: Setting, reference: Setting) -> dict[int, tuple[Scores, Scores]]:
    """By the seeds that both have. A system, or the base of a fine-tuning, pairs with any seed."""
    ours, theirs = setting.fixed_run(reference), reference.fixed_run(setting)
    seeds = [set(each.runs) for each, fixed in ((setting, ours), (reference, theirs)) if not fixed]
    return {
        seed: (ours or setting.runs[seed], theirs or reference.runs[seed])
        for seed in (sorted(set.intersection(*seeds)) if seeds else [0])
    }


def shared_seeds(pairs: Iterable[tuple[Setting, Setting]]) -> list[int]:
    return sorted(set.intersection(*(set(paired_runs(*pair)) for pair in pairs)))


def mean_difference(
    pairs: Sequence[tuple[Setting, Setting]], measure: str, seeds: Sequence[int] | None = None
) -> Effect | None:
    """By default on the seeds that all have. None if there is nothing to pair."""
    seeds = shared_seeds(pairs) if seeds is None else seeds
    runs = [run for pair in pairs for seed in seeds for run in paired_runs(*pair)[seed]]
    totals = [run.paragraphs[measure] for run in runs if measure in run.paragraphs]
    if not totals or len(totals) < len(runs) or not any(totals[0].counts):
        return None
    if any(each.counts != totals[0].counts for each in totals):  # a system has no NLL, for one
        return None
    if measure == DEV_F1 and len({run.settings["data.dev"] for run in runs}) > 1:
        return None
    sums = np.array([each.sums for each in totals]).reshape(len(pairs), len(seeds), 2, -1)
    settings = [setting for pair in pairs for setting in pair]
    return Effect(
        (sums[:, :, 0] - sums[:, :, 1]).mean(0),
        np.array(totals[0].counts),
        fixed=all(setting.is_system for setting in settings),
        abstaining=measure != DEV_F1
        and COLUMNS[measure].counts_abstaining
        and all(setting.always_abstains for setting in settings),
    )


def against(setting: Setting, baseline: Setting | None, measure: str) -> Effect | None:
    return mean_difference([(setting, baseline)], measure) if baseline else None


def is_context(key: str) -> bool:
    return not is_model(key) and not is_dropout(key)


def crossings(settings: Sequence[Setting], first_model: str, measure: str) -> Iterator[Crossing]:
    """Models keep one order throughout, so that the architecture effect keeps its sign."""
    order = sorted({s.overrides(is_model) for s in settings}, key=lambda m: (m != first_model, m))
    for members in group_by(settings, lambda each: each.overrides(is_context)).values():
        cell = {(each.overrides(is_model), each.overrides(is_dropout)): each for each in members}
        for dropout in dict.fromkeys(kind for _, kind in cell if kind != _NONE):
            models = [m for m in order if (m, _NONE) in cell and (m, dropout) in cell]
            for other in models[1:]:
                a, a_with, b, b_with = (
                    cell[m, kind] for m in (models[0], other) for kind in (_NONE, dropout)
                )
                kinds = [(a_with, a), (b_with, b)], [(b, a), (b_with, a_with)]
                seeds = shared_seeds(kinds[0] + kinds[1])
                of_dropout, of_model = (mean_difference(each, measure, seeds) for each in kinds)
                half = mean_difference([(b_with, b), (a, a_with)], measure, seeds)
                if of_dropout and of_model and half:
                    names = a.title(is_context), a_with.title(is_dropout)
                    pair = a.title(is_model), b.title(is_model)
                    interaction = replace(half, sums=2 * half.sums)
                    yield Crossing(*names, pair, of_dropout, of_model, interaction)
