"""A convolution of each channel along padded rows. See depthwise.cpp."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from squadxl.ops.kernels.library import call, check_lengths, check_shapes


def depthwise(states: Tensor, weight: Tensor, lengths: Tensor, behind: int) -> Tensor:
    """`weight` is [width, taps], and its first tap reads `behind` tokens back."""
    check_lengths(lengths, states)
    check_shapes("depthwise", weight=(weight, (states.shape[2], weight.shape[-1])))
    if not 0 <= behind < weight.shape[1]:
        raise ValueError(f"A filter of {weight.shape[1]} taps cannot read {behind} tokens back")
    return _Convolve.apply(states.contiguous(), weight.T.float().contiguous(), lengths, behind)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, lengths: Tensor, behind: int) -> Tensor:
        ctx.parts = torch.get_num_threads()
        ctx.fields = (ctx.parts, *states.shape, len(weight), behind, lengths)
        out = torch.empty_like(states)
        call("Depthwise_forward", out.dtype, *ctx.fields, states, weight, out, None, None)
        ctx.save_for_backward(states, weight)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        states, weight = ctx.saved_tensors
        d_states, d_weight = torch.empty_like(states), weight.new_empty(ctx.parts, *weight.shape)
        outputs = (gradient.contiguous(), d_states, d_weight)
        call("Depthwise_backward", states.dtype, *ctx.fields, states, weight, *outputs)
        return d_states, d_weight.sum(0), None, None
