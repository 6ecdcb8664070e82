"""Which settings are compared, and on which of their runs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from squadxl.report.measures import COLUMNS, DEV_F1
from squadxl.report.sources.naming import count_own_parts
from squadxl.report.sources.scores import Scores
from squadxl.report.sources.settings import (
    PLAIN,
    SIZE,
    Setting,
    group_by,
    is_dropout,
    is_model,
    keys_of,
    trained,
)
from squadxl.report.statistics.effects import Effect, SizeDifference

Match = tuple[Setting, Setting]  # a setting, and the reference that is subtracted from it


def by_preference(settings: Sequence[Setting], wanted: Sequence[str] = ()) -> list[Setting]:
    """The best baseline first: wanted, a base of fine-tuning, stock, with several seeds, plain."""

    def objections(setting: Setting) -> list[int]:
        lacks, tuned = (
            sum(not setting.has([each]) for each in wanted),
            bool(setting.first.init_from),
        )
        is_base = not tuned and any(map(setting.is_base_of, settings))
        own, one_seed = count_own_parts(setting.first), len(setting.runs) < 2
        added = [not setting.has([each]) for each in PLAIN]
        return [lacks, not is_base, setting.is_system, tuned, own, one_seed, *added]

    return sorted(settings, key=objections)


def choose_baselines(
    settings: Sequence[Setting], wanted: Sequence[str]
) -> dict[Setting, Setting | None]:
    """Each setting's baseline, which has the wanted values and the setting's own data size.

    Unless values are wanted, that of a fine-tuned setting is its base.
    """

    def sizeless(setting: Setting) -> str:
        return setting.overrides(lambda key: key != SIZE)

    asked = [each for each in settings if wanted and each.has(wanted)]
    best, *_ = ranked = by_preference(asked or settings)
    only_size_differs = len(set(map(sizeless, trained(settings)))) == 1
    baselines: dict[Setting, Setting | None] = dict.fromkeys(settings, best)
    if not (only_size_differs or best.is_system or SIZE in keys_of(wanted)):
        # The same one at every size that has it, so that effects compare across sizes.
        ranked = sorted(trained(ranked), key=lambda setting: sizeless(setting) != sizeless(best))
        sizes = {setting.values[SIZE]: setting for setting in reversed(ranked)}
        baselines = {each: sizes.get(each.values.get(SIZE, max(sizes))) for each in settings}
    if not asked:
        baselines |= {each: base for each in settings for base in settings if base.is_base_of(each)}
    return baselines


def paired_runs(setting: Setting, reference: Setting) -> dict[int, tuple[Scores, Scores]]:
    """By the seeds that both have. A system, or the one base of a fine-tuning, pairs with any."""

    def fixed_run(of: Setting, beside: Setting) -> Scores | None:
        if len(beside.bases) == 1 and of.is_base_of(beside):
            return beside.bases[0]
        return of.first if of.is_system else None

    ours, theirs = fixed_run(setting, reference), fixed_run(reference, setting)
    seeds = [set(each.runs) for each, fixed in ((setting, ours), (reference, theirs)) if not fixed]
    return {
        seed: (ours or setting.runs[seed], theirs or reference.runs[seed])
        for seed in (sorted(set.intersection(*seeds)) if seeds else [0])
    }


def shared_seeds(matches: Iterable[Match]) -> list[int]:
    """Those on which every match can be paired."""
    return sorted(set.intersection(*(set(paired_runs(*match)) for match in matches)))


def mean_difference(
    matches: Sequence[Match], measure: str, seeds: Sequence[int] | None = None
) -> Effect | None:
    """Over the matches, by default on their shared seeds. None if there is nothing to pair."""
    seeds = shared_seeds(matches) if seeds is None else seeds
    runs = [run for match in matches for seed in seeds for run in paired_runs(*match)[seed]]
    totals = [run.paragraphs[measure] for run in runs if measure in run.paragraphs]
    if not totals or len(totals) < len(runs) or not any(totals[0].counts):
        return None
    if any(each.counts != totals[0].counts for each in totals):  # a system has no NLL, for one
        return None
    if measure == DEV_F1 and len({run.settings["data.dev"] for run in runs}) > 1:
        return None
    sums = np.array([each.sums for each in totals]).reshape(len(matches), len(seeds), 2, -1)
    settings = [setting for match in matches for setting in match]
    return Effect(
        (sums[:, :, 0] - sums[:, :, 1]).mean(0),
        np.array(totals[0].counts),
        fixed=all(setting.is_system for setting in settings),
        abstaining=COLUMNS[measure].counts_abstaining and all(s.always_abstains for s in settings),
    )


def difference(setting: Setting, baseline: Setting | None, measure: str) -> Effect | None:
    """A setting minus its baseline. None if there is nothing to pair."""
    return mean_difference([(setting, baseline)], measure) if baseline else None


class TwoByTwo(NamedTuple):
    """Two models, each without embedding dropout and with one kind and rate of it."""

    name: str
    models: str  # "SECOND minus FIRST"
    dropout: Effect  # the mean over both models
    architecture: Effect  # the mean with and without the dropout
    interaction: Effect  # the dropout's effect on the second model minus that on the first

    @property
    def difference(self) -> SizeDifference:
        return SizeDifference(self.dropout, self.architecture)


def two_by_twos(settings: Sequence[Setting], first_model: str, measure: str) -> Iterator[TwoByTwo]:
    """All there are. Models keep one order, so that the architecture effect keeps its sign."""

    def is_other(key: str) -> bool:
        return not is_model(key) and not is_dropout(key)

    none = "dropout=none"
    order = sorted({s.overrides(is_model) for s in settings}, key=lambda m: (m != first_model, m))
    for members in group_by(settings, lambda each: each.overrides(is_other)).values():
        cell = {(each.overrides(is_model), each.overrides(is_dropout)): each for each in members}
        for kind in dict.fromkeys(kind for _, kind in cell if kind != none):
            models = [
                (cell[m, none], cell[m, kind])
                for m in order
                if {(m, none), (m, kind)} <= cell.keys()
            ]
            for b, b_with in models[1:]:
                a, a_with = models[0]
                steps = [(a_with, a), (b_with, b)], [(b, a), (b_with, a_with)]
                seeds = shared_seeds(steps[0] + steps[1])
                dropout, architecture = (mean_difference(each, measure, seeds) for each in steps)
                half = mean_difference([(b_with, b), (a, a_with)], measure, seeds)
                if dropout and architecture and half:
                    pair = f"{b.title(is_model)} minus {a.title(is_model)}"
                    parts = a.title(is_other), pair if order[2:] else "", a_with.title(is_dropout)
                    name, interaction = (
                        " ".join(filter(None, parts)),
                        replace(half, sums=2 * half.sums),
                    )
                    yield TwoByTwo(name, pair, dropout, architecture, interaction)
