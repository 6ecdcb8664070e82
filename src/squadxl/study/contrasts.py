"""Which settings are set against which."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from squadxl.study.effects import Effect, SizeDifference
from squadxl.study.grouping import Setting, group_by, is_dropout, is_model


class Crossing(NamedTuple):
    """Two models, each without embedding dropout and with one kind and rate of it."""

    context: str  # what the four share, such as the data size
    dropout: str
    models: tuple[str, str]
    dropout_effect: Effect  # the mean over both models
    architecture_effect: Effect  # the second model less the first; the mean with and without
    interaction: Effect  # the dropout effect on the second model less that on the first

    @property
    def difference(self) -> SizeDifference:
        return SizeDifference(self.dropout_effect, self.architecture_effect)


def contrast(weights: Mapping[Setting, float], measure: str) -> Effect | None:
    """A weighted sum of settings on the seeds that all have. None if there is nothing to pair."""
    seeds = sorted(set.intersection(*(set(setting.runs) for setting in weights)))
    if not seeds:
        return None
    counts = np.array(next(iter(weights)).runs[seeds[0]].paragraphs[measure].counts)
    sums = [
        weight * np.array([setting.runs[seed].paragraphs[measure].sums for seed in seeds])
        for setting, weight in weights.items()
    ]
    return Effect(np.sum(sums, 0), counts) if counts.any() else None


def against(setting: Setting, baseline: Setting, measure: str) -> Effect | None:
    return contrast({setting: 1, baseline: -1}, measure)


def is_context(key: str) -> bool:
    return not is_model(key) and not is_dropout(key)


def crossings(
    settings: Sequence[Setting], baselines: Mapping[Setting, Setting], measure: str
) -> Iterator[Crossing]:
    for context, members in group_by(settings, lambda each: each.label(is_context)).items():
        models = {
            model: {each.label(is_dropout): each for each in row}
            for model, row in group_by(members, lambda each: each.label(is_model)).items()
        }
        complete = [
            model for model, row in models.items() if "dropout=none" in row and len(row) > 1
        ]
        complete.sort(key=lambda model: model != baselines[members[0]].label(is_model))
        for other in complete[1:]:
            first, second = models[complete[0]], models[other]
            for dropout in (each for each in first if each in second and each != "dropout=none"):
                cells = [row[each] for row in (first, second) for each in ("dropout=none", dropout)]
                patterns = ([-0.5, 0.5, -0.5, 0.5], [-0.5, -0.5, 0.5, 0.5], [1, -1, -1, 1])
                found = [contrast(dict(zip(cells, w, strict=True)), measure) for w in patterns]
                if effects := [effect for effect in found if effect is not None]:
                    yield Crossing(context, dropout, (complete[0], other), *effects)
