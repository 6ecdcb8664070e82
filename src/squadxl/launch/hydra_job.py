"""What Hydra calls for each job, wherever its launcher has put that job."""

import contextlib
import math
import traceback
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from squadxl.errors import SquadxlError, first_line, log, plain_errors
from squadxl.launch.completing import complete
from squadxl.launch.config import current_job
from squadxl.launch.job import check, dev_run, is_dev_run, record_refusal, run_job
from squadxl.launch.summary import Outcome, run_summary
from squadxl.launch.sweep import own_gpus, settle_folder
from squadxl.runs.folder import RunFolder, RunInUse
from squadxl.runtime.distributed import is_global_zero, world_size
from squadxl.runtime.stopping import STOP, Stopped


def run_hydra_job(config: DictConfig) -> float:
    """Returns dev F1, for sweepers that search; NaN for a job that gave no score."""
    hydra = HydraConfig.get()
    run = RunFolder(Path(hydra.runtime.output_dir))
    try:
        with STOP.listening():
            if hydra.mode != RunMode.MULTIRUN:
                with plain_errors():  # here, before Hydra adds its own report
                    return _run_alone(config)
            outcome = _run_in_sweep(config, run)
    except Stopped as stopped:
        if is_global_zero() and hydra.mode != RunMode.MULTIRUN and run.record():
            log.info(f"Stopped. To resume, run the same command with hydra.run.dir={run.path}")
        STOP.requeue_if_asked()
        raise SystemExit(stopped.exit_status) from None
    finally:
        with contextlib.suppress(OSError):
            if run.path != Path.cwd():
                run.path.rmdir()  # Hydra made it; it goes only if nothing was put in it
    if math.isnan(outcome) and outcome.row and "max_failure_rate" in hydra.sweeper:
        raise SquadxlError(outcome.row["message"])  # Optuna survives an error, but not a NaN
    return outcome


def _run_alone(config: DictConfig) -> float:
    job = complete(current_job(config))
    if is_dev_run(job):
        dev_run(job)
        return math.nan
    trained = run_job(job)
    if not is_global_zero():
        return math.nan
    if not trained:
        log.info(f"{job.run.path} is finished already, and is left as it is.")
    print(run_summary(job.run))
    return float(job.run.metrics()["f1"])


def _run_in_sweep(config: DictConfig, run: RunFolder) -> Outcome:
    """A failure is recorded and not raised, so that the other jobs go on."""
    trained_in = run
    try:
        job = complete(current_job(config))
        if is_dev_run(job):
            dev_run(job)
            return Outcome.of(status="passed", message="fast_dev_run")
        settings, placement = check(job)
        job = settle_folder(job) if is_global_zero() else job
        trained_in = job.run
        side_by_side = "joblib" in HydraConfig.get().launcher._target_
        sharing = side_by_side and not isinstance(settings.trainer.devices, list)
        with own_gpus(run.path.parent, placement) if sharing else contextlib.nullcontext() as gpus:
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
        record_refusal(trained_in, error)
        return Outcome.of(status="failed", message=first_line(error))
    if trained_in != run:
        return Outcome.of(status="duplicate", message=f"same as {trained_in.path.name}", **metrics)
    return Outcome.of(status="finished", message="" if trained else "earlier", **metrics)
