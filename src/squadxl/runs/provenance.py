"""What produced a run: versions, commit and hardware."""

import platform
import subprocess
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from squadxl.kernels import library

_PACKAGES = ("squadxl", "torch", "pytorch-lightning", "hydra-core", "spacy", "numpy")


def describe_machine(device: torch.device) -> dict[str, Any]:
    on_gpu = device.type == "cuda"
    return {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"python": platform.python_version(), **{p: version(p) for p in _PACKAGES}},
        "commit": _commit(),
        "hardware": {
            "system": f"{platform.system()} {platform.machine()}",
            "cpu": torch.cpu.get_capabilities().get("cpu_name"),
            "threads": torch.get_num_threads(),
            "kernels": not on_gpu and library.can_run(torch.empty(0)),
            "gpu": torch.cuda.get_device_name(device) if on_gpu else None,
        },
    }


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
