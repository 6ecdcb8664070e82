"""The self-test's checks. Each returns what it found, and raises if that is wrong."""

import json
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn
from torch._dynamo.utils import counters

from squadxl.errors import SquadxlError
from squadxl.launch.api import fit
from squadxl.launch.config import compose_job
from squadxl.objectives import SpanLoss
from squadxl.runs.checkpoint import Checkpoint
from squadxl.runs.folder import RunFolder
from squadxl.runtime.hardware import computing_in, fastest_precision, without_tf32
from squadxl.selftest.probes import (
    ForbidWaiting,
    Interrupt,
    Losses,
    SharedStopwatch,
    Stopwatch,
    measure,
)
from squadxl.training.dataset import TrainDataset
from squadxl.training.inputs import prepare
from squadxl.training.settings import Settings

SQUAD_QUESTIONS = 130_319
SPEEDRUN = ["experiment=speedrun", "data.language=en"]
_NO_DROPOUT = ("dropout=none", "model.dropout=0")


class Skipped(Exception):
    """This machine lacks what the check needs."""


@dataclass(frozen=True)
class Bench:
    device: str  # "cpu" or "cuda"
    folder: Path
    short: Path  # a bundle of short passages, for tiny runs
    real_sized: Path  # a bundle with SQuAD's lengths

    def on(self, bundle: Path) -> list[str]:
        data = [f"data.bundle='{bundle}'", "+data.tests=[]"]
        return [*data, f"trainer.accelerator={self.device}", "trainer.enable_progress_bar=false"]

    def tiny(self, name: str, *overrides: str) -> list[str]:
        model = ["model=txl_small", "model.width=32", "model.depth=1", "model.segment_length=16"]
        return [*self.on(self.short), *model, f"hydra.run.dir='{self.folder / name}'", *overrides]


def equals_cpu(bench: Bench, model: str) -> str:
    """Against torch's own CPU layers in fp32, on a batch of several segments."""
    overrides = [f"model={model}", "embedding.characters=true", "data.batch_size=4", *_NO_DROPOUT]
    if "qanet" in model:
        overrides.append("model.stochastic_depth=0")
    settings = Settings.parse(compose_job([*bench.on(bench.real_sized), *overrides]).config)
    inputs = prepare(settings)
    torch.manual_seed(0)
    reader = inputs.metadata.architecture.build(inputs.vectors.width)
    dataset = TrainDataset(settings, inputs, reader)
    step = max(map(dataset.__getitem__, range(8)), key=lambda s: s.batch.indices.context.size)  # type: ignore[attr-defined]

    def run(model: nn.Module, device: str, precision: str) -> tuple[Tensor, Tensor]:
        moved = dataset.to_device(step, torch.device(device))
        with without_tf32(device):
            with computing_in(precision, device):
                losses = SpanLoss()(model.to(device), moved.batch, moved.labels)["loss"]
            gradients = torch.autograd.grad(losses.sum(), list(model.parameters()))
        return losses.detach().cpu(), torch.cat([each.flatten() for each in gradients]).cpu()

    with mock.patch.dict(os.environ, SQUADXL_KERNELS="0"):
        expected = run(deepcopy(reader), "cpu", "32-true")
    found = []
    for precision, limit in {fastest_precision(bench.device): 0.25, "32-true": 0.005}.items():
        loss, gradient = map(_error, run(reader, bench.device, precision), expected)
        found.append(f"{precision}: loss {loss:.0e}, gradients {gradient:.0e}")
        _require(loss < limit / 5 and gradient < limit, f"relative errors in {found[-1]}")
    return "; ".join(found)


def learns(bench: Bench, precision: str) -> str:
    if precision == "16-mixed" and bench.device != "cuda":
        raise Skipped("needs a GPU")
    length = ["trainer.max_steps=120", "optim.lr=0.01", f"trainer.precision={precision}"]
    score = fit(bench.tiny(f"learns-{precision}", *length)).metrics["forced_f1"]
    _require(score > 60, f"forced F1 is {score:.0f}, where a run that learns passes 60")
    return f"forced F1 {score:.0f}"


def resumes(bench: Bench) -> str:
    length = ["trainer.max_steps=30", "trainer.deterministic=true"]
    stop = [f"+callbacks.stop={{_target_:{Interrupt.__module__}.Interrupt,update:11}}"]
    unbroken = fit(bench.tiny("unbroken", *length))
    try:
        fit(bench.tiny("resumed", *length, *stop))
    except KeyboardInterrupt:
        fit(bench.tiny("resumed", *length, *stop))
    run = RunFolder(bench.folder / "resumed")
    starts = [start["update"] for start in run.record()["starts"]]
    _require(starts == [0, 11], f"it started at updates {starts}")
    error = _error(_weights(run.path), _weights(unbroken.path))
    _require(error == 0, f"the weights differ from an unbroken run's by {error:.0e}")
    return "bit for bit"


def never_waits(bench: Bench, model: str) -> str:
    if bench.device != "cuda":
        raise Skipped("needs a GPU")
    if fastest_precision("cuda") == "16-mixed":
        raise Skipped("fp16's loss scale is read at each update")
    measure([*bench.on(bench.real_sized), f"model={model}"], ForbidWaiting)
    return "no host read in 4 updates"


def two_ranks(bench: Bench) -> str:
    device = "cuda" if bench.device == "cuda" and torch.cuda.device_count() > 1 else "cpu"
    same = [*_NO_DROPOUT, "optim=adadelta", "trainer.precision=32", "trainer.max_steps=6"]
    same.append(f"trainer.accelerator={device}")
    runs = [fit(bench.tiny(f"ranks-{n}", *same, f"trainer.devices={n}")) for n in (1, 2)]
    error = _error(*(_weights(run.path) for run in runs))
    _require(error < 1e-4, f"the weights differ from one rank's by {error:.0e}")
    return f"{'NCCL' if device == 'cuda' else 'gloo, on the CPU'}: weights within {error:.0e}"


def sweeps(bench: Bench) -> str:
    if not find_spec("hydra_plugins") or not find_spec("hydra_plugins.hydra_joblib_launcher"):
        raise Skipped("needs squadxl[sweeps]")
    sweep = bench.folder / "sweep"
    command = [sys.executable, "-m", "squadxl.train", "-m", "seed=0,1", "hydra/launcher=joblib"]
    command += ["hydra.launcher.n_jobs=2", f"hydra.sweep.dir='{sweep}'"]
    done = subprocess.run(
        [*command, *bench.tiny("unused", "trainer.max_steps=6")], capture_output=True, text=True
    )
    _require(done.returncode == 0, done.stderr.strip()[-300:])
    scores = {json.loads(path.read_text())["nll"] for path in sweep.glob("*/metrics.json")}
    _require(len(scores) == 2, f"two seeds gave {len(scores)} different score(s)")
    return "2 jobs finished"


def compiles(bench: Bench, model: list[str]) -> str:
    """Over enough updates that a GPU replays its CUDA graphs."""
    # Dropout stays in the graph, as in the timing that follows, so that one compile serves both.
    overrides = [*bench.on(bench.real_sized), *model, "optim.warmup=20"]
    updates = 60
    eager, compiled = (
        np.array(measure([*overrides, f"trainer.compile={on}"], Losses, updates=updates))
        for on in (False, True)
    )
    means = f"mean loss {compiled.mean():.2f} against {eager.mean():.2f} eager"
    _require(abs(compiled.mean() / eager.mean() - 1) < 0.1, means)
    skips = counters["inductor"]["cudagraph_skips"]
    _require(not skips, f"CUDA graphs were skipped {skips} time(s); {means}")
    return f"{means}, over {updates} updates"


def speed(bench: Bench, model: list[str], batch_size: int, compiled: bool) -> str:
    on_gpu = bench.device == "cuda"
    overrides = [*model, f"data.batch_size={batch_size}", f"trainer.compile={compiled}"]
    # A GPU records a shape's CUDA graph the second time that it sees the shape.
    warmup = (200 if compiled else 20) if on_gpu else 2
    rate = measure(
        [*bench.on(bench.real_sized), *overrides], Stopwatch, seconds=3, warmup_updates=warmup
    )
    return f"{rate:,.0f} examples/s; a SQuAD epoch in {SQUAD_QUESTIONS / rate:,.1f} s"


def best_jobs_per_gpu(bench: Bench) -> str:
    if bench.device != "cuda":
        raise Skipped("needs a GPU")
    cores = torch.get_num_threads()
    rates = {1: shared_speed(bench, 1, cores)}
    with suppress(SquadxlError):  # the card's memory holds no more
        for jobs in (jobs for jobs in (2, 4, 8) if jobs <= cores):
            rates[jobs] = shared_speed(bench, jobs, cores)
    # More jobs take more memory, so they must gain a tenth.
    best = min(jobs for jobs, rate in rates.items() if 1.1 * rate >= max(rates.values()))
    found = ", ".join(f"{jobs}: {rate:,.0f}" for jobs, rate in rates.items())
    return f"trainer.jobs_per_gpu={best} is best. Speedrun examples/s in all, by jobs: {found}"


def shared_speed(bench: Bench, jobs: int, cores: int) -> float:
    """The speedrun's examples a second, summed over jobs that run at once on one device."""
    meeting = bench.folder / f"warm-{jobs}"
    meeting.mkdir()
    spawn, threads = multiprocessing.get_context("spawn"), (max(cores // jobs, 1),)
    with ProcessPoolExecutor(jobs, spawn, torch.set_num_threads, threads) as pool:
        timed = [pool.submit(_time_beside_others, bench, meeting, jobs) for _ in range(jobs)]
        return sum(each.result() for each in timed)


def _time_beside_others(bench: Bench, meeting: Path, jobs: int) -> float:
    warmup = 20 if bench.device == "cuda" else 2
    timing = {"folder": f"'{meeting}'", "jobs": jobs, "seconds": 3, "warmup_updates": warmup}
    try:
        return measure([*bench.on(bench.real_sized), *SPEEDRUN], SharedStopwatch, **timing)
    finally:
        (meeting / str(os.getpid())).touch()  # or the others would wait for a job that failed


def _weights(run: Path) -> Tensor:
    weights = Checkpoint.load(RunFolder(run).last).weights
    return torch.cat([each.flatten() for each in weights.values()])


def _error(found: Tensor, expected: Tensor) -> float:
    return float((found - expected).norm() / expected.norm())


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise AssertionError(fault)
