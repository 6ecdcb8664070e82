"""One job, from its config to its folder's final status."""

import contextlib
import io
import tempfile
import traceback
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from squadxl.data.examples import summarise_problems
from squadxl.errors import SquadxlError, first_line, log
from squadxl.files.atomic import write_json, write_text
from squadxl.files.guard import refuse_inputs
from squadxl.launch.config import Job
from squadxl.launch.ranks import run_ranks
from squadxl.launch.resuming import content_changed, continued
from squadxl.loggers import logger_factories
from squadxl.runs.folder import RunFolder
from squadxl.runs.recipe import DEFAULTS_VERSION
from squadxl.runtime.distributed import broadcast, is_global_zero, process_group, world_size
from squadxl.runtime.hardware import keep_freed_memory, set_onednn_cache_size, without_tf32
from squadxl.runtime.placement import Placement, warn_of_idle_gpus
from squadxl.runtime.stopping import Stopped
from squadxl.train import train
from squadxl.training.inputs import Inputs, prepare
from squadxl.training.optim import build_optimizer, build_scheduler, refuse_unused_overrides
from squadxl.training.settings import Settings
from squadxl.training.trainer import build_callbacks, quiet_lightning


def check(job: Job) -> tuple[Settings, Placement]:
    """Refuse a bad config before any slow work."""
    settings = Settings.parse(job.config)
    refuse_inputs(job.run.own_files(), settings.input_files)
    placement = settings.trainer.place()
    with _explaining_memory(settings), quiet_lightning():
        model = settings.architecture.build(settings.vectors.width)
        optimizer = build_optimizer(model, settings.optim, "32-true", settings.objective.build())
        scheduler = build_scheduler(optimizer, settings.optim, updates=1000)["scheduler"]
        refuse_unused_overrides(settings.optim, optimizer, scheduler, job.overridden)
        build_callbacks(settings, job.run)
        settings.build_augmentations()
    logger_factories(settings.logger)
    return settings, placement


def run_job(job: Job, gpus: list[int] | None = None) -> bool:
    """Train, resume or leave alone. Returns whether there was anything to do."""
    _, placement = check(job)

    def settle(config: dict[str, Any]) -> tuple[Settings, Placement]:
        """The folder may have settings of its own, the precision among them."""
        settings = Settings.parse(config)
        return settings, replace(settings.trainer.place(), indices=placement.indices)

    placement = placement if gpus is None else replace(placement, indices=gpus)
    with process_group(placement.device):
        if not is_global_zero():
            if config := broadcast(None):
                settings, placement = settle(config)
                train_rank(settings, None, job.run, placement)
            return bool(config)
        with job.run.write_lock():
            job = continued(job)
            if job.run.record().get("status") == "finished":
                return broadcast(False)
            settings, placement = settle(job.config)
            warn_of_idle_gpus(placement, settings.trainer.accelerator, settings.data.batch_size)
            with _recording_status(job):
                inputs = _prepare(job.run, settings)
                broadcast(job.config)
                if placement.ranks > world_size():
                    del inputs  # the ranks find it all in the cache
                    run_ranks(job, placement)
                else:
                    train_rank(settings, inputs, job.run, placement)
    return True


def train_rank(
    settings: Settings, inputs: Inputs | None, run: RunFolder, placement: Placement
) -> None:
    if inputs is None:
        with contextlib.redirect_stderr(io.StringIO()):  # its notes have been printed once
            inputs = prepare(settings)
    keep_freed_memory()
    set_onednn_cache_size()
    exact = placement.precision == "32-true"
    with (
        without_tf32(placement.device_type) if exact else contextlib.nullcontext(),
        _explaining_memory(settings),
        quiet_lightning(),
    ):
        train(settings, inputs, run, placement)


def is_dev_run(job: Job) -> bool:
    return bool(job.config.get("trainer", {}).get("fast_dev_run"))


def dev_run(job: Job) -> None:
    """Lightning's fast_dev_run: a few batches of each kind, and nothing is kept."""
    with tempfile.TemporaryDirectory() as scratch:
        run_job(replace(job, config=job.config | {"logger": {}}, run=RunFolder(Path(scratch))))
    if is_global_zero():
        log.info("The fast_dev_run passed. It keeps no run folder and gives no scores.")


def record_refusal(run: RunFolder, error: Exception) -> None:
    """Show a job that was refused before it began as failed, unless its folder holds work."""
    with contextlib.suppress(SquadxlError), run.write_lock():
        if not run.has_work_to_lose() and run.record().get("status") != "duplicate":
            _record_failure(run, error)


@contextmanager
def _recording_status(job: Job) -> Iterator[None]:
    run = job.run
    run.clear_partial_files()
    run.traceback.unlink(missing_ok=True)
    if not run.has_work_to_lose():
        began = {"overrides": job.overrides, "defaults_version": DEFAULTS_VERSION}
        run.update_record(status="running", **began, id=None, logger_runs={})
        run.write_config(job.config)
    identity = run.record().get("id") or uuid.uuid4().hex
    run.update_record(status="running", message="", choices=job.choices, id=identity)
    try:
        yield
    except Stopped:
        run.set_status("stopped")
        raise
    except Exception as error:
        _record_failure(run, error)
        raise
    run.set_status("finished")


def _record_failure(run: RunFolder, error: Exception) -> None:
    with contextlib.suppress(SquadxlError):  # a full disk must not hide the first error
        run.set_status("failed", first_line(error))
        write_text(run.traceback, "".join(traceback.format_exception(error)))


def _prepare(run: RunFolder, settings: Settings) -> Inputs:
    with _explaining_memory(settings):
        inputs = prepare(settings)
    described = inputs.describe()
    described["teachers"] = getattr(settings.objective.build(), "teacher_digests", None)
    before = run.record() if run.has_work_to_lose() else {}
    if before.get("vectors") and not inputs.has_vectors(before["vectors"]):
        raise content_changed(run, "the word vectors")
    for key, what in (("init_from", "init_from"), ("teachers", "objective.teachers")):
        if before.get(key) not in (None, described[key]):
            raise content_changed(run, what)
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


@contextmanager
def _explaining_memory(settings: Settings) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        on_cpu = isinstance(error, MemoryError) or "can't allocate memory" in str(error)
        if not (on_cpu or isinstance(error, torch.OutOfMemoryError)):
            raise
        size, parts = settings.data.batch_size, settings.trainer.accumulate_grad_batches
        divisor = next((n for n in range(2, size + 1) if size % n == 0), None)
        helps = ["model.checkpointing=true"] * (settings.model.get("checkpointing") is False)
        if divisor:
            helps.append(
                f"data.batch_size={size // divisor} with "
                f"trainer.accumulate_grad_batches={parts * divisor}"
            )
        raise SquadxlError(
            f"The {'machine' if on_cpu else 'GPU'} ran out of memory. "
            + (f"The same folder goes on with {', or '.join(helps)}. " if helps else "")
            + "A smaller model or a lower data.max_context_tokens helps too, as another run."
        ) from error
