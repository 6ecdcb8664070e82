"""A highway layer's gated mix. See highway.cpp."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from squadxl.kernels.library import call


def mix(states: Tensor, projected: Tensor) -> Tensor:
    """`projected` holds each token's gates and then its transform, before their activations."""
    return _Mix.apply(states.to(projected.dtype).contiguous(), projected.contiguous())


class _Mix(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, projected: Tensor) -> Tensor:
        ctx.fields = (torch.get_num_threads(), states.shape[:-1].numel(), states.shape[-1])
        out = torch.empty_like(states)
        call("Highway_forward", out.dtype, *ctx.fields, states, projected, out, None, None)
        ctx.save_for_backward(states, projected)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        saved = ctx.saved_tensors
        found = tuple(torch.empty_like(each) for each in saved)
        call("Highway_backward", gradient.dtype, *ctx.fields, *saved, gradient.contiguous(), *found)
        return found
