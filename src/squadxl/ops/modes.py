"""Stepping out of autocast and of torch.compile."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar

import torch

_Result = TypeVar("_Result")


def full_precision(device: torch.device) -> AbstractContextManager[object]:
    """`meta` has no autocast of its own, and stands in for CUDA."""
    return torch.autocast("cuda" if device.type == "meta" else device.type, enabled=False)


def uncompiled(function: Callable[..., _Result], *arguments: object) -> _Result:
    """As a decorator, torch.compiler.disable would import the compiler into every program."""
    if torch.compiler.is_compiling():
        function = torch.compiler.disable(function)
    return function(*arguments)
