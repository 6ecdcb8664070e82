"""One rank of a job that `ranks` started. It knows nothing of Hydra's command line or of sweeps."""

import json
import os
import signal
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any


def main(orders: Path) -> int:
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
    threading.Thread(target=_follow_launcher, daemon=True).start()
    # Imported only now, so that the launcher is followed during these slow seconds too.
    from squadxl.errors import SquadxlError
    from squadxl.files.atomic import write_json
    from squadxl.launch.job import train_rank
    from squadxl.runs.folder import RunFolder
    from squadxl.runtime.distributed import global_rank, process_group
    from squadxl.runtime.stopping import STOP, Stopped
    from squadxl.training.settings import Settings

    job = json.loads(orders.read_text())
    device = Settings.parse(job["config"]).trainer.place(job["devices"]).device
    report: dict[str, Any] = {"error": None}
    signal.signal(signal.SIGTERM, STOP.on_signal)  # also while the report is written
    try:
        with STOP.listening(), process_group(device):
            train_rank(job["config"], RunFolder(Path(job["run"])), job["devices"])
    except Stopped as stopped:
        report = {"error": "stopped", "signal": stopped.number}
    except SquadxlError as error:
        report = {"error": "plain", "message": str(error)}
    except Exception as error:
        message = f"Rank {global_rank()}: {error!r}\n\n{traceback.format_exc()}"
        report = {"error": "crashed", "message": message}
    write_json(orders.with_name(f"rank-{time.time_ns()}-{global_rank()}.json"), report)
    return int(report["error"] is not None)


def _follow_launcher() -> None:
    """torchrun gives each rank a session of its own, which a kill of the launcher would miss."""
    while os.read(sys.stdin.fileno(), 1):
        os.kill(os.getpid(), signal.SIGTERM)
    os._exit(1)


if __name__ == "__main__":
    status = main(Path(sys.argv[1]))
    sys.stderr.flush()
    if status:
        os._exit(status)  # a clean exit could wait for ranks that are gone
