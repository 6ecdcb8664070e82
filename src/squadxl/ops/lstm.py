"""Two-way LSTM layers over padded rows."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from squadxl.ops.kernels import library
from squadxl.ops.linear import is_plain, project
from squadxl.ops.masks import checked_mask

Layers = Sequence[tuple[nn.Module, nn.Module]]  # each one's forward and backward direction


def lstm(
    states: Float[Tensor, "batch tokens input"],
    mask: Bool[Tensor, "batch tokens"],
    layers: Layers,
    dropout: nn.Module,
) -> Float[Tensor, "batch tokens output"]:
    """Call it through `uncompiled`: the compiler would unroll the loop over tokens."""
    mask = checked_mask(mask, states, holes=False)
    plain = all(is_plain(direction, nn.LSTM) for layer in layers for direction in layer)
    if not (plain and library.can_run(states) and states.numel()):
        return _in_torch(states, mask, layers, dropout)
    lengths = mask.sum(1)
    for forwards, backwards in layers:
        states = dropout(_on_kernel(forwards, backwards, states, lengths))
    return states


def _on_kernel(
    forwards: nn.Module, backwards: nn.Module, states: Tensor, lengths: Tensor
) -> Tensor:
    """Both directions at once, so that `states` is read once and has one gradient."""
    pairs = zip(forwards.parameters(), backwards.parameters(), strict=True)
    from_input, from_hidden, input_bias, hidden_bias = map(torch.cat, pairs)
    inputs = project(states, lengths, from_input)
    bias, width = (input_bias + hidden_bias).float(), from_hidden.shape[-1]
    library.check_shapes(
        "LSTM",
        inputs=(inputs, (*inputs.shape[:2], 8 * width)),
        weight=(from_hidden, (8 * width, width)),
        bias=(bias, (8 * width,)),
    )
    trains = torch.is_grad_enabled()
    return _Kernel.apply(inputs.contiguous(), from_hidden.float(), bias, lengths, trains)


def _in_torch(states: Tensor, mask: Tensor, layers: Layers, dropout: nn.Module) -> Tensor:
    """Equal to packed sequences but much faster: each row is reversed within its length."""
    batch, tokens = mask.shape
    time = torch.arange(tokens, device=mask.device)[:, None]
    reversed_time = torch.where(mask.T, mask.sum(1) - 1 - time, time)
    order = (reversed_time * batch + torch.arange(batch, device=mask.device)).flatten()

    states = states.transpose(0, 1).contiguous()
    for forwards, backwards in layers:
        from_left = _one_way(forwards, states)
        from_right = _Reverse.apply(_one_way(backwards, _Reverse.apply(states, order)), order)
        states = dropout(torch.cat([from_left, from_right], 2))
    return states.transpose(0, 1).contiguous()


def _one_way(layer: nn.Module, states: Tensor) -> Tensor:
    if not states.is_cpu and torch.get_autocast_dtype("cuda") == torch.bfloat16:
        # Autocast would hand cuDNN fp16 even here, where no loss scale protects small gradients.
        with torch.autocast("cuda", enabled=False):
            return layer(states.float())[0]
    return layer(states)[0]


class _Reverse(torch.autograd.Function):
    """A reordering that is its own inverse, so its gradient is a copy and not a slow scatter."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, order: Tensor) -> Tensor:
        ctx.order = order
        return states.flatten(0, 1).index_select(0, order).view(states.shape)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _Reverse.apply(gradient, ctx.order), None


class _Kernel(torch.autograd.Function):
    """`inputs` has been through the input weights. The forward direction's gates come first."""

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
        library.call("Lstm_forward", out.dtype, *ctx.fields, *tensors, None, None, None)
        ctx.save_for_backward(weight, out, gates, cells)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        weight, out, gates, cells = ctx.saved_tensors
        d_inputs, d_weight = torch.empty_like(gates), weight.new_empty(ctx.shares, *weight.shape)
        d_bias = weight.new_empty(ctx.shares, len(weight))
        tensors = (weight, None, d_inputs, out, gates, cells, gradient.contiguous())
        library.call("Lstm_backward", out.dtype, *ctx.fields, *tensors, d_weight, d_bias)
        return d_inputs, library.add_parts(d_weight), library.add_parts(d_bias), None, None
