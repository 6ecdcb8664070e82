"""What produced a run: versions, commit and hardware."""

import platform
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import torch

from squadxl.ops.kernels import library
from squadxl.runtime.hardware import cpu_name

_PACKAGES = (
    *("squadxl", "torch", "pytorch-lightning", "hydra-core"),
    *("spacy", "numpy", "transformers"),
)


def describe_machine(device: torch.device) -> dict[str, Any]:
    on_gpu = device.type == "cuda"
    return {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"python": platform.python_version(), **_versions()},
        "commit": _commit(),
        "hardware": {
            "system": f"{platform.system()} {platform.machine()}",
            "cpu": cpu_name(),
            "threads": torch.get_num_threads(),
            "kernels": not on_gpu and library.can_run(torch.empty(0)),
            "gpu": torch.cuda.get_device_name(device) if on_gpu else None,
        },
    }


def _versions() -> dict[str, str | None]:
    """None for what is not installed: training from a bundle needs no spaCy."""
    found: dict[str, str | None] = dict.fromkeys(_PACKAGES)
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found


def _commit() -> str | None:
    """Of squadxl's own checkout. An installed copy has none, whatever repository it lies in."""
    root = Path(__file__).parents[3]
    if not (root / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return (
            subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.strip() or None
        )
    except OSError:
        return None
