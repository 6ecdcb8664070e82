"""The effects of any swept settings, ranked by size and compared in pairs.

A lever's effect is the mean over every pair of settings that differ in that lever alone, so the
sweep need not be a full factorial.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from squadxl.errors import SquadxlError
from squadxl.report.contrasts import mean_difference, shared_seeds
from squadxl.report.design import Design, Level, check_levers, default_levers, find_design
from squadxl.report.effects import Effect, SizeDifference
from squadxl.report.grouping import SIZE, Setting, belongs_to, by_preference, group_by, trained
from squadxl.report.measures import COLUMNS
from squadxl.report.multipliers import Gap, Multiplier, data_multiplier
from squadxl.report.verdicts import Judgement, judge

_Match = tuple[Setting, Setting]  # with the level, and with the reference


@dataclass(frozen=True)
class LeverEffect:
    lever: str
    name: str  # of the level, such as "dropout=standard dropout.p=0.5"
    reference: str  # such as "dropout=none"
    matches: list[_Match]
    seeds: list[int]
    effect: Effect
    judgement: Judgement  # better, worse, equivalent or inconclusive, against the reference
    multiplier: Multiplier

    def on(self, measure: str, seeds: Sequence[int] | None = None) -> Effect | None:
        return mean_difference(self.matches, measure, self.seeds if seeds is None else seeds)


@dataclass(frozen=True)
class Pair:
    first: LeverEffect  # the one that looks larger
    second: LeverEffect
    difference: SizeDifference
    judgement: Judgement  # larger, equivalent or inconclusive


@dataclass(frozen=True)
class Ranking:
    name: str  # what its settings share; empty if it is the only ranking
    size: float  # data.fraction
    effects: list[LeverEffect]  # the largest first, whatever its sign
    pairs: list[Pair]  # of effects of different levers


@dataclass(frozen=True)
class LeverComparison:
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
    """`levers` are config groups or keys. `baseline` sets their references: ["model=bidaf"]."""
    margin = margin_for(measure, margin)
    if baseline and not any(each.has(baseline) for each in settings):
        raise SquadxlError(f"No setting matches the baseline {' '.join(baseline)}. Check its keys.")
    settings = trained(settings)
    if not settings:
        raise SquadxlError("Levers are the settings of runs, and there are none. Give some runs.")
    levers = check_levers(settings, levers) if levers else default_levers(settings)
    design = find_design(settings, levers)
    sweep = _Sweep(by_preference(settings, baseline), design, measure, margin)
    shared = [key for key in (SIZE, *design.held) if len({s.shown(key) for s in settings}) > 1]
    groups = group_by(settings, lambda each: tuple(map(each.shown, shared))).values()
    rankings = [sweep.rank(members, members[0].describe(shared)) for members in groups]
    rankings = [ranking for ranking in rankings if ranking.effects]
    return LeverComparison(measure, margin, levers, design.held, design.ignored, rankings)


def margin_for(measure: str, given: float | None) -> float:
    if measure not in COLUMNS:
        raise SquadxlError(f"There is no measure {measure}. Choose from: {', '.join(COLUMNS)}.")
    if given is not None and not 0 < given < math.inf:
        raise SquadxlError(f"The margin is {given}. Give a number above 0, such as 1.5.")
    return COLUMNS[measure].margin if given is None else given


@dataclass(frozen=True)
class _Sweep:
    settings: list[Setting]  # the best baseline first
    design: Design
    measure: str
    margin: float

    def rank(self, members: list[Setting], name: str) -> Ranking:
        found = [
            (lever, matches, seeds, effect)
            for lever in self.design.levers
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

    def _matches(self, members: list[Setting], lever: str) -> Iterator[list[_Match]]:
        """For each level but the reference."""
        levels = group_by(members, lambda each: self.design.level(each, lever))
        # In the order of the whole sweep, so that an effect keeps its sign from size to size.
        in_order = (self.design.level(each, lever) for each in self.settings)
        reference = levels.pop(next(level for level in in_order if level in levels))
        partners = {self.design.cell(each, without=lever): each for each in reference}
        for level in levels.values():
            rest = {each: self.design.cell(each, without=lever) for each in level}
            if matches := [(each, partners[c]) for each, c in rest.items() if c in partners]:
                yield matches

    def _gaps(self, matches: list[_Match], seeds: list[int]) -> Iterator[Gap]:
        """What the reference settings gain at each other data size."""
        references: dict[Level, Setting] = {self.design.cell(each): each for _, each in matches}
        size = matches[0][0].values[SIZE]
        for other, there in group_by(self.settings, lambda each: each.values[SIZE]).items():
            cells = {each: self.design.cell(each) for each in there}
            steps = [(each, references[c]) for each, c in cells.items() if c in references]
            if other != size and steps:
                steps, shared = _on_shared_seeds(steps)
                shared = [seed for seed in shared if seed in seeds]
                if gap := mean_difference(steps, self.measure, shared):
                    yield Gap(other / size, gap, shared)

    def _pairs(self, effects: list[LeverEffect]) -> list[Pair]:
        found = []
        for first, second in combinations(effects, 2):
            seeds = [seed for seed in first.seeds if seed in second.seeds]
            if first.lever == second.lever:
                continue
            if (one := first.on(self.measure, seeds)) and (two := second.on(self.measure, seeds)):
                if abs(one.value) < abs(two.value):  # on fewer seeds, the order may turn
                    first, second, one, two = second, first, two, one
                found.append((first, second, SizeDifference(one, two)))
        judged = judge([each[2] for each in found], self.margin)
        return [Pair(*each, judgement) for each, judgement in zip(found, judged, strict=True)]


def _on_shared_seeds(matches: list[_Match]) -> tuple[list[_Match], list[int]]:
    """As many matches as share several seeds, so that one stray run does not cost the rest."""
    seeds = [set(shared_seeds([match])) for match in matches]

    def having(wanted: set[int]) -> list[_Match]:
        return [match for match, own in zip(matches, seeds, strict=True) if wanted <= own]

    several = [own for own in seeds if len(own) > 1] or seeds
    choices = [set.intersection(*seeds), set.intersection(*several), *seeds]
    best = max(choices, key=lambda each: (min(len(each), 2), len(having(each)), len(each)))
    return having(best), sorted(best)


def _name(level: Sequence[Setting], lever: str) -> str:
    """By the lever, and by those of its named keys that all these settings share."""
    first = level[0]
    keys = [key for key in (lever, *first.named_by) if belongs_to(key, lever)]
    keys = [key for key in dict.fromkeys(keys) if key in first.values]
    keys = [key for key in keys if len({each.shown(key) for each in level}) == 1]
    return first.describe(keys or [lever]) or f"{lever}={first.shown(lever)}"
