"""Runs that differ only in their seed, each group named by the fewest keys that tell it apart."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from squadxl.report.collection import setting_key
from squadxl.report.naming import (
    AUGMENT,
    FILES,
    as_list,
    base_of,
    is_file_of,
    named_values,
    own_parts,
)
from squadxl.report.scores import INIT_FROM, SYSTEM, Scores
from squadxl.runs.recipe import RENAMED, is_under

SIZE, RATE = "data.fraction", "dropout.p"
# The study's own factors are named whenever they differ, even where another key implies them.
_FACTORS = (SIZE, "embedding", "model", INIT_FROM, "dropout", RATE, AUGMENT)
_PLAIN = ("dropout=none", "augment=none", "objective=span")
_ALWAYS_ABSTAINS = 99  # percent of questions
_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Setting:
    values: dict[str, Any]  # every key, and the option chosen from each config group
    named_by: tuple[str, ...]
    runs: dict[int, Scores]  # by seed; a system's one set of answers is under 0
    labels: Mapping[str, str] = field(default_factory=dict)  # "KEY=VALUE ...": what to show
    bases: tuple[Scores, ...] = ()  # fine-tuning began from this one, or from one for each seed

    def overrides(self, keep: Callable[[str], bool] = lambda _: True) -> str:
        return " ".join(self._override(key) for key in self._keys(keep))

    def title(self, keep: Callable[[str], bool] = lambda _: True) -> str:
        """`overrides`, with labels in the place of the keys that they stand for."""
        return self.describe(self._keys(keep))

    def describe(self, keys: Sequence[str]) -> str:
        parts, left = {key: self._override(key) for key in keys}, set(keys)
        for wish in sorted(self.labels, key=lambda wish: -len(wish.split())):
            named = [key for key in keys_of(wish) if key in self.named_by or key in keys]
            if named and left.issuperset(named) and self.has(wish.split()):
                parts |= dict.fromkeys(named, "") | {min(named, key=keys.index): self.labels[wish]}
                left -= set(named)
        return (" " if len(left) == len(keys) else ", ").join(filter(None, parts.values()))

    @property
    def name(self) -> str:
        return self.describe(self.name_keys) or self.plain_name

    @property
    def plain_name(self) -> str:
        return " ".join(map(self._override, self.name_keys))

    @property
    def name_keys(self) -> list[str]:
        return self._keys(lambda _: True) or ["model"]

    @property
    def first(self) -> Scores:
        return next(iter(self.runs.values()))

    @property
    def is_system(self) -> bool:
        return self.first.is_system

    @property
    def always_abstains(self) -> bool:
        return bool(self.scores("abstain_rate").mean() >= _ALWAYS_ABSTAINS)

    def is_base_of(self, other: "Setting") -> bool:
        return any(run is base for base in other.bases for run in self.runs.values())

    def fixed_run(self, beside: "Setting") -> Scores | None:
        """The one run that pairs with every seed of `beside`: a system, or their common base."""
        if len(beside.bases) == 1 and self.is_base_of(beside):
            return beside.bases[0]
        return self.first if self.is_system else None

    def shown(self, key: str) -> str | None:
        return _shown(self.values, key)

    def has(self, assignments: Sequence[str]) -> bool:
        return all(_has(self, assignment) for assignment in assignments)

    def scores(self, measure: str) -> np.ndarray:
        """One for each seed; NaN where the questions or the system do not allow the measure."""
        return np.array([run.metrics.get(measure) for run in self.runs.values()], float)

    def _keys(self, keep: Callable[[str], bool]) -> list[str]:
        keys = [key for key in self.named_by if keep(key) and key in self.values]
        return [key for key in keys if key != INIT_FROM or self.values[key]]

    def _override(self, key: str) -> str:
        return f"{key}={show_value(self.values.get(key))}"


def is_model(key: str) -> bool:
    return key.startswith("model")


def is_dropout(key: str) -> bool:
    return key.startswith("dropout")


def belongs_to(key: str, lever: str) -> bool:
    return is_under(key.replace("/", "."), lever.replace("/", "."))


def keys_of(assignments: str) -> list[str]:
    keys = (each.partition("=")[0].lstrip("+") for each in assignments.split())
    return [RENAMED.get(key, key) for key in keys]


def show_value(value: object) -> str:
    """As an override would give it."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def group_by(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def group_seeds(runs: Sequence[Scores], labels: Mapping[str, str] | None = None) -> list[Setting]:
    """Systems come last, and take no part in the naming of runs."""
    labels, seeded = labels or {}, [run for run in runs if not run.is_system]
    groups = _by_setting(sorted(seeded, key=lambda run: run.seed or 0), runs)
    # Scores files of format 1 do not name their files, but another seed's may.
    firsts = [max(group.values(), key=lambda run: bool(run.files)) for group in groups]
    values = named_values(firsts, runs)
    for each, group in zip(values, groups, strict=True):
        if len({run.init_from for run in group.values()}) > 1:
            paths = [run.files.get(INIT_FROM, "") for run in group.values()]
            each[INIT_FROM] = os.path.commonprefix(paths) + "*"  # noqa: RUF071

    def count(keys: list[str]) -> int:
        return len({tuple(_shown(each, key) for key in keys) for each in values})

    differing = _differing(values)
    named = set(differing)
    if any(base_of(run, runs) for run in seeded) or INIT_FROM in differing:
        named |= {"model", INIT_FROM}  # a base goes by its model, and the others by their base
    named_by = [key for key in _FACTORS if key in named]
    # Config groups come before single keys, since one name then stands for many.
    for key in sorted(differing, key=lambda key: ("." in key, not is_model(key), key)):
        if count([*named_by, key]) > count(named_by):
            named_by.append(key)
    settings = [
        Setting(each, tuple(named_by), group, labels, _bases(group.values(), runs))
        for each, group in zip(values, groups, strict=True)
    ]
    settings.sort(key=lambda setting: [_rank(setting, key) for key in named_by])
    systems = [run for run in runs if run.is_system]
    return settings + [Setting(run.settings, (SYSTEM,), {0: run}, labels) for run in systems]


def _by_setting(seeded: Sequence[Scores], runs: Sequence[Scores]) -> list[dict[int, Scores]]:
    """Each setting's runs, by the seed that pairs them with other settings' runs.

    Where several seeds of a base were each fine-tuned once, those runs are one setting, and each
    goes by the seed of its base.
    """

    def key(run: Scores) -> tuple[str, str]:
        base = base_of(run, runs)
        if base is None or base.is_system or base.init_from:
            return setting_key(run), ""
        return setting_key(run, without=INIT_FROM), setting_key(base)

    groups = []
    for alike in group_by(seeded, key).values():
        by_base = list(group_by(alike, lambda run: run.init_from).values())
        if len(by_base) == len(alike) > 1:
            seeds = [base.seed or 0 for base in _bases(alike, runs)]
            groups.append(dict(zip(seeds, alike, strict=True)))
        else:
            groups += [{run.seed or 0: run for run in group} for group in by_base]
    return groups


def _bases(tuned: Iterable[Scores], runs: Sequence[Scores]) -> tuple[Scores, ...]:
    return tuple({base.name: base for run in tuned if (base := base_of(run, runs))}.values())


def trained(settings: Sequence[Setting]) -> list[Setting]:
    return [setting for setting in settings if not setting.is_system]


def differing_keys(settings: Sequence[Setting]) -> list[str]:
    keys = _differing([setting.values for setting in trained(settings)])
    return [key for key in keys if "_target_" not in key]


def unnamed_differences(settings: Sequence[Setting]) -> list[str]:
    """Keys that differ only together with the named ones, so their effects cannot be told apart."""
    return [key for key in differing_keys(settings) if key not in settings[0].named_by]


def by_preference(settings: Sequence[Setting], wanted: Sequence[str]) -> list[Setting]:
    """The best baseline first: stock parts, several seeds, and nothing added to the training."""

    def objections(setting: Setting) -> list[int]:
        added = [not setting.has([each]) for each in _PLAIN]
        lacks = sum(not setting.has([each]) for each in wanted)
        tuned = bool(setting.first.init_from)
        is_base = not tuned and any(map(setting.is_base_of, settings))
        own, one_seed = own_parts(setting.first), len(setting.runs) < 2
        return [lacks, not is_base, setting.is_system, tuned, own, one_seed, *added]

    return sorted(settings, key=objections)


def choose_baselines(
    settings: Sequence[Setting], wanted: Sequence[str]
) -> dict[Setting, Setting | None]:
    """Each setting's baseline. Unless one is asked for, a fine-tuned setting's is its base."""
    baselines = _baselines_by_size(settings, wanted)
    if not any(setting.has(wanted) for setting in settings if wanted):
        baselines |= {each: base for each in settings for base in settings if base.is_base_of(each)}
    return baselines


def _baselines_by_size(
    settings: Sequence[Setting], wanted: Sequence[str]
) -> dict[Setting, Setting | None]:
    def sizeless(setting: Setting) -> str:
        return setting.overrides(lambda key: key != SIZE)

    matching = by_preference([each for each in settings if each.has(wanted)] or settings, ())
    only_size_differs = len(set(map(sizeless, trained(settings)))) == 1
    if only_size_differs or matching[0].is_system or SIZE in keys_of(" ".join(wanted)):
        return dict.fromkeys(settings, matching[0])
    # The same one at every size that has it, so that effects compare across sizes.
    first = sizeless(matching[0])
    matching = sorted(trained(matching), key=lambda setting: sizeless(setting) != first)
    sizes = {setting.values[SIZE]: setting for setting in reversed(matching)}
    return {setting: sizes.get(setting.values.get(SIZE, max(sizes))) for setting in settings}


def _has(setting: Setting, assignment: str) -> bool:
    key, _, value = assignment.lstrip("+").partition("=")
    key = RENAMED.get(key, key)
    if key == AUGMENT and value.startswith("["):
        value = as_list([name.strip() for name in value.strip("[]").split(",")])
    if setting.shown(key) == value:
        return True
    if key in FILES:
        return any(is_file_of(run, key, value) for run in setting.runs.values())
    try:
        return key in setting.values and float(value) == setting.values[key]
    except ValueError:
        return False


def _shown(values: dict[str, Any], key: str) -> str | None:
    return show_value(values[key]) if key in values else None


def _differing(values: Sequence[dict[str, Any]]) -> list[str]:
    keys = sorted({key for each in values for key in each})
    return [key for key in keys if len({_shown(each, key) for each in values}) > 1]


def _rank(setting: Setting, key: str) -> tuple[int, float, str]:
    value = setting.values.get(key)
    if value is None or value == "none" or f"{key}={value}" in _PLAIN:
        return 0, 0, ""
    return (1, value, "") if isinstance(value, int | float) else (2, 0, str(value))
