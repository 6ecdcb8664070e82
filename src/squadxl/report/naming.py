"""A run's settings in the words that a user would type for them."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from squadxl.data.text import content_digest, read_bytes
from squadxl.errors import SquadxlError
from squadxl.report.scores import Scores
from squadxl.runs.recipe import CONFIG_DIR, NO_DROPOUT

AUGMENT = "augment"
FILES = ("data.train", "data.unlabelled", "init_from")  # known by content, and shown by name
_NOT_SETTINGS = ("trainer", "experiment", "logger", AUGMENT)
_SHORT_HASH = 6
_INHERITED = "inherited"


def named_values(runs: Sequence[Scores], among: Sequence[Scores]) -> list[dict[str, Any]]:
    """For each run: every key, and the option chosen from each config group."""
    values = [_options(run, among) | run.settings | {AUGMENT: _augmentation(run)} for run in runs]
    for each, run in zip(values, runs, strict=True):
        if base := base_of(run, among):
            each |= _section(base, "vectors")  # its own config only says "inherited"
    for key in FILES:
        names = _file_names(runs, key)
        for each in values:
            if key in each:
                each[key] = names.get(each[key], each[key])
    return values


def is_file_of(run: Scores, key: str, given: str) -> bool:
    """Whether `given` is the hash, the name or the path of the file that the run read."""
    digest, name = run.settings.get(key), run.files.get(key)
    if not isinstance(digest, str):
        return False
    if given in (digest, name):
        return True
    found = _digest(Path(given).absolute())
    return bool(found and found.startswith(digest))


def own_parts(run: Scores) -> int:
    """How many of its classes and config options did not come with squadxl."""
    classes = [value for key, value in run.settings.items() if key.endswith("._target_")]
    options = [pair for pair in run.choices.items() if not pair[0].startswith(_NOT_SETTINGS)]
    own = [_stock(*pair) is None and pair[1] != _INHERITED for pair in options]
    return sum(map(_is_own, classes)) + sum(own)


def as_list(names: str | Sequence[str]) -> str:
    """As an override would give them."""
    if isinstance(names, str):
        return names
    return names[0] if len(names) == 1 else f"[{','.join(names)}]"


def base_of(run: Scores, runs: Sequence[Scores]) -> Scores | None:
    """The model that a run was fine-tuned from, if it is among `runs`."""
    bases = (each for each in runs if each.weights == run.init_from and each is not run)
    return next(bases, None) if run.init_from else None


def _choices(run: Scores, runs: Sequence[Scores]) -> dict[str, str]:
    """With the base's option for each group that fine-tuning inherited."""
    inherited = {group for group, option in run.choices.items() if option == _INHERITED}
    chosen = {k: v for k, v in run.choices.items() if k.split("/")[0] not in inherited}
    if base := base_of(run, runs):
        theirs = _choices(base, runs)
        chosen |= {k: v for k, v in theirs.items() if k.split("/")[0] in inherited}
    for group in inherited & {"model", "embedding", "dropout"} - set(chosen):
        stock = [path.stem for path in sorted((CONFIG_DIR / group).glob("*.yaml"))]
        chosen[group] = _nearest_option(run, group, stock)
    return chosen


def _nearest_option(run: Scores, group: str, options: Sequence[str]) -> str:
    """The option whose file leaves the fewest of the run's keys to be overridden."""

    def overrides(option: str) -> tuple[bool, int]:
        stock = {f"{group}.{key}": value for key, value in (_stock(group, option) or {}).items()}
        keys = [key for key, value in _section(run, group).items() if stock.get(key) != value]
        return f"{group}._target_" in keys, len(keys)

    return min(options, key=overrides)


def _section(run: Scores, group: str) -> dict[str, Any]:
    return {key: value for key, value in run.settings.items() if key.startswith(f"{group}.")}


def _options(run: Scores, runs: Sequence[Scores]) -> dict[str, str]:
    chosen = {k: v for k, v in _choices(run, runs).items() if not k.startswith(_NOT_SETTINGS)}
    if _stock("model", chosen.get("model", "")) is not None:
        # One model has one name, though a run may have reached it by overriding another option.
        same = [each for each in runs if _section(each, "model") == _section(run, "model")]
        given = {each.choices.get("model", "") for each in same} | {chosen["model"]}
        stock = [option for option in sorted(given) if _stock("model", option) is not None]
        chosen["model"] = _nearest_option(run, "model", stock)
    options = {group: _option(run, group, option) for group, option in chosen.items()}
    if "objective._target_" not in run.settings:
        options["objective"] = "span"
    if run.settings.get("dropout._target_") == NO_DROPOUT:
        options["dropout"] = "none"
    return options


def _option(run: Scores, group: str, option: str) -> str:
    """A stock option whose class was replaced no longer says what was trained."""
    target = run.settings.get(f"{group.replace('/', '.')}._target_")
    if target is None or (stock := _stock(group, option)) is None:
        return option
    return target if _is_own(target) or stock.get("_target_", target) != target else option


def _augmentation(run: Scores) -> str:
    if target := run.settings.get(f"{AUGMENT}._target_"):
        option = run.choices.get(AUGMENT, "none")
        return target if option == "none" or _stock(AUGMENT, option) is not None else option
    names = [key.split(".")[1] for key in run.settings if key.startswith(f"{AUGMENT}.")]
    parts = []
    for name in dict.fromkeys(names):
        target = run.settings.get(f"{AUGMENT}.{name}._target_")
        parts.append(str(target) if _is_own(target) and _stock(AUGMENT, name) else name)
    return as_list(parts) if parts else "none"


def _is_own(target: object) -> bool:
    return isinstance(target, str) and not target.startswith("squadxl.")


@cache
def _stock(group: str, option: str) -> dict[str, Any] | None:
    """A stock option's keys, with those of the options that it builds on."""
    if (path := _stock_files().get(f"{group}/{option}.yaml")) is None:
        return None
    own, merged = yaml.safe_load(path.read_bytes()) or {}, dict[str, Any]()
    for parent in own.pop("defaults", []):
        if isinstance(parent, str):
            merged |= _stock(group, parent) or {}
    return merged | own


@cache
def _stock_files() -> dict[str, Path]:
    return {path.relative_to(CONFIG_DIR).as_posix(): path for path in CONFIG_DIR.rglob("*.yaml")}


def _file_names(runs: Sequence[Scores], key: str) -> dict[str, str]:
    """By hash. A name that stands for several files gains the start of their hashes."""
    names = {run.settings[key]: run.files[key] for run in reversed(runs) if key in run.files}
    shown = list(names.values())
    return {
        digest: name if shown.count(name) == 1 else f"{name}:{digest[:_SHORT_HASH]}"
        for digest, name in names.items()
    }


def _digest(path: Path) -> str | None:
    with suppress(SquadxlError, OSError):
        if path.is_file():
            return _digest_at(path, path.stat().st_mtime_ns)
    return None


@cache
def _digest_at(path: Path, modified: int) -> str:
    return content_digest(read_bytes(path))
