"""Muon's Newton-Schulz iteration. See polar.cpp."""

import torch
from torch import Tensor

from squadxl.kernels.library import call


def iterate(
    matrices: Tensor, coefficients: tuple[float, float, float], steps: int, dtype: torch.dtype
) -> Tensor:
    """`matrices` is [count, rows, columns], and `dtype` is that of the products' factors."""
    given = matrices.float().contiguous()
    out, parts = torch.empty_like(given), min(torch.get_num_threads(), len(given))
    polynomial = torch.tensor(coefficients, dtype=torch.float32)
    call("Polar_forward", dtype, parts, *given.shape, steps, polynomial, given, out)
    return out.to(matrices.dtype)
