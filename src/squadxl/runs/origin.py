"""What `evaluate` scored, so that a report can group its output as it groups runs."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from squadxl.data.examples import Dataset
from squadxl.errors import SquadxlError
from squadxl.files.atomic import write_json
from squadxl.runs.folder import RunFolder
from squadxl.runs.formats import check_stamp, read_json, stamp

if TYPE_CHECKING:
    from squadxl.runs.checkpoint import Checkpoint

ORIGIN = "evaluation.json"


def write_origin(
    folder: Path, models: Sequence[Path], checkpoints: Sequence["Checkpoint"], dataset: Dataset
) -> None:
    """An ensemble, a checkpoint or an export has no one run's settings and seed."""
    run, described = RunFolder(models[0]), None
    with suppress(SquadxlError):  # a model may be whole where its run's other files are not
        if len(models) == 1 and run.record().get("status") == "finished":
            described = {"record": run.record(), "config": run.config()}
    data = {"path": str(dataset.path.absolute()), "sha256": dataset.sha256}
    encoders = (each.metadata.architecture.encoder for each in checkpoints)
    origin = {
        "models": list(map(str, models)),
        "weights": [each.weights_digest for each in checkpoints],
        "encoders": [each and {"name": each.name, "revision": each.revision} for each in encoders],
        "data": data,
        "run": described,
    }
    write_json(folder / ORIGIN, stamp("evaluation") | origin)


def read_origin(folder: Path) -> dict[str, Any] | None:
    path = folder / ORIGIN
    return check_stamp(read_json(path), "evaluation", path) if path.exists() else None
