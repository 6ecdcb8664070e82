"""Handing the command line to Hydra, and what Hydra then calls for each job."""

import contextlib
import math
import os
import sys
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig
from tqdm import tqdm

from squadxl.errors import SquadxlError, log, plain_errors
from squadxl.launch.config import current_job, register_resolvers
from squadxl.launch.sweep_callback import SCORE_COLUMNS
from squadxl.runs.folder import RunFolder
from squadxl.runs.recipe import CONFIG_DIR
from squadxl.runtime.gc_pause import gc_paused
from squadxl.runtime.stopping import STOP, Stopped

_FLAGS_WITH_VALUES = (
    *("--cfg", "--package", "--config-path", "--config-name", "--config-dir", "--info"),
    *("-c", "-p", "-cp", "-cn", "-cd", "-i"),
)
_SWITCHES = ("--hydra-help", "--version", "--resolve", "--run", "--multirun", "--shell-completion")


def run_hydra(arguments: list[str]) -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra passes errors up, to be worded by the caller
    register_resolvers()
    STOP.reset()
    sys.argv[1:] = overrides_first([*_launcher_for(arguments), *arguments])
    _run_hydra_job()


def _launcher_for(arguments: list[str]) -> list[str]:
    """Jobs can share a card only side by side, which takes joblib."""
    keys = {each.lstrip("+").partition("=")[0]: each.partition("=")[2] for each in arguments}
    shares = keys.get("trainer.jobs_per_gpu", "1") != "1"
    return ["hydra/launcher=joblib"] if shares and "hydra/launcher" not in keys else []


def overrides_first(arguments: list[str]) -> list[str]:
    """Hydra's parser refuses overrides on both sides of a flag."""
    overrides: list[str] = []
    flags: list[str] = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        name = argument.partition("=")[0]
        is_known = any(flag.startswith(name) for flag in (*_FLAGS_WITH_VALUES, *_SWITCHES))
        if argument.startswith("--") and not is_known:
            key = name.removeprefix("--")
            raise SquadxlError(f"{name} is not a flag. Write a setting as {key}=VALUE; see --help.")
        is_flag = argument.startswith("-") or before in _FLAGS_WITH_VALUES
        (flags if is_flag else overrides).append(argument)
    return overrides + flags


@hydra.main(version_base="1.3", config_path=str(CONFIG_DIR), config_name="config")
def _run_hydra_job(config: DictConfig) -> float:
    # Launchers pickle this function by value, with copies of its globals, so it must not name STOP.
    return _run_job(config)


def _run_job(config: DictConfig) -> float:
    """Returns dev F1, for sweepers that search; NaN for a job that gave no score."""
    with gc_paused():  # imported only now, so that a typo need not wait for torch
        from squadxl.launch.job import launch
        from squadxl.launch.sweep import run_in_sweep
        from squadxl.runtime.distributed import is_global_zero

    run = RunFolder(Path(HydraConfig.get().runtime.output_dir))
    alone = HydraConfig.get().mode != RunMode.MULTIRUN
    try:
        with STOP.listening():
            if not alone:
                return run_in_sweep(config, run)
            with plain_errors():  # here, before Hydra adds its own report
                if not launch(current_job(config)):
                    return math.nan
                print(_summary(run))
                return float(run.metrics()["f1"])
    except Stopped as stopped:
        if is_global_zero() and alone and run.record():
            log.info(f"Stopped. To resume, run the same command with hydra.run.dir={run.path}")
        STOP.requeue_if_asked()
        raise SystemExit(stopped.exit_status) from None
    finally:
        with contextlib.suppress(OSError):
            if run.path != Path.cwd():
                run.path.rmdir()  # Hydra made it; it goes only if nothing was put in it


def _summary(run: RunFolder) -> str:
    record, splits = run.record(), {"Dev": run.metrics(), **run.test_metrics()}
    lines = [_scores(name.removeprefix("tests/"), metrics) for name, metrics in splits.items()]
    if early := record["planned_updates"] - record["updates"]:
        lines.append(f"It ended early, {early:,} updates before its schedule.")
    lines.append(
        f"Trained on {record['examples']:,} examples in {tqdm.format_interval(record['seconds'])}; "
        f"the best checkpoint is from update {record['best_update']:,} of {record['updates']:,}."
    )
    return "\n".join([*lines, f"Run folder: {run.path}"])


def _scores(split: str, metrics: dict[str, Any]) -> str:
    shown = [
        f"{label} -" if metrics.get(key) is None else f"{label} {metrics[key]:.2f}"
        for label, key in (SCORE_COLUMNS | {"answerable F1": "HasAns_f1"}).items()
    ]
    return f"{split}, {metrics['total']:,} questions: {'  '.join(shown)}"
