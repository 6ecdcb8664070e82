"""A linear layer that skips padding. See linear.cpp."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from squadxl.ops.kernels.library import add_parts, autocast_dtype, call, check_lengths, check_shapes


def linear(
    states: Tensor, weight: Tensor, bias: Tensor | None, lengths: Tensor, relu: bool
) -> Tensor:
    """`states` is [rows, columns, inputs], and `weight` is [outputs, inputs]."""
    check_lengths(lengths, states)
    check_shapes("linear", weight=(weight, (len(weight), states.shape[2])))
    if bias is not None:
        check_shapes("linear", bias=(bias, weight.shape[:1]))
    states = states.to(autocast_dtype(states))
    bias = None if bias is None else bias.float()
    return _Project.apply(states.contiguous(), weight.float().contiguous(), bias, lengths, relu)


class _Project(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        lengths: Tensor,
        relu: bool,
    ) -> Tensor:
        ctx.parts = torch.get_num_threads()
        ctx.fields = (ctx.parts, *states.shape, len(weight), relu, lengths)
        out = states.new_empty(*states.shape[:2], len(weight))
        call("Linear_forward", out.dtype, *ctx.fields, states, weight, bias, out, *[None] * 4)
        ctx.save_for_backward(states, weight, bias, out if relu else None)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        states, weight, bias, _ = saved = ctx.saved_tensors
        d_states, d_weight = torch.empty_like(states), weight.new_empty(ctx.parts, *weight.shape)
        d_bias = weight.new_empty(ctx.parts, len(weight))
        outputs = (gradient.contiguous(), d_states, d_weight, d_bias)
        call("Linear_backward", states.dtype, *ctx.fields, *saved, *outputs)
        return (
            d_states,
            add_parts(d_weight),
            None if bias is None else add_parts(d_bias),
            None,
            None,
        )
