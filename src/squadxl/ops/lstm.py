"""Two-way LSTM layers over padded rows."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from squadxl.ops.checks import checked_mask
from squadxl.ops.compiler import uncompiled
from squadxl.ops.kernels import library
from squadxl.ops.kernels import lstm as kernel
from squadxl.ops.linear import is_plain, project

Layers = Sequence[tuple[nn.Module, nn.Module]]  # each one's forward and backward direction
Between = Callable[[Tensor], Tensor]


def lstm(
    states: Float[Tensor, "batch tokens input"],
    mask: Bool[Tensor, "batch tokens"],
    layers: Layers,
    after_each: Between,
) -> Float[Tensor, "batch tokens output"]:
    """Never compiled: the compiler would unroll the loop over tokens."""
    return uncompiled(_lstm, states, mask, layers, after_each)


def _lstm(states: Tensor, mask: Tensor, layers: Layers, after_each: Between) -> Tensor:
    mask = checked_mask(mask, states, holes=False)
    plain = all(is_plain(direction, nn.LSTM) for layer in layers for direction in layer)
    if not (plain and library.can_run(states) and states.numel()):
        return _on_mirrored_rows(states, mask, layers, after_each)
    lengths = mask.sum(1)
    for ahead, behind in layers:
        states = after_each(_fused(ahead, behind, states, lengths))
    return states


def _fused(ahead: nn.Module, behind: nn.Module, states: Tensor, lengths: Tensor) -> Tensor:
    """Both directions at once, so that `states` is read once and has one gradient."""
    pairs = zip(ahead.parameters(), behind.parameters(), strict=True)
    from_input, from_hidden, input_bias, hidden_bias = map(torch.cat, pairs)
    inputs = project(states, lengths, from_input)
    return kernel.lstm(inputs, from_hidden, input_bias + hidden_bias, lengths)


def _on_mirrored_rows(states: Tensor, mask: Tensor, layers: Layers, after_each: Between) -> Tensor:
    """The numbers of packed sequences, on torch's much faster padded kernel."""
    batch, tokens = mask.shape
    time = torch.arange(tokens, device=mask.device)[:, None]
    mirrored = torch.where(mask.T, mask.sum(1) - 1 - time, time)
    order = (mirrored * batch + torch.arange(batch, device=mask.device)).flatten()

    states = states.transpose(0, 1).contiguous()
    for forwards, backwards in layers:
        ahead = _one_way(forwards, states)
        behind = _Mirror.apply(_one_way(backwards, _Mirror.apply(states, order)), order)
        states = after_each(torch.cat([ahead, behind], 2))
    return states.transpose(0, 1).contiguous()


def _one_way(layer: nn.Module, states: Tensor) -> Tensor:
    if not states.is_cpu and torch.get_autocast_dtype("cuda") == torch.bfloat16:
        # Autocast would hand cuDNN fp16 even here, where no loss scale protects small gradients.
        with torch.autocast("cuda", enabled=False):
            return layer(states.float())[0]
    return layer(states)[0]


class _Mirror(torch.autograd.Function):
    """A reordering that is its own inverse, so its gradient is a copy and not a slow scatter."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, order: Tensor) -> Tensor:
        ctx.order = order
        return states.flatten(0, 1).index_select(0, order).view(states.shape)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _Mirror.apply(gradient, ctx.order), None
