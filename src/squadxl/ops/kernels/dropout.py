"""Element dropout that keeps a seed in place of its mask. See dropout.cpp."""

from typing import Any

import torch
from torch import Tensor

from squadxl.ops.kernels.library import call


def dropout(states: Tensor, dropped: int) -> Tensor:
    """Zeroes `dropped` of every 256 elements. The seed comes from torch's generator."""
    if not 0 < dropped < 256:
        raise ValueError(f"The dropout kernel drops from 1 to 255 of 256, not {dropped}")
    return _Drop.apply(states, torch.empty((), dtype=torch.int64).random_(), dropped)


class _Drop(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, seed: Tensor, dropped: int) -> Tensor:
        ctx.save_for_backward(seed)
        ctx.dropped = dropped
        out = states.new_empty(states.shape)
        fields = (torch.get_num_threads(), out.numel(), dropped, seed, states.contiguous(), out)
        call("Dropout_forward", out.dtype, *fields)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Drop.apply(gradient, *ctx.saved_tensors, ctx.dropped), None, None
