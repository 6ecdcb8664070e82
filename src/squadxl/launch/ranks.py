"""Running one job on several devices of this machine, through `torch.distributed.run`.

Lightning would start the ranks by running the command again, which under `-m` replays the sweep.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from squadxl.errors import SquadxlError
from squadxl.launch.config import Job
from squadxl.runtime.stopping import SECONDS_TO_SAVE, STOP, Stopped


class RankCrashed(RuntimeError):
    """Carries the traceback of the rank that failed first."""


def run_ranks(job: Job, devices: list[int]) -> None:
    size = len(devices)
    environment = os.environ | {
        "OMP_NUM_THREADS": str(max(torch.get_num_threads() // size, 1)),
        "PYTHONPATH": os.pathsep.join(sys.path),  # for a user's own classes
    }
    with tempfile.TemporaryDirectory() as name:
        orders, log = Path(name) / "job.json", Path(name) / "torchrun.log"
        run = str(job.run.path)
        orders.write_text(json.dumps({"config": job.config, "run": run, "devices": devices}))
        command = [
            *(sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={size}"),
            *("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"),
            *(f"--log-dir={name}", "-m", "squadxl.launch.worker", str(orders)),
        ]
        STOP.defer()
        # The ranks share this stdin: a byte asks one to stop, and its end tells them that we have
        # gone. They print through stdout, since torchrun's own report goes to the log.
        with (
            log.open("wb") as errors,
            subprocess.Popen(
                command, env=environment, stdin=subprocess.PIPE, stdout=2, stderr=errors, bufsize=0
            ) as torchrun,
        ):
            _wait(torchrun, size)
        reports = [json.loads(path.read_text()) for path in sorted(Path(name).glob("rank-*.json"))]
        if torchrun.returncode or len(reports) < size or any(each["error"] for each in reports):
            STOP.allow()
            raise _first_failure(reports, log.read_text(errors="replace"))


def _wait(torchrun: "subprocess.Popen[bytes]", size: int) -> None:
    while torchrun.poll() is None and not STOP.number:
        time.sleep(0.05)
    with suppress(BrokenPipeError, subprocess.TimeoutExpired):
        if torchrun.stdin and torchrun.poll() is None:
            torchrun.stdin.write(b"." * size)
        torchrun.wait(SECONDS_TO_SAVE)


def _first_failure(reports: list[dict[str, Any]], log: str) -> BaseException:
    """The cause, and not the lost connections and stops that follow from it on other ranks."""
    failures = [each for each in reports if each["error"]]
    if plain := [each for each in failures if each["error"] == "plain"]:
        return SquadxlError(plain[0]["message"])
    if killed := _killed_rank(log):
        return SquadxlError(
            f"Rank {killed[0]} was ended by {killed[1].name}, perhaps for lack of memory. "
            "Run the command again on the same folder to resume."
        )
    if not failures:
        return RankCrashed(f"torchrun failed.\n\n{log}")
    if failures[0]["error"] == "stopped":
        return Stopped(failures[0]["signal"])
    return RankCrashed(failures[0]["message"])


def _killed_rank(log: str) -> tuple[int, signal.Signals] | None:
    """A rank that is killed writes no report, but torchrun lists how each one ended.

    Its "root cause", listed last, can be a rank that lost its connection to the killed one.
    """
    endings = re.findall(r"rank +: (\d+).*\n *exitcode +: (-?\d+) \(pid: (\d+)\)", log)
    for place, (rank, code, pid) in enumerate(reversed(endings)):
        by_torchrun = int(code) == -signal.SIGTERM or f"Unable to shutdown process {pid} " in log
        if int(code) < 0 and (place == 0 or not by_torchrun):
            return int(rank), signal.Signals(-int(code))
    return None
