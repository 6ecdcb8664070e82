"""Muon's update of weight matrices."""

import math
from collections import defaultdict
from typing import NamedTuple

import torch
from torch import Tensor

from squadxl.ops.kernels import library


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
    dtype: torch.dtype  # of the matmuls' inputs


def muon_update(matrices: list[Matrix], rule: Rule) -> None:
    """Changes each weight and momentum in place."""
    fused: list[Matrix] = []
    others: list[Matrix] = []
    for matrix in matrices:
        (fused if _fits_kernel(matrix) else others).append(matrix)
    if fused:
        _update_on_kernel(fused, rule)
    if others:
        _update_in_torch(others, rule)


def _fits_kernel(matrix: Matrix) -> bool:
    weight = matrix.weight
    if not library.beats_torch_matmul(weight) or weight.ndim != 2 or weight.numel() == 0:
        return False
    alike = all(each.dtype == torch.float32 and each.shape == weight.shape for each in matrix)
    return alike and all(each.is_cpu and each.is_contiguous() for each in matrix)


def _update_on_kernel(matrices: list[Matrix], rule: Rule) -> None:
    # The costliest go first, so that the threads end together.
    ordered = sorted(matrices, key=lambda each: -each.weight.numel() * min(each.weight.shape))
    table = torch.tensor([[*each.weight.shape, *map(Tensor.data_ptr, each)] for each in ordered])
    numbers = [rule.momentum, rule.decay, rule.rate, *rule.coefficients]
    settings, taken = torch.tensor(numbers, dtype=torch.float32), torch.tensor(0)
    sizes = (torch.get_num_threads(), len(ordered), rule.steps)
    library.call("Muon_forward", rule.dtype, *sizes, settings, table, taken)
    torch.autograd.graph.increment_version([each.weight for each in matrices])


def _update_in_torch(matrices: list[Matrix], rule: Rule) -> None:
    """A few operations for each shape, however many matrices have it."""
    weights, momenta, gradients = map(list, zip(*matrices, strict=True))
    torch._foreach_lerp_(momenta, gradients, 1 - rule.momentum)
    directions = torch._foreach_lerp(gradients, momenta, rule.momentum)
    torch._foreach_mul_(weights, rule.decay)
    by_shape: dict[torch.Size, list[int]] = defaultdict(list)
    for index, weight in enumerate(weights):
        by_shape[weight.shape].append(index)
    for shape, alike in by_shape.items():
        updates = _orthogonalize(torch.stack([directions[index] for index in alike]), rule)
        size = rule.rate * math.sqrt(max(shape))
        torch._foreach_add_([weights[index] for index in alike], updates.unbind(), alpha=-size)


def _orthogonalize(matrices: Tensor, rule: Rule) -> Tensor:
    """Push each matrix's singular values toward one, by Newton-Schulz iteration."""
    norms = matrices.norm(dim=(1, 2), keepdim=True).clamp_(min=1e-7)
    x = torch.div(matrices, norms, out=torch.empty_like(matrices, dtype=rule.dtype))
    tall = x.shape[1] > x.shape[2]
    a, b, c = rule.coefficients
    for _ in range(rule.steps):
        gram = x.mT @ x if tall else x @ x.mT
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        x = torch.baddbmm(x, *((x, factor) if tall else (factor, x)), beta=a)
    return x.to(matrices.dtype)
