"""What Hydra calls for each job, wherever its launcher has put that job."""

import contextlib
import math
import signal
import traceback
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from squadxl.errors import SquadxlError, first_line, note, plain_errors
from squadxl.runs.folder import RunFolder, RunInUse
from squadxl.training.composing import resolve
from squadxl.training.job import Job, check, record_refusal, run_job
from squadxl.training.stopping import STOP, Stopped
from squadxl.training.summary import Outcome, run_summary
from squadxl.training.sweep import own_gpus, settle_folder
from squadxl.training.world import World


def train_job(config: DictConfig) -> float:
    """Returns dev F1, for sweepers that search; NaN for a job of a sweep that gave no score."""
    hydra, world = HydraConfig.get(), World.from_environment()
    run = RunFolder(Path(hydra.runtime.output_dir))
    try:
        with STOP.listening():
            if hydra.mode == RunMode.MULTIRUN:
                return _train_in_sweep(config, run, world)
            with plain_errors():  # here, before Hydra adds its own report
                return _train_alone(config, run, world)
    except Stopped as stopped:
        if world.leads and hydra.mode != RunMode.MULTIRUN and run.record():
            note(f"Stopped. To resume, run the same command with hydra.run.dir={run.path}")
        if stopped.number not in (signal.SIGTERM, signal.SIGINT):
            signal.raise_signal(stopped.number)  # the launcher's own handler requeues the job
        raise SystemExit(stopped.exit_status) from None
    finally:
        with contextlib.suppress(OSError):
            if run.path != Path.cwd():
                run.path.rmdir()  # Hydra made it; it goes only if nothing was put in it


def _train_alone(config: DictConfig, run: RunFolder, world: World) -> float:
    trained = run_job(Job(*resolve(config), run), world)
    if not world.leads:
        return math.nan
    if not trained:
        note(f"{run.path} is finished already, and is left as it is.")
    print(run_summary(run))
    return float(run.metrics()["f1"])


def _train_in_sweep(config: DictConfig, run: RunFolder, world: World) -> Outcome:
    """A failure is recorded and not raised, so that the other jobs go on."""
    job = Job({}, {}, run)
    try:
        job = Job(*resolve(config), run)
        settings, placement = check(job.config, world)
        job = settle_folder(job) if world.leads else job
        side_by_side = "joblib" in HydraConfig.get().launcher._target_
        sharing = side_by_side and not isinstance(settings.trainer.devices, list)
        with own_gpus(run.path.parent, placement) if sharing else contextlib.nullcontext() as gpus:
            trained = run_job(job, world, gpus)
    except RunInUse:
        status = "running" if job.run == run else "duplicate"
        return Outcome.of(status=status, message=f"another process has {job.run.path.name}")
    except Exception as error:
        plain = isinstance(error, SquadxlError)
        note(f"{run.path.name} failed: {error if plain else traceback.format_exc()}")
        if world.size > 1:
            raise  # the other ranks may be waiting for this one
        record_refusal(job, error)
        return Outcome.of(status="failed", message=first_line(error))
    if not world.leads:
        return Outcome.of()
    metrics = job.run.metrics()
    if job.run != run:
        return Outcome.of(status="duplicate", message=f"same as {job.run.path.name}", **metrics)
    return Outcome.of(status="finished", message="" if trained else "earlier", **metrics)
