"""Layer normalisation over the last axis. See norm.cpp."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from squadxl.kernels.library import call


def normalise(states: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return _Normalise.apply(states.contiguous(), weight.float(), bias.float())


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.parts = torch.get_num_threads()
        ctx.fields = (ctx.parts, states.numel() // len(weight), len(weight))
        out = torch.empty_like(states)
        call("Norm_forward", out.dtype, *ctx.fields, states, weight, bias, out, None, None, None)
        ctx.save_for_backward(states, weight)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        states, weight = ctx.saved_tensors
        d_states, sums = torch.empty_like(states), weight.new_empty(2, ctx.parts, len(weight))
        outputs = (gradient.contiguous(), d_states, *sums)
        call("Norm_backward", states.dtype, *ctx.fields, states, weight, None, *outputs)
        return d_states, *sums.sum(1)
