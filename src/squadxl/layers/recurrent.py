"""A two-way LSTM over padded rows."""

from jaxtyping import Bool, Float
from torch import Tensor, nn

from squadxl.layers.dropout import HiddenDropout
from squadxl.ops.lstm import lstm
from squadxl.ops.modes import uncompiled


class BiLSTM(nn.Module):
    """A bidirectional LSTM over right-padded rows.

    Called as `lstm(states, mask)` on [batch, tokens, input_width] and [batch, tokens]. It returns
    [batch, tokens, 2 * width], arbitrary at padding.

    Args:
        input_width: The width of the input.
        width: The hidden width of one direction.
        depth: The number of layers.
        dropout: The rate after each layer.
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
        layers = list(zip(self.forwards, self.backwards, strict=True))
        return uncompiled(lstm, states, mask, layers, self.dropout)
