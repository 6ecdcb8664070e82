"""A two-way LSTM over padded rows."""

from jaxtyping import Bool, Float
from torch import Tensor, nn

from squadxl.layers.dropout import HiddenDropout
from squadxl.ops.lstm import lstm
from squadxl.ops.modes import uncompiled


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
        layers = list(zip(self.forwards, self.backwards, strict=True))
        return uncompiled(lstm, states, mask, layers, self.dropout)
