"""Starting one fresh process for each device, and seeing all of them end.

Lightning would start them by running the command again, which under `-m` replays the whole sweep.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from squadxl.errors import SquadxlError
from squadxl.runs.folder import RunFolder
from squadxl.training.placement import Placement
from squadxl.training.stopping import SECONDS_TO_SAVE, STOP, Stopped

_STOP_STATUSES = (128 + signal.SIGTERM, 128 + signal.SIGINT)


class WorkerCrashed(RuntimeError):
    """Carries the traceback of the rank that failed first."""


def run_workers(config: dict[str, Any], run: RunFolder, placement: Placement) -> None:
    workers: list[subprocess.Popen[bytes]] = []
    with tempfile.TemporaryDirectory() as scratch:
        orders = Path(scratch) / "orders.json"
        job = {"config": config, "run": str(run.path), "placement": asdict(placement)}
        orders.write_text(json.dumps(job))
        command = [sys.executable, "-m", "squadxl.training.worker", str(orders)]
        STOP.defer()
        try:
            # A worker ends when its stdin closes, so none outlives a launcher that is killed.
            workers.extend(
                subprocess.Popen(command, env=env, stdin=subprocess.PIPE)
                for env in _environments(len(placement.indices))
            )
            statuses = _watch(workers)
        finally:
            for worker in workers:
                worker.kill()
                worker.communicate()
        if any(statuses):
            STOP.allow()
            raise _first_failure(statuses, Path(scratch))


def _environments(size: int) -> list[dict[str, str]]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    shared = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "WORLD_SIZE": str(size),
        "LOCAL_WORLD_SIZE": str(size),
        "OMP_NUM_THREADS": str(max(torch.get_num_threads() // size, 1)),
        "PYTHONPATH": os.pathsep.join(sys.path),  # for a user's own model
    }
    return [{**os.environ, **shared, "RANK": str(n), "LOCAL_RANK": str(n)} for n in range(size)]


def _watch(workers: list[subprocess.Popen[bytes]]) -> list[int | None]:
    """Wait until all have ended or one has failed. On a stop, all have time to save."""
    deadline = None
    while True:
        statuses = [worker.poll() for worker in workers]
        if deadline is None and (STOP.number or any(s in _STOP_STATUSES for s in statuses)):
            deadline = time.monotonic() + SECONDS_TO_SAVE
            for worker in workers:
                worker.terminate()
        failed = any(status and status not in _STOP_STATUSES for status in statuses)
        if None not in statuses or failed:
            return statuses
        if deadline is not None and time.monotonic() > deadline:
            return [-signal.SIGTERM if status is None else status for status in statuses]
        time.sleep(0.05)


def _first_failure(statuses: list[int | None], scratch: Path) -> BaseException:
    """The cause, and not the lost connections that follow from it on the other ranks."""
    for rank, status in enumerate(statuses):
        if status in _STOP_STATUSES:
            return Stopped(status - 128)
        if status and status < 0:
            return SquadxlError(
                f"Rank {rank} was ended by {signal.Signals(-status).name}, perhaps for lack of "
                "memory. Run the command again on the same folder to resume."
            )
    reports = [json.loads(path.read_text()) for path in sorted(scratch.glob("failure-*.json"))]
    if not reports:
        return WorkerCrashed(f"The ranks exited with the statuses {statuses}.")
    if reports[0]["plain"]:
        return SquadxlError(reports[0]["message"])
    return WorkerCrashed(f"{reports[0]['message']}\n\n{reports[0]['traceback']}")
