"""Element dropout with cheap draws on a CPU, where drawing is the cost: a byte an element."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from squadxl.ops.kernels import library


def dropout(states: Tensor, p: float) -> Tensor:
    """On a CPU the rate is rounded to a multiple of 1/256, and survivors are scaled by that."""
    if not states.is_cpu or torch.compiler.is_compiling():
        return F.dropout(states, p)
    dropped = min(max(round(p * 256), 1), 255)
    if library.can_run(states):
        return _Kernel.apply(states, torch.empty((), dtype=torch.int64).random_(), dropped)
    draws = torch.empty(states.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
    keep = draws.view(torch.uint8)[: states.numel()].view(states.shape).ge_(dropped)
    return _Keep.apply(states, keep.to(states.dtype), 256 / (256 - dropped))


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


class _Kernel(torch.autograd.Function):
    """Zeroes `dropped` of every 256 elements, and saves a seed in place of the mask."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, seed: Tensor, dropped: int) -> Tensor:
        ctx.save_for_backward(seed)
        ctx.dropped = dropped
        out = states.new_empty(states.shape)
        fields = (torch.get_num_threads(), out.numel(), dropped, seed, states.contiguous(), out)
        library.call("Dropout_forward", out.dtype, *fields)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Kernel.apply(gradient, *ctx.saved_tensors, ctx.dropped), None, None
