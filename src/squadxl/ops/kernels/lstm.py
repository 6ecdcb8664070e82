"""Both directions of an LSTM over padded rows. See lstm.cpp."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from squadxl.ops.kernels.library import add_parts, call, check_lengths, check_shapes


def lstm(inputs: Tensor, weight: Tensor, bias: Tensor, lengths: Tensor) -> Tensor:
    """`inputs` has been through the input weights. All hold the forward direction's gates first."""
    check_lengths(lengths, inputs)
    width = weight.shape[-1]
    check_shapes(
        "LSTM",
        inputs=(inputs, (*inputs.shape[:2], 8 * width)),
        weight=(weight, (8 * width, width)),
        bias=(bias, (8 * width,)),
    )
    weights = (weight.float(), bias.float())
    return _Recur.apply(inputs.contiguous(), *weights, lengths, torch.is_grad_enabled())


class _Recur(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor, lengths: Tensor, trains: bool
    ) -> Tensor:
        (batch, tokens, _), width = inputs.shape, weight.shape[1]
        out = inputs.new_empty(batch, tokens, 2 * width)
        gates = torch.empty_like(inputs) if trains else None
        cells = torch.empty_like(out, dtype=torch.float32) if trains else None
        threads = torch.get_num_threads()
        ctx.shares = min(threads // math.gcd(threads, 2), batch)
        ctx.fields = (min(threads, 2 * ctx.shares), ctx.shares, batch, tokens, width, lengths)
        tensors = (weight, bias, inputs, out, gates, cells)
        call("Lstm_forward", out.dtype, *ctx.fields, *tensors, None, None, None)
        ctx.save_for_backward(weight, out, gates, cells)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        weight, out, gates, cells = ctx.saved_tensors
        d_inputs, d_weight = torch.empty_like(gates), weight.new_empty(ctx.shares, *weight.shape)
        d_bias = weight.new_empty(ctx.shares, len(weight))
        tensors = (weight, None, d_inputs, out, gates, cells, gradient.contiguous())
        call("Lstm_backward", out.dtype, *ctx.fields, *tensors, d_weight, d_bias)
        return d_inputs, add_parts(d_weight), add_parts(d_bias), None, None
