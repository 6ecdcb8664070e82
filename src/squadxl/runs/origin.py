"""What `evaluate` scored, so that a report can group its output as it groups runs."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from squadxl.data.examples import Dataset
from squadxl.errors import SquadxlError
from squadxl.files.atomic import write_json
from squadxl.runs.folder import RunFolder
from squadxl.runs.formats import check_stamp, read_json, stamp

ORIGIN = "evaluation.json"


def write_origin(folder: Path, models: Sequence[Path], dataset: Dataset) -> None:
    """An ensemble, a checkpoint or an export has no one run's settings and seed."""
    run, described = RunFolder(models[0]), None
    with suppress(SquadxlError):  # a model may be whole where its run's other files are not
        if len(models) == 1 and run.record().get("status") == "finished":
            described = {"record": run.record(), "config": run.config()}
    data = {"path": str(dataset.path.absolute()), "sha256": dataset.sha256}
    origin = {"models": list(map(str, models)), "data": data, "run": described}
    write_json(folder / ORIGIN, stamp("evaluation") | origin)


def read_origin(folder: Path) -> dict[str, Any] | None:
    path = folder / ORIGIN
    return check_stamp(read_json(path), "evaluation", path) if path.exists() else None
