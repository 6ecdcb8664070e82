"""A two-way LSTM over padded rows."""

from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from squadxl.kernels import library, lstm
from squadxl.layers.hidden_dropout import HiddenDropout
from squadxl.layers.projecting import project


class BiLSTM(nn.Module):
    """Two one-way LSTMs a layer, the second on each row reversed within its length.

    `width` is that of one direction. Dropout follows each layer. Outputs at padding are arbitrary.
    """

    def __init__(
        self, *, input_width: int, width: int, depth: int = 1, dropout: float = 0.0
    ) -> None:
        super().__init__()
        inputs = [input_width] + [2 * width] * (depth - 1)
        self.forwards = nn.ModuleList(nn.LSTM(size, width) for size in inputs)
        self.backwards = nn.ModuleList(nn.LSTM(size, width) for size in inputs)
        self.dropout = HiddenDropout(dropout)

    def forward(
        self, states: Float[Tensor, "batch tokens input"], mask: Bool[Tensor, "batch tokens"]
    ) -> Float[Tensor, "batch tokens output"]:
        if not library.can_run(states):
            return self._on_mirrored_rows(states, mask)
        lengths = mask.sum(1)
        for forwards, backwards in zip(self.forwards, self.backwards, strict=True):
            states = self.dropout(_read_fused(forwards, backwards, states, lengths))
        return states

    def _on_mirrored_rows(self, states: Tensor, mask: Tensor) -> Tensor:
        """The numbers of packed sequences, on torch's much faster padded kernel."""
        batch, tokens = mask.shape
        time = torch.arange(tokens, device=mask.device)[:, None]
        mirrored = torch.where(mask.T, mask.sum(1) - 1 - time, time)
        order = (mirrored * batch + torch.arange(batch, device=mask.device)).flatten()

        states = states.transpose(0, 1).contiguous()
        for forwards, backwards in zip(self.forwards, self.backwards, strict=True):
            ahead = _read(forwards, states)
            behind = _Mirror.apply(_read(backwards, _Mirror.apply(states, order)), order)
            states = self.dropout(torch.cat([ahead, behind], 2))
        return states.transpose(0, 1).contiguous()


def _read_fused(ahead: nn.Module, behind: nn.Module, states: Tensor, lengths: Tensor) -> Tensor:
    """Both directions at once, so that `states` is read once and has one gradient."""
    pairs = zip(ahead.parameters(), behind.parameters(), strict=True)
    from_input, from_hidden, input_bias, hidden_bias = map(torch.cat, pairs)
    inputs = project(states, lengths, from_input)
    return lstm.recur(inputs, from_hidden, input_bias + hidden_bias, lengths)


def _read(layer: nn.Module, states: Tensor) -> Tensor:
    if states.is_cuda and torch.get_autocast_dtype("cuda") == torch.bfloat16:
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
