"""Dropout inside the network, which the `dropout=` choice never changes."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from squadxl.kernels import dropout, library


class _Keep(torch.autograd.Function):
    """states * keep * scale, in one pass each way. bf16 could not hold the scale in the mask."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, keep: Tensor, scale: float) -> Tensor:
        ctx.save_for_backward(keep)
        ctx.scale = scale
        return torch.addcmul(states.new_zeros(()), states, keep, value=scale)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Keep.apply(gradient, *ctx.saved_tensors, ctx.scale), None, None


class HiddenDropout(nn.Module):
    """Element dropout with cheap draws on a CPU, where drawing is the cost: a byte an element.

    There the rate is rounded to a multiple of 1/256, and survivors are scaled by the rounded rate.
    """

    def __init__(self, p: float) -> None:
        super().__init__()
        self.p = p

    def forward(self, states: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return states
        if states.device.type != "cpu":
            return F.dropout(states, self.p)
        dropped = min(max(round(self.p * 256), 1), 255)
        if library.can_run(states):
            return dropout.drop(states, dropped)
        draws = torch.empty(states.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        keep = draws.view(torch.uint8)[: states.numel()].view(states.shape).ge_(dropped)
        return _Keep.apply(states, keep.to(states.dtype), 256 / (256 - dropped))
