"""Muon's update of weight matrices. See muon.cpp."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from squadxl.ops.kernels.library import beats_torch_products, call


class Matrix(NamedTuple):
    weight: Tensor
    momentum: Tensor
    gradient: Tensor


class Rule(NamedTuple):
    """weight = decay * weight - rate * sqrt(its longer side) * the orthogonalised update."""

    momentum: float
    decay: float
    rate: float
    coefficients: tuple[float, float, float]
    steps: int
    dtype: torch.dtype  # of the products' factors


def can_update(matrix: Matrix) -> bool:
    fits = beats_torch_products(matrix.weight) and matrix.weight.ndim == 2
    return (
        fits
        and matrix.weight.numel() > 0
        and all(
            each.is_cpu
            and each.dtype == torch.float32
            and each.is_contiguous()
            and each.shape == matrix.weight.shape
            for each in matrix
        )
    )


def update(matrices: Sequence[Matrix], rule: Rule) -> None:
    """Changes each weight and momentum in place. All must pass `can_update`."""
    if not all(map(can_update, matrices)):
        raise ValueError("The Muon kernel needs whole fp32 matrices on the CPU, each three alike")
    # The dearest go first, so that the threads end together.
    ordered = sorted(matrices, key=lambda each: -each.weight.numel() * min(each.weight.shape))
    table = torch.tensor([[*each.weight.shape, *map(Tensor.data_ptr, each)] for each in ordered])
    numbers = [rule.momentum, rule.decay, rule.rate, *rule.coefficients]
    settings, taken = torch.tensor(numbers, dtype=torch.float32), torch.tensor(0)
    sizes = (torch.get_num_threads(), len(ordered), rule.steps)
    call("Muon_forward", rule.dtype, *sizes, settings, table, taken)
    torch.autograd.graph.increment_version([each.weight for each in matrices])
