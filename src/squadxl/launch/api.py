"""Training from a script or a notebook."""

import os
import random
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from squadxl.errors import SquadxlError, log
from squadxl.launch.config import compose_job
from squadxl.launch.job import launch
from squadxl.runtime.hardware import release_freed_memory
from squadxl.runtime.stopping import STOP, Stopped


@dataclass(frozen=True)
class FitResult:
    """What `fit` returns. The scores are empty after a fast_dev_run, and on ranks above 0.

    Attributes:
        path: The run folder, which `Reader.load` opens.
        metrics: The scores on dev, as in metrics.json.
        test_metrics: Those on each test set, by "test" or its name.
    """

    path: Path
    metrics: dict[str, Any] = field(default_factory=dict)
    test_metrics: dict[str, dict[str, Any]] = field(default_factory=dict)


def fit(
    overrides: Sequence[str] = (),
    *,
    config_dir: str | os.PathLike[str] | None = None,
    config_path: str | os.PathLike[str] | None = None,
) -> FitResult:
    """Train one run, as `squadxl train` would.

    A finished folder is left alone, and a stopped one resumes. Ctrl-C saves the run and raises
    KeyboardInterrupt. Signal handlers, torch's flags and the random generators are left as they
    were.

    Args:
        overrides: As on the command line, such as `["model=txl_small", "seed=1"]`.
        config_dir: A folder with groups and options of your own.
        config_path: A run folder, whose config.yaml takes the place of the stock config.

    Examples:
        >>> result = fit(["data=demo", "model=txl_small", "trainer.max_steps=30"])
        >>> result.metrics["f1"], Reader.load(result.path)
    """
    listed = None if isinstance(overrides, str | dict) else list(overrides)
    if listed is None or not all(isinstance(each, str) and each[:1] != "-" for each in listed):
        raise SquadxlError(
            'Give a list of overrides with no flags, such as ["model=txl_small", "seed=1"]. '
            "To sweep, call fit in a loop."
        )
    folders = [
        None if each is None else Path(each).absolute() for each in (config_dir, config_path)
    ]
    if missing := [folder for folder in folders if folder and not folder.is_dir()]:
        raise SquadxlError(f"{missing[0]} is not a folder of configs. Check the path.")
    job = compose_job(listed, *folders)
    STOP.reset()
    try:
        with _restore_global_state(), STOP.listening():
            has_scores = launch(job)
            STOP.allow()  # a Ctrl-C that came after the last batch still ends the caller's loop
    except Stopped as stopped:
        log.info(f"Stopped. To resume, add hydra.run.dir={job.run.path}")
        STOP.requeue_if_asked()
        if stopped.number == signal.SIGINT:
            raise KeyboardInterrupt from None
        signal.raise_signal(stopped.number)  # now that the run is saved, the caller's handler
        raise SystemExit(stopped.exit_status) from None
    if not has_scores:
        return FitResult(job.run.path)
    tests = {name.removeprefix("tests/"): each for name, each in job.run.test_metrics().items()}
    return FitResult(job.run.path, job.run.metrics(), tests)


@contextmanager
def _restore_global_state() -> Iterator[None]:
    """Undo what seeding and Lightning's Trainer do to the whole process."""
    environment, generators = dict(os.environ), (random.getstate(), np.random.get_state())
    deterministic = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    benchmark = torch.backends.cudnn.benchmark
    # Asking for a GPU's RNG state would start CUDA on it.
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(gpus), torch.enable_grad():
            yield
    finally:
        torch.use_deterministic_algorithms(deterministic, warn_only=warn_only)
        torch.backends.cudnn.benchmark = benchmark
        random.setstate(generators[0])
        np.random.set_state(generators[1])
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
        release_freed_memory()
