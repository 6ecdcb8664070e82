"""A run's settings in the words that a user would type for them."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from squadxl.data.readers.decoding import content_digest, read_bytes
from squadxl.errors import SquadxlError
from squadxl.report.sources.scores import Scores
from squadxl.runs.recipe import CONFIG_DIR, NO_DROPOUT

FILES = ("data.train", "data.unlabelled", "init_from")  # known by content, and shown by name
_NOT_SETTINGS = ("trainer", "experiment", "logger", "augment")  # groups whose option is not shown
_INHERITED = "inherited"  # the option of a group that fine-tuning took from its base


def named_values(run: Scores, runs: Sequence[Scores]) -> dict[str, Any]:
    """Every key of a run, and its option of each config group. `runs` are all in the report."""
    values = _options(run, runs) | run.settings | {"augment": _augmentation(run)}
    if base := base_of(run, runs):
        values |= _section(base, "vectors")
    for key in (key for key in FILES if values.get(key)):
        names = {each.settings[key]: each.files[key] for each in runs[::-1] if key in each.files}
        if name := names.get(values[key]):  # one name for several files gains their hashes
            values[key] = f"{name}:{values[key][:6]}" if [*names.values()].count(name) > 1 else name
    return values


def base_of(run: Scores, runs: Sequence[Scores]) -> Scores | None:
    """The model that a run was fine-tuned from, if it is among `runs`."""
    bases = (each for each in runs if each.weights == run.init_from != each.init_from)
    return next(bases, None) if run.init_from else None


def is_file_of(run: Scores, key: str, given: str) -> bool:
    """Whether `given` is the hash, the name or the path of the file that the run read."""
    if not isinstance(digest := run.settings.get(key), str):
        return False
    if given in (digest, run.files.get(key)):
        return True
    with suppress(SquadxlError, OSError):
        path = Path(given).absolute()
        return path.is_file() and _digest(path, path.stat().st_mtime_ns).startswith(digest)
    return False


def count_own_parts(run: Scores) -> int:
    """How many of a run's classes and config options did not come with squadxl."""
    classes = [value for key, value in run.settings.items() if key.endswith("._target_")]
    options = [pair for pair in run.choices.items() if not pair[0].startswith(_NOT_SETTINGS)]
    own = [_stock(*pair) is None and pair[1] != _INHERITED for pair in options]
    return sum(map(_is_own, classes)) + sum(own)


def as_list(names: str | Sequence[str]) -> str:
    """One name or several, as an override would give them."""
    if isinstance(names, str):
        return names
    return names[0] if len(names) == 1 else f"[{','.join(names)}]"


def _options(run: Scores, runs: Sequence[Scores]) -> dict[str, str]:
    options = {k: v for k, v in _choices(run, runs).items() if not k.startswith(_NOT_SETTINGS)}
    if _stock("model", options.get("model", "")) is not None:
        # One model has one name, though a run may have reached it by overriding another option.
        model = _section(run, "model")
        given = {each.choices.get("model", "") for each in runs if _section(each, "model") == model}
        options["model"] = _nearest_stock_option(run, "model", sorted({*given, options["model"]}))
    for group, option in options.items():
        target = run.settings.get(f"{group.replace('/', '.')}._target_")
        stock = _stock(group, option) if target else None
        if stock is not None and (_is_own(target) or stock.get("_target_", target) != target):
            options[group] = str(target)  # the option's name no longer says what was trained
    if "model/attention" in options and "model.feed_forward._target_" not in run.settings:
        options["model/feed_forward"] = "relu"
    if "objective._target_" not in run.settings:
        options["objective"] = "span"
    if run.settings.get("dropout._target_") == NO_DROPOUT:
        options["dropout"] = "none"
    return options


def _choices(run: Scores, runs: Sequence[Scores]) -> dict[str, str]:
    """With the base's option for each group that fine-tuning inherited."""
    inherited = {group for group, option in run.choices.items() if option == _INHERITED}
    chosen = {k: v for k, v in run.choices.items() if k.split("/")[0] not in inherited}
    if base := base_of(run, runs):
        chosen |= {k: v for k, v in _choices(base, runs).items() if k.split("/")[0] in inherited}
    for group in inherited & {"model", "embedding", "dropout"} - set(chosen):
        options = sorted(path.stem for path in (CONFIG_DIR / group).glob("*.yaml"))
        chosen[group] = _nearest_stock_option(run, group, options)
    return chosen


def _nearest_stock_option(run: Scores, group: str, options: Sequence[str]) -> str:
    """The one with the run's class whose file leaves the fewest keys to be overridden."""

    def overrides(option: str) -> tuple[bool, int]:
        stock = {f"{group}.{key}": value for key, value in (_stock(group, option) or {}).items()}
        keys = [key for key, value in _section(run, group).items() if stock.get(key) != value]
        return f"{group}._target_" in keys, len(keys)

    return min((each for each in options if _stock(group, each) is not None), key=overrides)


def _augmentation(run: Scores) -> str:
    if target := run.settings.get("augment._target_"):
        option = run.choices.get("augment", "none")
        return target if _stock("augment", option) is not None else option
    parts = []
    for name in dict.fromkeys(key.split(".")[1] for key in _section(run, "augment")):
        target = run.settings.get(f"augment.{name}._target_")
        parts.append(str(target) if _is_own(target) and _stock("augment", name) else name)
    return as_list(parts) if parts else "none"


def _section(run: Scores, group: str) -> dict[str, Any]:
    return {key: value for key, value in run.settings.items() if key.startswith(f"{group}.")}


def _is_own(target: object) -> bool:
    return isinstance(target, str) and not target.startswith("squadxl.")


@cache
def _stock(group: str, option: str) -> dict[str, Any] | None:
    """A stock option's keys, with those of the options that it builds on. None for any other."""
    path = CONFIG_DIR / f"{group}/{option}.yaml"
    if path not in CONFIG_DIR.rglob("*.yaml"):  # the names come from stored files
        return None
    own, merged = yaml.safe_load(path.read_bytes()) or {}, dict[str, Any]()
    for parent in own.pop("defaults", []):
        if isinstance(parent, str):
            merged |= _stock(group, parent) or {}
    return merged | own


@cache
def _digest(path: Path, modified: int) -> str:
    return content_digest(read_bytes(path))
