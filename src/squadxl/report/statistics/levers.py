"""The effects of any swept settings, ranked by size and compared in pairs.

A lever's effect is the mean over every pair of settings that differ in that lever alone, so the
sweep need not be a full factorial.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from squadxl.errors import SquadxlError
from squadxl.report.measures import COLUMNS
from squadxl.report.sources.scores import INIT_FROM
from squadxl.report.sources.settings import (
    SIZE,
    Setting,
    belongs_to,
    differing_keys,
    group_by,
    trained,
)
from squadxl.report.statistics.effects import Effect, SizeDifference
from squadxl.report.statistics.multipliers import Gap, Multiplier, data_multiplier
from squadxl.report.statistics.pairing import Match, by_preference, mean_difference, shared_seeds
from squadxl.report.statistics.verdicts import Judgement, judge, margin_for

_Values = tuple[tuple[str, str | None], ...]  # keys, each with its value


@dataclass(frozen=True)
class LeverEffect:
    """One level of a lever, minus the lever's reference level."""

    lever: str
    name: str  # of the level, such as "dropout=standard dropout.p=0.5"
    reference: str  # such as "dropout=none"
    matches: list[Match]
    seeds: list[int]
    effect: Effect
    judgement: Judgement  # better, worse, equivalent or inconclusive, against the reference
    multiplier: Multiplier


@dataclass(frozen=True)
class Pair:
    """Two effects of different levers, compared by size."""

    first: LeverEffect  # the one that looks larger
    second: LeverEffect
    difference: SizeDifference
    judgement: Judgement  # larger, equivalent or inconclusive


@dataclass(frozen=True)
class Ranking:
    """The effects at one data size and one value of each held key."""

    name: str  # what its settings share; empty if it is the only ranking
    size: float  # data.fraction
    effects: list[LeverEffect]  # the largest first, whatever its sign
    pairs: list[Pair]


@dataclass(frozen=True)
class LeverComparison:
    """What `compare_levers` finds."""

    measure: str
    margin: float
    levers: list[str]
    held: list[str]  # other keys that were swept: each of their values has its own ranking
    ignored: list[str]  # keys that change only along with the levers or the size, as if tuned
    rankings: list[Ranking]


def compare_levers(
    settings: Sequence[Setting],
    levers: Sequence[str] = (),
    measure: str = "f1",
    margin: float | None = None,
    baseline: Sequence[str] = (),
) -> LeverComparison:
    """Rank the levers' effects, and judge which of each two is larger.

    Args:
        settings: From `load_settings`.
        levers: Config groups or keys. By default, those that were swept.
        measure: "f1", "exact", "forced_f1", "AvNA" or "nll".
        margin: A smaller difference counts as equivalent. By default 1.5 points, or 0.1 nats.
        baseline: The levers' reference values, such as `["model=bidaf"]`.

    Examples:
        >>> found = compare_levers(load_settings(["runs/sweep"]), ["model", "dropout"])
        >>> for each in found.rankings[0].effects:
        ...     print(each.name, each.effect.value, each.effect.interval)
    """
    margin = margin_for(measure, margin)
    if baseline and not any(each.has(baseline) for each in settings):
        raise SquadxlError(f"No setting matches the baseline {' '.join(baseline)}. Check its keys.")
    settings = trained(settings)
    if not settings:
        raise SquadxlError("Levers are the settings of runs, and there are none. Give some runs.")
    levers = check_levers(settings, levers) if levers else _default_levers(settings)
    sweep = _Sweep(by_preference(settings, baseline), levers, measure, margin)
    shared = [key for key in (SIZE, *sweep.held) if len({s.shown(key) for s in settings}) > 1]
    groups = group_by(settings, lambda each: tuple(map(each.shown, shared))).values()
    rankings = [sweep.rank(members, members[0].describe(shared)) for members in groups]
    rankings = [ranking for ranking in rankings if ranking.effects]
    return LeverComparison(measure, margin, levers, sweep.held, sweep.ignored_keys(), rankings)


def check_levers(settings: Sequence[Setting], levers: Sequence[str]) -> list[str]:
    """The levers without repeats. Each must differ between the settings."""
    keys = [key for key in differing_keys(settings) if key != SIZE]
    for lever in levers:
        if lever == SIZE:
            raise SquadxlError(f"{SIZE} is no lever: each size is compared apart. Leave it out.")
        if not any(belongs_to(key, lever) for key in keys):
            named = [key for key in keys if key in settings[0].named_by]
            remedy = f"Choose from: {', '.join(named)}." if named else "Sweep over it first."
            raise SquadxlError(f"The lever {lever} does not differ between these runs. {remedy}")
        if outer := next((o for o in levers if o != lever and belongs_to(lever, o)), None):
            raise SquadxlError(f"The lever {lever} is part of {outer}. Give only one of them.")
    return list(dict.fromkeys(levers))


def _default_levers(settings: Sequence[Setting]) -> list[str]:
    """The usual three and then the other named keys, each if it tells more settings apart."""
    named = [key for key in settings[0].named_by if key not in (SIZE, INIT_FROM)]
    levers: list[str] = []

    def count(levers: list[str]) -> int:
        keys = [key for key in named if any(belongs_to(key, lever) for lever in levers)]
        return len({tuple(map(each.shown, [SIZE, *keys])) for each in settings})

    for key in sorted(named, key=lambda key: key not in ("model", "dropout", "augment")):
        if count([*levers, key]) > count(levers):
            levers.append(key)
    return levers


class _Sweep:
    """Settings as a grid. A setting's cell is its level of each lever, and its held keys."""

    def __init__(
        self, settings: list[Setting], levers: list[str], measure: str, margin: float
    ) -> None:
        self.settings = settings  # the best baseline first
        self.levers, self.measure, self.margin = levers, measure, margin
        self.differing = differing_keys(settings)
        self.held: list[str] = []
        if INIT_FROM in self.differing and INIT_FROM not in levers:
            self.held.append(INIT_FROM)  # a base is no larger data size of what was tuned from it
        # For a lever's value, its own keys that were swept too, such as a dropout's rate.
        self.swept: dict[tuple[str, str | None], list[str]] = {}
        # A key becomes part of the grid only where two settings would otherwise share a cell.
        for key in dict.fromkeys([*settings[0].named_by, *filter(self._lever_of, self.differing)]):
            cells = group_by(settings, lambda each: (each.shown(SIZE), self._cell(each))).values()
            clashes = [cell[0] for cell in cells if len({each.shown(key) for each in cell}) > 1]
            if lever := self._lever_of(key):
                for value in {each.shown(lever) for each in clashes}:
                    self.swept.setdefault((lever, value), []).append(key)
            elif clashes:
                self.held.append(key)

    def ignored_keys(self) -> list[str]:
        """Those that differ but are not fixed by the cell, such as a rate tuned for each model."""

        def fixed_by_level(key: str) -> bool:
            if (lever := self._lever_of(key)) is None:
                return False
            levels = group_by(self.settings, lambda each: self._level(each, lever)).values()
            return all(len({each.shown(key) for each in level}) == 1 for level in levels)

        return [k for k in self.differing if k not in (SIZE, *self.held) and not fixed_by_level(k)]

    def rank(self, members: list[Setting], name: str) -> Ranking:
        found = [
            (lever, matches, seeds, effect)
            for lever in self.levers
            for matches, seeds in map(_on_shared_seeds, self._matches(members, lever))
            if (effect := mean_difference(matches, self.measure, seeds))
        ]
        found.sort(key=lambda each: -abs(each[3].value))
        better = COLUMNS[self.measure].better
        judged = judge([each[3] for each in found], self.margin, *("better", "worse")[::better])
        effects = []
        for (lever, matches, seeds, effect), judgement in zip(found, judged, strict=True):
            level, reference = (_name(side, lever) for side in zip(*matches, strict=True))
            worth = data_multiplier(effect, seeds, list(self._gaps(matches, seeds)), better)
            effects.append(
                LeverEffect(lever, level, reference, matches, seeds, effect, judgement, worth)
            )
        return Ranking(name, members[0].values[SIZE], effects, self._pairs(effects))

    def _lever_of(self, key: str) -> str | None:
        return next((lever for lever in self.levers if belongs_to(key, lever)), None)

    def _level(self, setting: Setting, lever: str) -> _Values:
        keys = [lever, *self.swept.get((lever, setting.shown(lever)), [])]
        return tuple((key, setting.shown(key)) for key in keys)

    def _cell(self, setting: Setting, without: str = "") -> _Values:
        levels = [self._level(setting, lever) for lever in self.levers if lever != without]
        return sum(levels, tuple((key, setting.shown(key)) for key in self.held))

    def _matches(self, members: list[Setting], lever: str) -> Iterator[list[Match]]:
        """For each level but the reference, the settings that differ in this lever alone."""
        levels = group_by(members, lambda each: self._level(each, lever))
        # In the order of the whole sweep, so that an effect keeps its sign from size to size.
        in_order = (self._level(each, lever) for each in self.settings)
        reference = levels.pop(next(level for level in in_order if level in levels))
        partners = {self._cell(each, without=lever): each for each in reference}
        for level in levels.values():
            rest = {each: self._cell(each, without=lever) for each in level}
            if matches := [(each, partners[c]) for each, c in rest.items() if c in partners]:
                yield matches

    def _gaps(self, matches: list[Match], seeds: list[int]) -> Iterator[Gap]:
        """What the reference settings gain at each other data size."""
        references = {self._cell(each): each for _, each in matches}
        size = matches[0][0].values[SIZE]
        for other, there in group_by(self.settings, lambda each: each.values[SIZE]).items():
            steps = [
                (each, references[c]) for each in there if (c := self._cell(each)) in references
            ]
            if other != size and steps:
                steps, shared = _on_shared_seeds(steps)
                shared = [seed for seed in shared if seed in seeds]
                if gap := mean_difference(steps, self.measure, shared):
                    yield Gap(other / size, gap, shared)

    def _pairs(self, effects: list[LeverEffect]) -> list[Pair]:
        found = []
        for first, second in combinations(effects, 2):
            seeds = [seed for seed in first.seeds if seed in second.seeds]
            a, b = (mean_difference(each.matches, self.measure, seeds) for each in (first, second))
            if a and b and first.lever != second.lever:
                if abs(a.value) < abs(b.value):  # on fewer seeds, the order may change
                    first, second, a, b = second, first, b, a
                found.append((first, second, SizeDifference(a, b)))
        judged = judge([each[2] for each in found], self.margin)
        return [Pair(*each, judgement) for each, judgement in zip(found, judged, strict=True)]


def _on_shared_seeds(matches: list[Match]) -> tuple[list[Match], list[int]]:
    """As many matches as share several seeds, so that one stray run does not cost the rest."""
    seeds = [set(shared_seeds([match])) for match in matches]

    def having(wanted: set[int]) -> list[Match]:
        return [match for match, own in zip(matches, seeds, strict=True) if wanted <= own]

    several = [own for own in seeds if len(own) > 1] or seeds
    choices = [set.intersection(*seeds), set.intersection(*several), *seeds]
    best = max(choices, key=lambda each: (min(len(each), 2), len(having(each)), len(each)))
    return having(best), sorted(best)


def _name(level: Sequence[Setting], lever: str) -> str:
    """By the lever, and by those of its named keys that all these settings share."""
    first = level[0]
    keys = [key for key in dict.fromkeys([lever, *first.named_by]) if belongs_to(key, lever)]
    keys = [k for k in keys if k in first.values and len({each.shown(k) for each in level}) == 1]
    return first.describe(keys or [lever]) or f"{lever}={first.shown(lever)}"
