"""One job of a sweep: failing alone, training nothing twice, and sharing out GPUs."""

import gc
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from squadxl.errors import SquadxlError, first_line, log
from squadxl.files.cache import file_lock
from squadxl.launch.checks import check
from squadxl.launch.config import Job, current_job
from squadxl.launch.inherit import inherit
from squadxl.launch.job import record_failure, run_job
from squadxl.launch.sweep_callback import Outcome
from squadxl.runs.folder import RunFolder, RunInUse, runs_in
from squadxl.runs.recipe import differences
from squadxl.runtime.distributed import is_global_zero, world_size
from squadxl.runtime.hardware import unsupported_gpu
from squadxl.runtime.placement import Placement
from squadxl.training.settings import Settings


def run_in_sweep(config: DictConfig, run: RunFolder) -> Outcome:
    outcome = _attempt(config, run)
    if "f1" not in outcome.row and outcome.row and "max_failure_rate" in HydraConfig.get().sweeper:
        raise SquadxlError(outcome.row["message"])  # Optuna survives an error, but not a NaN
    return outcome


def _attempt(config: DictConfig, run: RunFolder) -> Outcome:
    """A failure is recorded and not raised, so that the other jobs go on."""
    trained_in = run
    try:
        job = inherit(current_job(config))
        if job.is_dev_run:
            run_job(job)
            return Outcome.of(status="passed", message="fast_dev_run")
        settings = Settings.parse(job.config)
        placement = settings.trainer.place()
        check(job, settings)
        job = deduplicate_job(job) if is_global_zero() else job
        trained_in = job.run
        side_by_side = "joblib" in HydraConfig.get().launcher._target_
        sharing = side_by_side and not isinstance(settings.trainer.devices, list)
        slots = settings.trainer.jobs_per_gpu
        if slots > 1 and not side_by_side:
            raise SquadxlError("trainer.jobs_per_gpu needs hydra/launcher=joblib. Add that.")
        with own_gpus(run.path.parent, placement, slots) if sharing else nullcontext() as gpus:
            trained = run_job(job, gpus)
        if not is_global_zero():
            return Outcome.of()
        metrics = trained_in.metrics()
    except RunInUse:
        status = "running" if trained_in == run else "duplicate"
        return Outcome.of(status=status, message=f"another process has {trained_in.path.name}")
    except Exception as error:
        plain = isinstance(error, SquadxlError)
        log.info(f"{run.path.name} failed: {error if plain else traceback.format_exc()}")
        if world_size() > 1:
            raise  # the other ranks may be waiting for this one
        with suppress(SquadxlError), trained_in.write_lock():  # it may not have begun
            if not trained_in.has_checkpoint() and trained_in.status() != "duplicate":
                record_failure(trained_in, error)
        return Outcome.of(status="failed", message=first_line(error))
    if trained_in != run:
        return Outcome.of(status="duplicate", message=f"same as {trained_in.path.name}", **metrics)
    return Outcome.of(status="finished", message="" if trained else "earlier", **metrics)


def deduplicate_job(job: Job) -> Job:
    """The job, in the folder of an earlier one if that trains the same thing."""
    sweep = job.run.path.parent
    with file_lock(sweep / "folders"):
        record = job.run.record()
        if record.get("status") not in (None, "duplicate"):
            return job
        # A duplicate stays tied to the run that stands for it, and is refused along with it.
        if record and (original := RunFolder(sweep / record["same_as"])).has_checkpoint():
            return _moved(job, original)
        for other in runs_in(sweep):
            with suppress(SquadxlError):  # a damaged folder fails its own job, and no other
                if other.record()["status"] == "duplicate":
                    continue
                if not differences(other.config(), job.config):
                    name = other.path.name
                    job.run.update_record(
                        status="duplicate", message=f"same as {name}", same_as=name
                    )
                    return _moved(job, other)
        job.run.update_record(status="running", choices=job.choices)
        job.run.write_config(job.config)
    return job


def _moved(job: Job, run: RunFolder) -> Job:
    return replace(job, run=run, choices=run.record()["choices"])


@contextmanager
def own_gpus(sweep: Path, placement: Placement, slots: int = 1) -> Iterator[list[int] | None]:
    """Wait for GPUs that fewer than `slots` other jobs of this sweep are using. Idle ones first."""
    if placement.device_type != "cuda":
        yield None
        return
    size = len(placement.indices)
    firsts = range(0, torch.cuda.device_count() - size + 1, size)
    groups = [list(range(first, first + size)) for first in firsts]
    usable = [gpus for gpus in groups if not unsupported_gpu(gpus)]
    while True:
        for slot, gpus in product(range(slots), usable):
            locks = [FileLock(sweep / f".gpu-{gpu}-{slot}.lock", timeout=0) for gpu in gpus]
            try:
                for lock in locks:
                    lock.acquire()
            except Timeout:
                continue
            else:
                yield gpus
                gc.collect()  # joblib keeps this process, which must not keep the card's memory
                torch.cuda.empty_cache()
                return
            finally:
                for lock in locks:
                    lock.release()
        time.sleep(1)
