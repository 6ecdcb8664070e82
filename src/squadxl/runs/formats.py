"""Versions of what squadxl stores. Raise one when its format changes, and add a migration."""

import json
from pathlib import Path
from typing import Any

from squadxl.errors import SquadxlError, first_line
from squadxl.runs.migrations import migrate

VERSIONS = {"run": 1, "checkpoint": 3, "export": 3, "scores": 3, "evaluation": 1, "bundle": 2}


def stamp(kind: str) -> dict[str, Any]:
    return {"format": f"squadxl {kind}", "format_version": VERSIONS[kind]}


def check_stamp(stored: object, kind: str, path: Path) -> dict[str, Any]:
    """What was read from `path`, in today's format."""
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
    return migrate(kind, stored, path)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise damaged(path, first_line(error)) from error


def damaged(path: Path, cause: str) -> SquadxlError:
    return SquadxlError(f"{path} is damaged ({cause}). Copy it again from where it was made.")
