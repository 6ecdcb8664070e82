"""A sweep as a whole: naming its jobs, stopping them together, and the closing table."""

import multiprocessing
import os
import re
import shutil
import signal
import time
import uuid
from collections.abc import Collection, Sequence
from copy import deepcopy
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.utils import JobReturn, JobStatus
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf
from tabulate import tabulate

from squadxl.errors import SquadxlError, first_line, log
from squadxl.files.atomic import write_json
from squadxl.files.cache import digest
from squadxl.files.guard import refuse_existing
from squadxl.runs.folder import runs_in
from squadxl.runs.formats import read_json
from squadxl.runtime.stopping import SECONDS_TO_SAVE, note_signals

SCORE_COLUMNS = {"EM": "exact", "F1": "f1", "AvNA": "AvNA", "forced F1": "forced_f1", "NLL": "nll"}
_LONGEST_VALUE, _LONGEST_NAME = 40, 200


class Outcome(float):
    """Dev F1, which is all that a sweeper sees, carrying the job's row of the closing table."""

    row: dict[str, Any]

    @classmethod
    def of(cls, **row: Any) -> "Outcome":
        outcome = cls(row.get("f1", "nan"))
        outcome.row = row
        return outcome


class SweepCallback(Callback):
    """Launchers copy this object to wherever a job runs, so outcomes come back through files."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        self.sweep = _pin_sweep_dir(config)
        _refuse_foreign_files(self.sweep)
        self.outcomes = self.sweep / f".outcomes-{uuid.uuid4().hex}"
        swept = _swept_keys(config)
        OmegaConf.register_new_resolver(
            "squadxl.job_name", lambda overrides: job_name(overrides, swept), replace=True
        )
        launcher = config.hydra.launcher._target_
        if "LOCAL_WORLD_SIZE" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1:
            # Hydra would turn any other exception from here into a warning.
            raise SystemExit(
                "error: under torchrun each rank would run the whole sweep. "
                "Use -m with trainer.devices=N, or with hydra/launcher=submitit_slurm."
            )
        if "optuna" in config.hydra.sweeper._target_:
            _set_up_optuna(config)
        if "joblib" in launcher:
            _fill_gpus(config)
            self._stop_workers_with_us()
        log.info(
            f"Sweep folder: {self.sweep}\nTo resume or retry, add hydra.sweep.dir={self.sweep}"
        )

    def on_job_end(self, config: DictConfig, job_return: JobReturn, **_: Any) -> None:
        if not hasattr(self, "outcomes"):  # a single run
            return
        row = {"job": Path(config.hydra.runtime.output_dir).name, "status": "failed"}
        if job_return.status == JobStatus.COMPLETED:
            outcome: Outcome = job_return.return_value
            if not outcome.row:  # from a rank that does not lead
                return
            row |= outcome.row
        else:
            row["message"] = first_line(job_return._return_value)
        try:
            write_json(self.outcomes / f"{config.hydra.job.num:06}.json", row)
        except SquadxlError as error:  # Hydra would only warn, and the sweep would exit with 0
            raise SystemExit(f"error: {error}") from None

    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        rows = [read_json(path) for path in sorted(self.outcomes.glob("*.json"))]
        shutil.rmtree(self.outcomes, ignore_errors=True)
        columns = {"job": "job", "status": "status", **SCORE_COLUMNS, "": "message"}
        table = [[row.get(key) for key in columns.values()] for row in rows]
        print(tabulate(table, list(columns), "plain", floatfmt=".2f"), flush=True)
        if failed := sum(row["status"] == "failed" for row in rows):
            raise SystemExit(
                f"error: {failed} of {len(rows)} jobs failed. "
                f"To retry them, run the command again with hydra.sweep.dir={self.sweep}"
            )

    def _stop_workers_with_us(self) -> None:
        """joblib would kill its workers, or leave them running, before they had saved."""
        import joblib

        def stop(number: int, frame: object) -> None:
            for worker in multiprocessing.active_children():
                worker.terminate()
            deadline = time.monotonic() + SECONDS_TO_SAVE
            while time.monotonic() < deadline and any(r.in_use() for r in runs_in(self.sweep)):
                time.sleep(0.1)
            raise SystemExit(128 + number)

        def backend(**settings: Any) -> Any:
            # An idle worker that died of the signal would take the busy ones with it.
            return joblib.parallel.LokyBackend(**settings, initializer=note_signals)

        joblib.register_parallel_backend("loky", backend)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, stop)


def _refuse_foreign_files(sweep: Path) -> None:
    """Hydra writes these itself, so they are known by how they begin."""
    beginnings = {
        "multirun.yaml": b"hydra:\n  run:\n",
        "optimization_results.yaml": b"name: optuna",
    }
    for name, beginning in beginnings.items():
        if not ((sweep / name).is_file() and (sweep / name).read_bytes().startswith(beginning)):
            try:
                refuse_existing([sweep / name])
            except SquadxlError as error:
                raise SystemExit(f"error: {error}") from None


def _fill_gpus(config: DictConfig) -> None:
    """One worker for each place on a card. joblib then gives each its share of the cores."""
    slots, devices = (OmegaConf.select(config, f"trainer.{k}") for k in ("jobs_per_gpu", "devices"))
    if config.trainer.accelerator == "cpu" or not (type(slots) is type(devices) is int):
        return
    import torch  # slow, so only for a sweep that may use GPUs

    if places := max(slots, 1) * (torch.cuda.device_count() // max(devices, 1)):
        given = _hydra_keys_given(config)
        if config.hydra.launcher.n_jobs == -1:
            config.hydra.launcher.n_jobs = places
        if slots > 1 and "n_jobs" in config.hydra.sweeper and "hydra.sweeper.n_jobs" not in given:
            config.hydra.sweeper.n_jobs = places  # Optuna launches this many trials at a time


def _set_up_optuna(config: DictConfig) -> None:
    sweeper = config.hydra.sweeper
    given = _hydra_keys_given(config)
    if sweeper.max_failure_rate == 0 and "hydra.sweeper.max_failure_rate" not in given:
        sweeper.max_failure_rate = 1.0  # the default ends a search at one failure
    if "hydra.sweeper.direction" in given and "minimize" in str(sweeper.direction):
        raise SystemExit(
            "error: each job returns its dev F1, so a search must maximize. "
            "Leave out hydra.sweeper.direction."
        )
    sweeper.direction = "maximize"  # the default would search for the worst F1
    in_database = sweeper.storage and not str(sweeper.storage).startswith("redis")
    if in_database and _major_version("optuna") < 3 and _major_version("sqlalchemy") >= 2:
        raise SystemExit(
            "error: hydra.sweeper.storage cannot be used: the Optuna 2 that Hydra's sweeper needs "
            "cannot open a database with SQLAlchemy 2.\n"
            "Leave it out. A search resumes from its hydra.sweep.dir if it has a "
            "hydra.sweeper.sampler.seed."
        )


def _hydra_keys_given(config: DictConfig) -> list[str]:
    return [each.lstrip("+").partition("=")[0] for each in config.hydra.overrides.hydra]


def _major_version(package: str) -> int:
    return int(version(package).partition(".")[0])


def _pin_sweep_dir(config: DictConfig) -> Path:
    """One folder for all jobs, also where it names a key such as ${name} that differs by job."""
    HydraConfig.instance().set_config(deepcopy(config))  # for ${hydra:...}
    folder = Path(config.hydra.sweep.dir).absolute()
    config.hydra.sweep.dir = str(folder)
    quoted = QuotedString(str(folder), Quote.single).with_quotes()
    others = [o for o in config.hydra.overrides.hydra if not o.startswith("hydra.sweep.dir=")]
    config.hydra.overrides.hydra = [*others, f"hydra.sweep.dir={quoted}"]
    return folder


def job_name(overrides: Sequence[str], swept: Collection[str]) -> str:
    """Such as `model-txl__seed-0`. It has no `=` or `,`, which would break it as an override."""
    pairs = [override.lstrip("+~").partition("=")[::2] for override in overrides]
    parts = [f"{key.replace('/', '.')}-{_plain(value)}" for key, value in pairs if key in swept]
    name = "__".join(parts) or "run"
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 9]}-{digest(name)[:8]}"


def _plain(value: str) -> str:
    plain = re.sub(r"[^\w.-]+", "-", value)[-_LONGEST_VALUE:].strip("-")
    return plain if plain == value else f"{plain}-{digest(value)[:6]}"


def _swept_keys(config: DictConfig) -> set[str]:
    in_config = [f"{key}={values}" for key, values in (config.hydra.sweeper.params or {}).items()]
    parsed = OverridesParser.create().parse_overrides([*in_config, *config.hydra.overrides.task])
    return {
        override.get_key_element().lstrip("+~")
        for override in parsed
        if override.is_sweep_override()
    }
