"""Which checks the self-test has, the order in which they run, and its table."""

import os
import shutil
import tempfile
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import torch
from tabulate import tabulate

from squadxl.errors import SquadxlError, log
from squadxl.runs.provenance import describe_machine
from squadxl.runs.recipe import CONFIG_DIR
from squadxl.runtime.hardware import fastest_precision, unsupported_gpu
from squadxl.selftest import checks
from squadxl.selftest.made_up import write_bundle
from squadxl.selftest.runner import Check, Result, Worker

_ONE_BATCH = "+trainer.overfit_batches=1"
_TIMED = {
    "cuda": {"txl_small": ["model=txl_small"], "txl": ["model=txl"]},
    # A whole model would not compile in time, and there the compiler starts again for some shapes.
    "cpu": {
        "a 1-layer txl_small": ["model=txl_small", "model.depth=1", "embedding=word", _ONE_BATCH]
    },
}
_BATCH_SIZES = (32, 256)
_MOST_WORKERS = 6


def run_suite(options: Namespace) -> None:
    deadline, has_gpu = time.monotonic() + 60 * options.minutes, torch.cuda.is_available()
    if not hasattr(os, "killpg"):
        raise SquadxlError("The self-test needs process groups, which Windows lacks. Use WSL.")
    if has_gpu and options.device != "cpu" and (fault := unsupported_gpu([0])):
        raise SquadxlError(fault)
    if options.device == "cuda" and not has_gpu:
        raise SquadxlError("torch finds no CUDA device. Install a CUDA build of torch.")
    if options.bundle and not options.bundle.is_file():
        raise SquadxlError(f"--bundle {options.bundle} is not a file. Check the path.")
    device = "cuda" if has_gpu and options.device != "cpu" else "cpu"
    logs = options.out or Path(tempfile.mkdtemp(prefix="squadxl-selftest-"))
    logs.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        short = write_bundle(folder / "short.bundle", 300, mean_tokens=24)
        real_sized = options.bundle or write_bundle(folder / "long.bundle", 4000)
        bench = checks.Bench(device, folder, short, real_sized.absolute())
        results = _run_all(bench, options.only, logs, deadline)
    failed = sum(result.status == "FAILED" for result in results)
    if not (failed or options.out):
        shutil.rmtree(logs)
    if not results:
        raise SquadxlError(f"No check's name holds {options.only}. Try learns, or speed.")
    print(_table(results, device), flush=True)
    if failed:
        raise SquadxlError(f"{failed} of {len(results)} checks failed. See their logs in {logs}")


def _correctness(bench: checks.Bench) -> list[Check]:
    """The slowest first."""
    options = {path.stem for path in (CONFIG_DIR / "model").glob("*.yaml")}
    models = sorted(options - {"pretrained"})  # which needs a download
    precisions = dict.fromkeys([fastest_precision(bench.device), "32-true", "16-mixed"])
    return [
        Check("two ranks equal one", partial(checks.two_ranks, bench)),
        Check("joblib sweep", partial(checks.sweeps, bench)),
        Check("stops and resumes", partial(checks.resumes, bench)),
        *(Check(f"learns in {p}", partial(checks.learns, bench, p)) for p in precisions),
        *(Check(f"{m} equals the CPU", partial(checks.equals_cpu, bench, m)) for m in models),
        *(
            Check(f"{m} never waits for the GPU", partial(checks.never_waits, bench, m))
            for m in ("txl_small", "bidaf_small", "qanet_xl_small")
        ),
    ]


def _recipe_timings(bench: checks.Bench) -> list[Check]:
    speedrun = partial(checks.speed, bench, checks.SPEEDRUN, 32, False)
    return [
        Check("speed of the speedrun, with its augmentation", speedrun),
        Check("speed of jobs that share a card", partial(checks.best_jobs_per_gpu, bench)),
    ]


def _run_all(
    bench: checks.Bench, only: list[str] | None, logs: Path, deadline: float
) -> list[Result]:
    """Checks and compiling run side by side. Then each timing has the machine to itself."""

    def chosen(listed: list[Check]) -> list[Check]:
        return [c for c in listed if only is None or any(text in c.name for text in only)]

    cores, timed = torch.get_num_threads(), _TIMED[bench.device]
    waiting = chosen(_correctness(bench))
    order = [check.name for check in waiting]
    workers = [Worker(logs, deadline, 1) for _ in range(min(max(cores // 2, 1), _MOST_WORKERS))]
    # A model is timed in the process that compiled it.
    timers = {name: Worker(logs, deadline, cores if bench.device == "cpu" else 1) for name in timed}

    def drain_queue(worker: Worker) -> list[Result]:
        found = []
        while check := next(queue, None):
            found.append(worker.run(check))
        worker.close()
        return found

    def compile_(name: str) -> list[Result]:
        check = Check(f"{name} compiles", partial(checks.compiles, bench, timed[name]))
        return [timers[name].run(each) for each in chosen([check])]

    queue = iter(waiting)
    log.info(f"Checking the {bench.device.upper()}. This takes several minutes.")
    with ThreadPoolExecutor(len(workers) + len(timers)) as pool:
        try:
            compiled, checked = pool.map(compile_, timed), pool.map(drain_queue, workers)
            results = [result for part in checked for result in part]
            results.sort(key=lambda result: order.index(result.name))
            results += [result for part in compiled for result in part]
            for name, model in timed.items():
                speeds = [
                    Check(
                        f"speed of {name}, batch {size}, {'compiled' if on else 'eager'}",
                        partial(checks.speed, bench, model, size, on),
                    )
                    for on in (False, True)
                    for size in _BATCH_SIZES
                ]
                results += map(timers[name].run, chosen(speeds))
                timers[name].close()
            last = workers[0]
            last.threads = cores
            results += map(last.run, chosen(_recipe_timings(bench)))
            return results
        finally:
            for worker in (*workers, *timers.values()):
                worker.deadline = 0
                worker.close(busy=True)


def _table(results: list[Result], device: str) -> str:
    machine = describe_machine(torch.device(device))
    hardware = machine["hardware"]
    facts = [f"{name} {version}" for name, version in machine["versions"].items() if version]
    if machine["commit"]:
        facts.append(f"commit {machine['commit'][:10]}")
    facts += [hardware["system"], f"{hardware['cpu']} ({hardware['threads']} threads)"]
    if device == "cuda":
        facts.append(f"{torch.cuda.device_count()} x {hardware['gpu']}, CUDA {torch.version.cuda}")
    rows = [
        (name, status, " ".join(found.replace("|", "/").split()), round(seconds))
        for name, status, found, seconds in results
    ]
    table = tabulate(rows, ["Check", "Result", "Found", "Seconds"], "github")
    return f"{'; '.join(facts)}\n\n{table}"
