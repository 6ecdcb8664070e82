"""Jobs that share a sweep's folder: training nothing twice, and sharing out GPUs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from squadxl.errors import SquadxlError, first_few, log
from squadxl.files.cache import file_lock
from squadxl.launch.job import Job
from squadxl.runs.folder import RunFolder, runs_in
from squadxl.runs.recipe import differences
from squadxl.runtime.placement import Placement


def settle_folder(job: Job) -> Job:
    """The job, in the folder of an earlier one if that trains the same thing."""
    sweep = job.run.path.parent
    with file_lock(sweep / "folders"):
        record = job.run.record()
        if record.get("status") not in (None, "duplicate"):
            return job
        # A duplicate stays tied to the run that stands for it, and is refused along with it.
        if record and (original := RunFolder(sweep / record["same_as"])).has_work_to_lose():
            return _moved(job, original)
        older = []
        for other in runs_in(sweep):
            with suppress(SquadxlError):  # a damaged folder fails its own job, and no other
                if other.has_work_to_lose() and other.has_earlier_defaults():
                    older.append(other.path.name)
                if other.record()["status"] == "duplicate":
                    continue
                if not differences(other.config(), job.config):
                    name = other.path.name
                    job.run.update_record(
                        status="duplicate", message=f"same as {name}", same_as=name
                    )
                    return _moved(job, other)
        if older:
            log.warning(
                f"{job.run.path.name} starts with this release's defaults, and "
                f"{first_few(older)} with an earlier one's. See docs/configuration.md."
            )
        job.run.update_record(status="running", choices=job.choices)
        job.run.write_config(job.config)
    return job


def _moved(job: Job, run: RunFolder) -> Job:
    return replace(job, run=run, choices=run.record()["choices"])


@contextmanager
def own_gpus(sweep: Path, placement: Placement) -> Iterator[list[int] | None]:
    """Wait for GPUs that no other job of this sweep is using."""
    if placement.device_type != "cuda":
        yield None
        return
    size = len(placement.indices)
    while True:
        for first in range(0, torch.cuda.device_count() - size + 1, size):
            gpus = list(range(first, first + size))
            locks = [FileLock(sweep / f".gpu-{gpu}.lock", timeout=0) for gpu in gpus]
            try:
                for lock in locks:
                    lock.acquire()
            except Timeout:
                continue
            else:
                yield gpus
                return
            finally:
                for lock in locks:
                    lock.release()
        time.sleep(1)
