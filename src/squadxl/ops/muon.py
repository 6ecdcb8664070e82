"""Muon's update of weight matrices."""

import math
from collections import defaultdict

import torch
from torch import Tensor

from squadxl.ops.kernels.muon import Matrix, Rule, can_update, update

__all__ = ["Matrix", "Rule", "muon_update"]


def muon_update(matrices: list[Matrix], rule: Rule) -> None:
    """Changes each weight and momentum in place."""
    fused: list[Matrix] = []
    others: list[Matrix] = []
    for matrix in matrices:
        (fused if matrix.weight.is_cpu and can_update(matrix) else others).append(matrix)
    if fused:
        update(fused, rule)
    if others:
        _update_in_torch(others, rule)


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
