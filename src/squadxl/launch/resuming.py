"""Whether a job may go on in a folder that holds a run, and with which settings."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from squadxl.errors import SquadxlError, log, quote
from squadxl.launch.config import Job
from squadxl.runs.folder import RunFolder
from squadxl.runs.formats import damaged
from squadxl.runs.recipe import (
    OLD_BEHAVIOUR,
    differences,
    flatten,
    is_recipe_key,
    is_under,
)
from squadxl.training.inputs import changed_data
from squadxl.training.settings import Settings

_UPDATE_SIZE = ("data.batch_size", "trainer.accumulate_grad_batches")


def continued(job: Job) -> Job:
    """The job as it goes on in its folder. One that would change the run there is refused."""
    run, record = job.run, job.run.record()
    if not run.has_work_to_lose():
        return job
    stored = run.config()
    if changed := _changes(stored, job.config):
        _require_whole(run, stored)
        if run.has_earlier_defaults() and _only_defaults(job, changed):
            log.info(
                f"{run.path} is from an earlier release, and keeps its own settings: "
                f"{describe_differences(changed, limit=None)}."
            )
            job = replace(job, config=_with_stored_recipe(job, stored, changed))
        else:
            raise SquadxlError(
                f"{run.path} holds a run with other settings: {describe_differences(changed)}.\n"
                "Give the same settings to resume it, or choose another folder."
            )
    if name := changed_data(Settings.parse(job.config).data, record.get("data", {})):
        raise content_changed(run, name)
    return replace(job, choices=record.get("choices", job.choices))


def describe_differences(changed: dict[str, tuple[Any, Any]], limit: int | None = 8) -> str:
    listed = [
        f"{key} was {_shown(key, old)}, now {_shown(key, new)}"
        for key, (old, new) in changed.items()
    ]
    more = len(listed) - len(listed[:limit])
    return "; ".join(listed[:limit]) + (f"; and {more} more" if more else "")


def _shown(key: str, value: object) -> str:
    return quote(OLD_BEHAVIOUR.get(key) if value is None else value)


def content_changed(run: RunFolder, what: str) -> SquadxlError:
    return SquadxlError(
        f"The content of {what} has changed since {run.path} began. "
        "Put it back to resume, or choose another folder."
    )


def _changes(stored: dict[str, Any], config: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """An update may be cut into more or fewer batches: it holds the same examples."""
    changed = differences(stored, config)
    size, parts = (changed.get(key, (1, 1)) for key in _UPDATE_SIZE)
    if None not in (*size, *parts) and size[0] * parts[0] == size[1] * parts[1]:
        return {key: pair for key, pair in changed.items() if key not in _UPDATE_SIZE}
    return changed


def _require_whole(run: RunFolder, stored: dict[str, Any]) -> None:
    """A file that was cut off at the end of a line is still YAML."""
    cut_off = damaged(run.path / "config.yaml", "it is cut off")
    if "_target_" not in stored["model"]:
        raise cut_off
    try:
        Settings.parse(stored).architecture.build(1)
    except SquadxlError as error:
        if "is not set" in str(error):
            raise cut_off from error


def _only_defaults(job: Job, changed: dict[str, tuple[Any, Any]]) -> bool:
    """Whether the command may be the one that began the run: it asks for none of the changes."""
    record, keys = job.run.record(), job.overridden
    if "overrides" in record:
        began = replace(job, overrides=record["overrides"]).overridden
        keys = [*keys, *began]
    groups = job.choices.keys() | record["choices"].keys()
    for key in keys:
        if key in groups:
            if job.choices.get(key) != record["choices"].get(key) and key != "trainer":
                return False
        elif any(is_under(each, key) for each in changed):
            return False
    return True


def _with_stored_recipe(
    job: Job, stored: dict[str, Any], changed: Collection[str]
) -> dict[str, Any]:
    """Where and how fast it runs still follow the command."""
    config = stored | ({"logger": job.config["logger"]} if "logger" in job.config else {})
    same_update = not any(key in changed for key in _UPDATE_SIZE)
    for key, value in flatten(job.config).items():
        if not is_recipe_key(key) or (key in _UPDATE_SIZE and same_update):
            config = _with_value(config, key.split("."), value)
    return config


def _with_value(node: dict[str, Any], path: list[str], value: Any) -> dict[str, Any]:
    first, *rest = path
    return node | {first: _with_value(node.get(first) or {}, rest, value) if rest else value}
