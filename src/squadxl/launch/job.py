"""One job: whether its folder starts, resumes or is done, and its status from then on."""

import contextlib
import io
import tempfile
import traceback
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from squadxl.data.examples import summarise_problems
from squadxl.errors import SquadxlError, first_line, log
from squadxl.files.atomic import write_json, write_text
from squadxl.launch.checks import check
from squadxl.launch.config import Job
from squadxl.launch.inherit import inherit
from squadxl.launch.ranks import run_ranks
from squadxl.runs.folder import RunFolder
from squadxl.runs.formats import damaged
from squadxl.runs.migrations import release_of
from squadxl.runs.recipe import (
    describe_differences,
    differences,
    flatten,
    is_recipe_key,
    is_under,
    set_value,
    value_at,
)
from squadxl.runtime.distributed import broadcast, is_global_zero, process_group, world_size
from squadxl.runtime.placement import warn_of_idle_gpus
from squadxl.runtime.stopping import Stopped
from squadxl.training.gathering import changed_data
from squadxl.training.inputs import Inputs, prepare
from squadxl.training.run import explaining_device, train
from squadxl.training.settings import Settings

_UPDATE_SIZE = ("data.batch_size", "trainer.accumulate_grad_batches")


def launch(job: Job) -> bool:
    """Run a job that is not part of a sweep. Returns whether this process has scores to show."""
    if "trainer.jobs_per_gpu" in job.overridden and job.config["trainer"]["jobs_per_gpu"] != 1:
        raise SquadxlError("trainer.jobs_per_gpu is for a sweep on GPUs. Add -m, or leave it out.")
    if not run_job(inherit(job)) and is_global_zero():
        log.info(f"{job.run.path} is finished already, and is left as it is.")
    return is_global_zero() and not job.is_dev_run


def run_job(job: Job, gpus: list[int] | None = None) -> bool:
    """Train, resume or leave alone. Returns whether there was anything to do."""
    if not job.is_dev_run:
        return _run(job, gpus)
    with tempfile.TemporaryDirectory() as scratch:
        _run(replace(job, config=job.config | {"logger": {}}, run=RunFolder(Path(scratch))), gpus)
    if is_global_zero():
        log.info("The fast_dev_run passed. It keeps no run folder and gives no scores.")
    return True


def _run(job: Job, gpus: list[int] | None) -> bool:
    settings = Settings.parse(job.config)
    placement = settings.trainer.place(gpus)
    with explaining_device(settings):
        check(job, settings)
    with process_group(placement.device):
        if not is_global_zero():  # only rank 0 sees the folder, which may have its own settings
            if config := broadcast(None):
                train_rank(config, job.run, gpus)
            return bool(config)
        with job.run.write_lock():
            job = resolve_resume(job)
            if job.run.record().get("status") == "finished":
                return broadcast(False)
            settings = Settings.parse(job.config)
            placement = settings.trainer.place(gpus)
            warn_of_idle_gpus(placement, settings.trainer.accelerator, settings.data.batch_size)
            with _recording_status(job):
                inputs = _prepare(job.run, settings)
                broadcast(job.config)
                if placement.ranks > world_size():
                    del inputs  # the ranks find it all in the cache
                    run_ranks(job, placement.indices)
                else:
                    train(settings, inputs, job.run, placement)
    return True


def train_rank(config: dict[str, Any], run: RunFolder, devices: list[int] | None) -> None:
    """Train in a process other than the one that has prepared the folder."""
    settings = Settings.parse(config)
    with contextlib.redirect_stderr(io.StringIO()):  # its messages have been printed once
        inputs = prepare(settings, run.last)
    train(settings, inputs, run, settings.trainer.place(devices))


def resolve_resume(job: Job) -> Job:
    """The job as it goes on in its folder. One that would change the run there is refused."""
    run, record = job.run, job.run.record()
    if not (record and run.has_checkpoint()):
        run.refuse_foreign_files()
        if value_at(job.config, "vectors.center") not in (None, "train_tokens"):
            raise SquadxlError(
                "A new run centres its vectors on its training text. "
                "Give ++vectors.center=train_tokens, or remove the key."
            )
        return job
    stored = run.config()
    if changed := _changes(stored, job.config):
        _require_whole(run, stored)
        # Within one release, a difference comes from the command or from an edited config file.
        if release_of(record) == version("squadxl") or _asks_for(job, changed):
            raise SquadxlError(
                f"{run.path} holds a run with other settings: {describe_differences(changed)}.\n"
                "Give the same settings to resume it, or choose another folder."
            )
        log.info(f"{run.path} keeps its own settings: {describe_differences(changed, None)}.")
        for key, value in flatten(job.config).items():
            if not is_recipe_key(key) or (
                key in _UPDATE_SIZE and not changed.keys() & _UPDATE_SIZE
            ):
                set_value(stored, key, deepcopy(value))
        job = replace(job, config=stored | {"logger": job.config.get("logger", {})})
    if name := changed_data(Settings.parse(job.config).data, record.get("data", {})):
        raise _content_changed(run, name)
    return replace(job, choices=record.get("choices", job.choices))


def record_failure(run: RunFolder, error: Exception) -> None:
    with contextlib.suppress(SquadxlError):  # a full disk must not hide the first error
        run.set_status("failed", first_line(error))
        write_text(run.traceback, "".join(traceback.format_exception(error)))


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


def _asks_for(job: Job, changed: dict[str, tuple[Any, Any]]) -> bool:
    """Whether this command, or the one that began the run, names any of the changes."""
    record = job.run.record()
    keys = {*job.overridden, *replace(job, overrides=record.get("overrides", [])).overridden}
    groups = (job.choices.keys() | record["choices"].keys()) - {"trainer", "logger"}
    other_option = any(job.choices.get(key) != record["choices"].get(key) for key in keys & groups)
    named = keys - groups - {"trainer"}
    return other_option or any(is_under(each, key) for key in named for each in changed)


def _content_changed(run: RunFolder, what: str) -> SquadxlError:
    return SquadxlError(
        f"The content of {what} has changed since {run.path} began. "
        "Put it back to resume, or choose another folder."
    )


@contextmanager
def _recording_status(job: Job) -> Iterator[None]:
    run = job.run
    run.clear_partial_files()
    run.traceback.unlink(missing_ok=True)
    if not run.has_checkpoint():
        run.update_record(status="running", overrides=job.overrides, id=None, logger_runs={})
        run.write_config(job.config)
    identity = run.record().get("id") or uuid.uuid4().hex
    run.update_record(status="running", message="", choices=job.choices, id=identity)
    try:
        yield
    except Stopped:
        run.set_status("stopped")
        raise
    except Exception as error:
        record_failure(run, error)
        raise
    run.set_status("finished")


def _prepare(run: RunFolder, settings: Settings) -> Inputs:
    with explaining_device(settings):
        inputs = prepare(settings, run.last)
    described = inputs.describe()
    described["teachers"] = getattr(settings.objective.build(), "teacher_digests", None)
    before = run.record() if run.has_checkpoint() else {}
    if before.get("vectors") and not inputs.has_vectors(before["vectors"]):
        raise _content_changed(run, "the word vectors")
    for key, what in (("init_from", "init_from"), ("teachers", "objective.teachers")):
        if before.get(key) not in (None, described[key]):
            raise _content_changed(run, what)
    dev = before.get("data", described["data"])["dev"]["sha256"]
    trained_on = before.get("trained_on", described["trained_on"])
    if (dev, trained_on) != (described["data"]["dev"]["sha256"], described["trained_on"]):
        raise SquadxlError(
            f"{run.path} began with another choice of questions for training and dev. "
            "Start it again in another folder."
        )
    run.update_record(**described)
    report = run.path / "data_problems.json"
    write_json(
        report, {name: [p._asdict() for p in s.problems] for name, s in inputs.splits.items()}
    )
    for name, split in inputs.splits.items():
        if split.problems:  # by its name, since a split may come from several files
            log.info(f"{summarise_problems(Path(name), split.problems)}. See {report}.")
    return inputs
