"""Running checks in processes of their own, so that a crash or a hang ends only one of them."""

import multiprocessing
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import torch

from squadxl.errors import first_line, log
from squadxl.files.guard import guarded
from squadxl.runtime.hardware import allow_deterministic_cublas
from squadxl.selftest.checks import Skipped

Status = Literal["ok", "FAILED", "skipped"]


class Check(NamedTuple):
    name: str
    run: Callable[[], str]


class Result(NamedTuple):
    name: str
    status: Status
    found: str
    seconds: float


class Worker:
    """One process that runs checks in turn, and is replaced after a failure."""

    def __init__(self, logs: Path, deadline: float, threads: int) -> None:
        self.logs, self.deadline, self.threads = logs, deadline, threads
        self._pool: ProcessPoolExecutor | None = None
        self._pid = 0

    def run(self, check: Check) -> Result:
        began = time.monotonic()
        status, found = self._outcome(check, began)
        if status == "FAILED":  # a CUDA error spoils all that follows in its process
            self.close(busy=time.monotonic() >= self.deadline)
        log.info(f"{status:7} {check.name}: {found}")
        return Result(check.name, status, found, time.monotonic() - began)

    def close(self, *, busy: bool = False) -> None:
        if self._pool is not None:
            if not busy:
                self._pool.shutdown()
            with suppress(ProcessLookupError):
                os.killpg(self._pid, signal.SIGKILL)  # with any ranks or compilers that it started
            self._pool.shutdown(cancel_futures=True)
            self._pool = None

    def _outcome(self, check: Check, now: float) -> tuple[Status, str]:
        if now >= self.deadline:
            return "FAILED", "not run: out of time; raise --minutes"
        log_file = self.logs / f"{''.join(c if c.isalnum() else '-' for c in check.name)}.log"
        try:
            if self._pool is None:
                self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
                self._pid = self._pool.submit(_begin).result()
            with guarded("selftest", [log_file], []):
                call = self._pool.submit(_call, check.run, log_file, self.threads)
                return call.result(self.deadline - time.monotonic())
        except TimeoutError:
            return "FAILED", "out of time; raise --minutes"
        except BrokenExecutor:
            return "FAILED", "its process died"


def _begin() -> int:
    os.setpgrp()
    allow_deterministic_cublas()
    return os.getpid()


def _call(run: Callable[[], str], log_file: Path, threads: int) -> tuple[Status, str]:
    torch.set_num_threads(threads)
    os.environ["OMP_NUM_THREADS"] = str(threads)
    with log_file.open("w") as file:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            os.dup2(file.fileno(), stream.fileno())
    try:
        return "ok", run()
    except Skipped as reason:
        return "skipped", str(reason)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        kind = "" if isinstance(error, AssertionError) else f"{type(error).__name__}: "
        return "FAILED", f"{kind}{first_line(error)}"
