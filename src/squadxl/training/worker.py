"""One rank of a job that `launching` started. It knows nothing of Hydra or of sweeps."""

import json
import os
import sys
import threading
import time
import traceback
from pathlib import Path


def main(orders: Path) -> int:
    threading.Thread(target=_end_with_launcher, daemon=True).start()
    # Imported only now, so that the launcher is watched during these slow seconds too.
    from squadxl.errors import SquadxlError
    from squadxl.files import write_json
    from squadxl.runs.folder import RunFolder
    from squadxl.training.fit import Fit
    from squadxl.training.inputs import prepare
    from squadxl.training.placement import Placement
    from squadxl.training.settings import Settings
    from squadxl.training.stopping import STOP, Stopped
    from squadxl.training.world import World

    job, world = json.loads(orders.read_text()), World.from_environment()
    settings, placement = Settings.parse(job["config"]), Placement(**job["placement"])
    try:
        with STOP.listening(), world.joined(placement.device(world)):
            Fit(settings, prepare(settings), RunFolder(Path(job["run"])), placement, world)()
    except Stopped as stopped:
        return stopped.exit_status
    except Exception as error:
        plain = isinstance(error, SquadxlError)
        failure = {
            "plain": plain,
            "message": str(error) if plain else f"Rank {world.rank}: {error!r}",
            "traceback": traceback.format_exc(),
        }
        write_json(orders.with_name(f"failure-{time.time_ns()}-{world.rank}.json"), failure)
        return 1
    return 0


def _end_with_launcher() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    status = main(Path(sys.argv[1]))
    sys.stderr.flush()
    os._exit(status)  # a clean exit could wait for ranks that are gone
