"""One direction of an LSTM over padded rows. See lstm.cpp."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from squadxl.kernels.library import call, check_lengths


def recur(lstm: nn.Module, inputs: Tensor, lengths: Tensor, reverse: bool) -> Tensor:
    """`lstm` is a one-layer nn.LSTM, and `inputs` has been through its input weights."""
    check_lengths(lengths, inputs)
    _, from_hidden, input_bias, hidden_bias = lstm.parameters()
    weights = (from_hidden.float(), (input_bias + hidden_bias).float())
    return _Recur.apply(inputs.contiguous(), *weights, lengths, reverse, torch.is_grad_enabled())


class _Recur(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        inputs: Tensor,
        weight: Tensor,
        bias: Tensor,
        lengths: Tensor,
        reverse: bool,
        trains: bool,
    ) -> Tensor:
        out = inputs.new_empty(*inputs.shape[:2], weight.shape[1])
        gates = torch.empty_like(inputs) if trains else None
        cells = torch.empty_like(out, dtype=torch.float32) if trains else None
        ctx.parts = min(torch.get_num_threads(), len(inputs))
        ctx.fields = (ctx.parts, *out.shape, reverse, lengths)
        tensors = (weight, bias, inputs, out, gates, cells)
        call("Lstm_forward", out.dtype, *ctx.fields, *tensors, None, None, None)
        ctx.save_for_backward(weight, out, gates, cells)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        weight, out, gates, cells = ctx.saved_tensors
        d_inputs, previous = torch.empty_like(gates), torch.empty_like(out)
        d_bias = weight.new_empty(ctx.parts, len(weight))
        tensors = (weight, None, d_inputs, out, gates, cells, gradient.contiguous())
        call("Lstm_backward", out.dtype, *ctx.fields, *tensors, previous, d_bias)
        d_weight = d_inputs.flatten(0, 1).T @ previous.flatten(0, 1)
        return d_inputs, d_weight.float(), d_bias.sum(0), None, None, None
