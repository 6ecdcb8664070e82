"""The optimisers and the learning-rate schedule."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from squadxl.hardware import DTYPES
from squadxl.kernels import muon
from squadxl.training.settings import OptimSettings

_THINNEST_MATRIX = 16
_LSTM_GATES = 4
_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315), 5  # coefficients and steps


class Muon(torch.optim.AdamW):
    """Muon (Jordan et al. 2024) for groups marked `orthogonalize`, and AdamW for the others.

    One optimiser for both keeps Lightning's clipping and accumulation. Unlike torch.optim.Muon it
    works on all matrices of a shape at once, and in fp32 where bf16 would be emulated. Updates are
    scaled to AdamW's size, so both share one learning rate. In a group with `blocks`, each weight
    is a stack of that many matrices.
    """

    def __init__(self, groups: list[dict[str, Any]], *, dtype: torch.dtype, **adamw: Any) -> None:
        super().__init__(groups, **adamw)
        self.dtype = dtype

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            if group.get("orthogonalize"):
                self._step_matrices(group)
        super().step()
        return loss

    @torch.no_grad()
    def _step_matrices(self, group: dict[str, Any]) -> None:
        decay = 1 - group["lr"] * group["weight_decay"]
        rule = muon.Rule(_MOMENTUM, decay, 0.2 * group["lr"], *_NEWTON_SCHULZ, self.dtype)
        fused: list[muon.Matrix] = []
        by_shape: dict[torch.Size, list[muon.Matrix]] = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is None:
                continue
            if not (state := self.state[weight]):
                # AdamW expects a step count in every state that it loads.
                state.update(momentum=torch.zeros_like(weight), step=torch.zeros(()))
            whole = (weight, state["momentum"], weight.grad)
            for matrix in map(muon.Matrix, *(each.chunk(group.get("blocks", 1)) for each in whole)):
                (fused if muon.can_update(matrix) else by_shape[matrix.weight.shape]).append(matrix)
            weight.grad = None  # so that AdamW passes over it
        if fused:
            muon.update(fused, rule)
        for alike in by_shape.values():
            _update_alike(alike, rule)


def _update_alike(matrices: list[muon.Matrix], rule: muon.Rule) -> None:
    weights = [matrix.weight for matrix in matrices]
    updates = weights[0].new_empty(len(weights), *weights[0].shape)
    for (_, momentum, gradient), update in zip(matrices, updates, strict=True):
        momentum.lerp_(gradient, 1 - rule.momentum)
        torch.lerp(gradient, momentum, rule.momentum, out=update)
    size = rule.rate * math.sqrt(max(weights[0].shape))
    torch._foreach_mul_(weights, rule.decay)
    torch._foreach_add_(weights, _orthogonalize(updates, rule).unbind(), alpha=-size)


def _orthogonalize(matrices: Tensor, rule: muon.Rule) -> Tensor:
    """Push each matrix's singular values toward one, by Newton-Schulz iteration."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = (x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)).to(rule.dtype).contiguous()
    a, b, c = rule.coefficients
    for _ in range(rule.steps):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return (x.mT if tall else x).to(matrices.dtype, memory_format=torch.contiguous_format)


def make_optimizer(model: nn.Module, optim: OptimSettings, precision: str) -> torch.optim.Optimizer:
    tables = {id(each.weight) for each in model.modules() if isinstance(each, nn.Embedding)}
    lstms = [each for each in model.modules() if isinstance(each, nn.LSTM) and not each.proj_size]
    gated = {id(weight) for lstm in lstms for weight in lstm.parameters() if optim.split_gates}
    matrices: list[Tensor] = []
    gates: list[Tensor] = []
    others: list[Tensor] = []
    for weight in model.parameters():
        if weight.ndim != 2 or min(weight.shape) < _THINNEST_MATRIX or id(weight) in tables:
            others.append(weight)
        else:
            (gates if id(weight) in gated else matrices).append(weight)
    groups: list[dict[str, Any]] = [
        {"params": matrices, "weight_decay": optim.weight_decay, "orthogonalize": True},
        {"params": others, "weight_decay": 0.0},
    ]
    if gates:
        groups.append(groups[0] | {"params": gates, "blocks": _LSTM_GATES})
    if optim.algorithm == "adadelta":
        return torch.optim.Adadelta(groups, lr=optim.lr)
    # A fused optimiser takes gradients that fp16's loss scale is still in, which clipping cannot.
    adamw: dict[str, Any] = {"lr": optim.lr, "fused": None if precision == "16-mixed" else True}
    if optim.betas is not None:
        adamw["betas"] = optim.betas
    if optim.algorithm == "adamw":
        return torch.optim.AdamW(groups, **adamw)
    return Muon(groups, dtype=DTYPES["32-true" if precision == "16-mixed" else precision], **adamw)


def learning_rate(optim: OptimSettings, update: int, updates: int) -> float:
    """For the update with this index, from 0: a linear warm-up, then the schedule."""
    warmup = round(optim.warmup * updates) if optim.warmup < 1 else optim.warmup
    if update < warmup:
        return optim.lr * (update + 1) / warmup
    done = (update - warmup) / max(updates - warmup, 1)
    shapes = {"linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2, "constant": 1.0}
    return optim.lr * shapes[optim.schedule]
