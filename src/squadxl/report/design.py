"""Which keys of a sweep are its levers, which are held equal, and which were only tuned."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from squadxl.errors import SquadxlError
from squadxl.report.grouping import SIZE, Setting, belongs_to, differing_keys, group_by
from squadxl.report.scores import INIT_FROM
from squadxl.runs.recipe import RENAMED

_USUAL = ("model", "dropout", "augment")
Level = tuple[tuple[str, str | None], ...]  # keys and their values


@dataclass
class Design:
    levers: list[str]
    held: list[str] = field(default_factory=list)  # each of their values is compared apart
    ignored: list[str] = field(default_factory=list)  # they change only along with the rest
    # For a lever's value, its own keys that were swept too, such as a dropout's rate.
    swept: dict[tuple[str, str | None], list[str]] = field(default_factory=dict)

    def level(self, setting: Setting, lever: str) -> Level:
        keys = [lever, *self.swept.get((lever, setting.shown(lever)), [])]
        return tuple((key, setting.shown(key)) for key in keys)

    def cell(self, setting: Setting, without: str = "") -> Level:
        """What tells a setting from the others of its data size."""
        levels = [self.level(setting, lever) for lever in self.levers if lever != without]
        return sum(levels, tuple((key, setting.shown(key)) for key in self.held))


def default_levers(settings: Sequence[Setting]) -> list[str]:
    """The config groups, and then the single keys, that tell the settings apart."""
    named = [key for key in settings[0].named_by if key not in (SIZE, INIT_FROM)]
    levers: list[str] = []

    def count(levers: list[str]) -> int:
        keys = [key for key in named if any(belongs_to(key, lever) for lever in levers)]
        return len({tuple(map(each.shown, [SIZE, *keys])) for each in settings})

    for key in sorted(named, key=lambda key: key not in _USUAL):
        if count([*levers, key]) > count(levers):
            levers.append(key)
    return levers


def check_levers(settings: Sequence[Setting], levers: Sequence[str]) -> list[str]:
    levers = list(dict.fromkeys(RENAMED.get(lever, lever) for lever in levers))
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
    return levers


def find_design(settings: Sequence[Setting], levers: Sequence[str]) -> Design:
    """A key counts only where two settings would otherwise share a cell."""
    design = Design(list(levers))
    if INIT_FROM in differing_keys(settings) and INIT_FROM not in levers:
        design.held.append(INIT_FROM)  # a base is no larger data size of what was tuned from it
    own = [key for key in differing_keys(settings) if any(belongs_to(key, at) for at in levers)]
    for key in dict.fromkeys([*settings[0].named_by, *own]):
        cells = group_by(settings, lambda each: (each.shown(SIZE), design.cell(each))).values()
        clashes = [cell[0] for cell in cells if len({each.shown(key) for each in cell}) > 1]
        if lever := next((lever for lever in levers if belongs_to(key, lever)), None):
            for value in {each.shown(lever) for each in clashes}:
                design.swept.setdefault((lever, value), []).append(key)
        elif clashes:
            design.held.append(key)
    others = [key for key in differing_keys(settings) if key not in (SIZE, *design.held)]
    design.ignored = [key for key in others if not _is_part_of_a_level(key, settings, design)]
    return design


def _is_part_of_a_level(key: str, settings: Sequence[Setting], design: Design) -> bool:
    """Not so for a dropout rate that was tuned for each model."""
    lever = next((lever for lever in design.levers if belongs_to(key, lever)), None)
    if lever is None:
        return False
    levels = group_by(settings, lambda each: design.level(each, lever)).values()
    return all(len({each.shown(key) for each in level}) == 1 for level in levels)
