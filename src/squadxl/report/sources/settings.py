"""Runs that differ only in their seed, each group named by the fewest keys that tell it apart."""

import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from squadxl.errors import SquadxlError, log
from squadxl.report.sources.finding import collect
from squadxl.report.sources.naming import FILES, as_list, base_of, is_file_of, named_values
from squadxl.report.sources.scores import DEV, INIT_FROM, SYSTEM, Scores
from squadxl.runs.recipe import IMPLIED, is_under

SIZE, RATE = "data.fraction", "dropout.p"
PLAIN = ("dropout=none", "augment=none", "objective=span")
# These are named whenever they differ, even where another key implies them.
_ALWAYS_NAMED = (SIZE, "embedding", "model", INIT_FROM, "dropout", RATE, "augment")
_ALWAYS_ABSTAINS = 99  # percent of questions
_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)
KeyFilter = Callable[[str], bool]


@dataclass(frozen=True, eq=False)
class Setting:
    """The seeds of one configuration, or one system."""

    values: dict[str, Any]  # every key, and the option chosen from each config group
    named_by: tuple[str, ...]  # the keys that tell the report's settings apart
    runs: dict[int, Scores]  # by seed; a system's one set of answers is under 0
    labels: Mapping[str, str]  # what to show in the place of "KEY=VALUE ..."
    bases: tuple[Scores, ...] = ()  # fine-tuning began from this one, or from one for each seed

    @property
    def name(self) -> str:
        return self.describe(self.name_keys() or ["model"]) or self.plain_name

    @property
    def plain_name(self) -> str:
        """Without labels."""
        return self.overrides() or f"model={self.shown('model')}"

    @property
    def first(self) -> Scores:
        return next(iter(self.runs.values()))

    @property
    def is_system(self) -> bool:
        return self.first.is_system

    @property
    def always_abstains(self) -> bool:
        return bool(self.scores("abstain_rate").mean() >= _ALWAYS_ABSTAINS)

    def name_keys(self, keep: KeyFilter = bool) -> list[str]:
        keys = [key for key in self.named_by if keep(key) and key in self.values]
        return [key for key in keys if key != INIT_FROM or self.values[key]]

    def overrides(self, keep: KeyFilter = bool) -> str:
        """The kept keys of the name, as in "model=bidaf dropout=none"."""
        return " ".join(f"{key}={self.shown(key)}" for key in self.name_keys(keep))

    def title(self, keep: KeyFilter) -> str:
        """`overrides`, with labels."""
        return self.describe(self.name_keys(keep))

    def describe(self, keys: Sequence[str]) -> str:
        """KEY=VALUE for each key, with labels in their place. A label for more keys wins."""
        parts = {key: f"{key}={show_value(self._value(key))}" for key in keys}
        unlabelled = set(keys)
        for wish in sorted(self.labels, key=lambda wish: -len(wish.split())):
            named = [key for key in keys_of(wish.split()) if key in self.named_by or key in keys]
            if named and unlabelled.issuperset(named) and self.has(wish.split()):
                parts |= dict.fromkeys(named, "") | {min(named, key=keys.index): self.labels[wish]}
                unlabelled -= set(named)
        return (" " if len(unlabelled) == len(keys) else ", ").join(filter(None, parts.values()))

    def shown(self, key: str) -> str | None:
        """A key's value as text. None if the setting has no such key."""
        return _shown(self.values, key)

    def has(self, assignments: Sequence[str]) -> bool:
        """Whether each "KEY=VALUE" holds."""
        return all(self._has(*each.lstrip("+").partition("=")[::2]) for each in assignments)

    def scores(self, measure: str) -> np.ndarray:
        """One for each seed; NaN where the questions or the system do not allow the measure."""
        return np.array([run.metrics.get(measure) for run in self.runs.values()], float)

    def is_base_of(self, other: "Setting") -> bool:
        return any(run is base for base in other.bases for run in self.runs.values())

    def _value(self, key: str) -> Any:
        return self.values.get(key, IMPLIED.get(key))

    def _has(self, key: str, value: str) -> bool:
        if key == "augment" and value.startswith("["):
            value = as_list([name.strip() for name in value.strip("[]").split(",")])
        if (key in self.values or key in IMPLIED) and show_value(self._value(key)) == value:
            return True
        if key in FILES:
            return any(is_file_of(run, key, value) for run in self.runs.values())
        try:
            return float(value) == self._value(key)
        except ValueError:
            return False


def load_settings(
    places: Sequence[str | Path],
    split: str = DEV,
    labels: Mapping[str, str] | None = None,
    cluster: str = "paragraph",
) -> list[Setting]:
    """Read runs, and put the seeds of each setting together.

    Args:
        places: Run folders, scores files, the output of `evaluate`, or folders above them.
        split: "dev", "test" or the name of a test set.
        labels: What to call settings, as in `{"model=bidaf": "BiDAF"}`.
        cluster: What intervals count as sampled: "paragraph" or "article".

    Examples:
        >>> for setting in load_settings(["runs/sweep"]):
        ...     print(setting.name, setting.scores("f1").mean())
    """
    found = collect([Path(place) for place in places], split, None, cluster)
    for run in found.left_out:
        log.warning(f"{run.name} is left out ({run.status}): {run.reason}")
    if len({run.dev for run in found.runs}) > 1:
        raise SquadxlError("These runs were scored on different questions. Load them apart.")
    if not found.runs:
        raise SquadxlError("None of these runs has finished. Resume them, or wait for them.")
    return group_seeds(found.runs, labels)


def group_seeds(runs: Sequence[Scores], labels: Mapping[str, str] | None = None) -> list[Setting]:
    """The settings, in order. Systems come last, and take no part in the naming of runs."""
    labels, groups = labels or {}, _by_setting(runs)
    values = [named_values(next(iter(group.values())), runs) for group in groups]
    for each, group in zip(values, groups, strict=True):
        if len({run.init_from for run in group.values()}) > 1:
            paths = [run.files.get(INIT_FROM, "") for run in group.values()]
            each[INIT_FROM] = os.path.commonprefix(paths) + "*"  # noqa: RUF071

    def count(keys: list[str]) -> int:
        return len({tuple(_shown(each, key) for key in keys) for each in values})

    differing = _differing(values)
    if INIT_FROM in differing or any(base_of(run, runs) for run in runs):
        differing += ["model", INIT_FROM]  # a base goes by its model, and the others by their base
    named_by = [key for key in _ALWAYS_NAMED if key in differing]
    # Config groups come before single keys, since one name then stands for many.
    for key in sorted(differing, key=lambda key: ("." in key, not is_model(key), key)):
        if count([*named_by, key]) > count(named_by):
            named_by.append(key)
    settings = [
        Setting(each, tuple(named_by), group, labels, _bases(group.values(), runs))
        for each, group in zip(values, groups, strict=True)
    ]
    settings.sort(key=lambda setting: [_sort_key(key, setting.values.get(key)) for key in named_by])
    systems = [run for run in runs if run.is_system]
    return settings + [Setting(run.settings, (SYSTEM,), {0: run}, labels) for run in systems]


def trained(settings: Sequence[Setting]) -> list[Setting]:
    """Those that are not systems."""
    return [setting for setting in settings if not setting.is_system]


def differing_keys(settings: Sequence[Setting]) -> list[str]:
    """Other than classes, for which the config groups stand."""
    keys = _differing([setting.values for setting in trained(settings)])
    return [key for key in keys if "_target_" not in key]


def belongs_to(key: str, lever: str) -> bool:
    """Whether a key or a group is the lever or lies under it, as "model/pointer" under "model"."""
    return is_under(key.replace("/", "."), lever.replace("/", "."))


def is_model(key: str) -> bool:
    return belongs_to(key, "model")


def is_dropout(key: str) -> bool:
    return belongs_to(key, "dropout")


def keys_of(assignments: Sequence[str]) -> list[str]:
    return [each.partition("=")[0].lstrip("+") for each in assignments]


def show_value(value: object) -> str:
    """As an override would give it."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def group_by(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    groups: dict[_Key, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _by_setting(runs: Sequence[Scores]) -> list[dict[int, Scores]]:
    """Each setting's runs, by the seed that pairs them with other settings' runs.

    Where several seeds of a base were each fine-tuned once, those runs are one setting, and each
    goes by the seed of its base.
    """

    def key(run: Scores) -> tuple[str, str]:
        base = base_of(run, runs)
        if base is None or base.is_system or base.init_from:
            return run.setting_key(), ""
        return run.setting_key(without=INIT_FROM), base.setting_key()

    groups = []
    seeded = sorted((run for run in runs if not run.is_system), key=lambda run: run.seed or 0)
    for alike in group_by(seeded, key).values():
        by_base = group_by(alike, lambda run: run.init_from).values()
        if len(by_base) == len(alike) > 1:
            seeds = [base.seed or 0 for base in _bases(alike, runs)]
            groups.append(dict(zip(seeds, alike, strict=True)))
        else:
            groups += [{run.seed or 0: run for run in group} for group in by_base]
    return groups


def _bases(tuned: Iterable[Scores], runs: Sequence[Scores]) -> tuple[Scores, ...]:
    return tuple({base.name: base for run in tuned if (base := base_of(run, runs))}.values())


def _shown(values: dict[str, Any], key: str) -> str | None:
    return show_value(values[key]) if key in values else None


def _differing(values: Sequence[dict[str, Any]]) -> list[str]:
    keys = sorted({key for each in values for key in each})
    return [key for key in keys if len({_shown(each, key) for each in values}) > 1]


def _sort_key(key: str, value: object) -> tuple[int, float, str]:
    """Plain values first, then numbers, then words."""
    if value is None or value == "none" or f"{key}={value}" in PLAIN:
        return 0, 0, ""
    return (1, value, "") if isinstance(value, int | float) else (2, 0, str(value))
