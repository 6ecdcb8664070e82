"""Versions of what squadxl stores. Raise one when its format changes, and migrate the old."""

import json
from pathlib import Path
from typing import Any

from squadxl.errors import SquadxlError, first_line

# Format 2 of a model holds its vectors' centre and its language, which format 1 left implied.
# Format 3 reads whole questions, and knows the text that it was trained on.
# Format 2 of scores holds test sets, the names of files, and systems that are not runs.
VERSIONS = {"run": 1, "checkpoint": 3, "export": 3, "scores": 2, "evaluation": 1}


def stamp(kind: str) -> dict[str, Any]:
    return {"format": f"squadxl {kind}", "format_version": VERSIONS[kind]}


def check_stamp(stored: object, kind: str, path: Path) -> dict[str, Any]:
    if not isinstance(stored, dict) or stored.get("format") != f"squadxl {kind}":
        if kind == "scores":
            raise SquadxlError(f"{path} does not hold a run's scores. Give it another name.")
        raise SquadxlError(f"{path} is not a squadxl {kind}. Give a run, checkpoint or export.")
    version = stored.get("format_version")
    if not isinstance(version, int) or version < 1:
        raise damaged(path, "it has no format version")
    if version > VERSIONS[kind]:
        raise SquadxlError(
            f"{path} has format version {version}, and this squadxl reads up to "
            f"{VERSIONS[kind]}. Upgrade squadxl."
        )
    return stored


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise damaged(path, first_line(error)) from error


def damaged(path: Path, cause: str) -> SquadxlError:
    return SquadxlError(f"{path} is damaged ({cause}). Copy it again from where it was made.")
