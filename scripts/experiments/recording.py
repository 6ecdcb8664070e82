"""Training a list of runs, and keeping their scores. Run it again to go on after a stop."""

import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from os import cpu_count, environ, wait4
from pathlib import Path
from typing import NamedTuple

from squadxl.errors import log
from squadxl.files.atomic import write_json
from squadxl.report.sources.reading import run_scores
from squadxl.report.sources.scores import SUFFIX
from squadxl.runs.folder import RunFolder

RESULTS = Path(__file__).parent / "results"
MEMORY_SPEEDS = RESULTS / "memory_speed.json"
TIMING = ".timing.json"


class Job(NamedTuple):
    name: str
    overrides: Sequence[str]
    timed: bool = False  # its CPU time is kept, which other work on the machine changes little


def record_all(jobs: Sequence[Job], description: str | None) -> None:
    parser = ArgumentParser(description=description)
    parser.add_argument("overrides", nargs="*", help="for every run, such as data.train=FILE")
    parser.add_argument("--only", action="append", help="a pattern of names; may be repeated")
    parser.add_argument("--runs", type=Path, default=Path("runs/experiments"))
    parser.add_argument("--results", type=Path, default=RESULTS, help="a run here is not repeated")
    parser.add_argument("--at-once", type=int, default=cpu_count(), help="each run has one core")
    parser.add_argument("--list", action="store_true", help="only show what is left to run")
    options = parser.parse_args()
    left = [
        job
        for job in jobs
        if any(fnmatch(job.name, pattern) for pattern in options.only or ["*"])
        and not (options.results / f"{job.name}{SUFFIX}").exists()
    ]
    log.info(f"{len(left)} runs are left for {options.results}.")
    if options.list:
        print(*(f"{job.name}: {' '.join(job.overrides)}" for job in left), sep="\n")
        return

    def record(job: Job) -> bool:
        return _record(job, options.overrides, RunFolder(options.runs / job.name), options.results)

    pool = ThreadPoolExecutor(options.at_once)
    try:
        finished = list(pool.map(record, left))
    finally:
        pool.shutdown(cancel_futures=True)
    if not all(finished):
        raise SystemExit(f"{finished.count(False)} runs did not finish. Run this again to resume.")


def _record(job: Job, shared: Sequence[str], run: RunFolder, results: Path) -> bool:
    command = [sys.executable, "-m", "squadxl.train", *job.overrides, *shared]
    command += [f"hydra.run.dir='{run.path}'", "trainer.enable_progress_bar=false"]
    is_fresh = not run.last.exists()  # a run that resumes has no one time from command to exit
    process = subprocess.Popen(command, env={**environ, "OMP_NUM_THREADS": "1"})
    _, status, usage = wait4(process.pid, 0)
    if status:
        return False
    if job.timed and is_fresh:
        seconds = round(usage.ru_utime + usage.ru_stime, 1)
        write_json(results / f"{job.name}{TIMING}", {"cpu_seconds": seconds})
    run_scores(run, job.name).save(results / f"{job.name}{SUFFIX}")
    return True
