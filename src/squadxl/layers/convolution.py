"""Depthwise-separable convolution along a row of tokens."""

from torch import nn

from squadxl.layers.segments import Rows, Segments
from squadxl.ops.depthwise import depthwise
from squadxl.ops.linear import linear


class SeparableConvolution(nn.Module):
    """Normalise, mix each channel along the row, then mix the channels."""

    def __init__(self, *, width: int, kernel_size: int) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.norm = nn.LayerNorm(width)
        # Two-dimensional, because channels-last kernels then read the rows as they lie.
        self.depthwise = nn.Conv2d(width, width, (1, kernel_size), groups=width, bias=False)
        self.pointwise = nn.Linear(width, width)

    def forward(self, states: Rows, segments: Segments) -> Rows:
        left_pad = self.kernel_size - 1 if segments.causal else self.kernel_size // 2
        states, lengths = self.norm(states), segments.lengths
        mixed = depthwise(states, self.depthwise, segments.mask, lengths, left_pad)
        return linear(self.pointwise, mixed, lengths, relu=True)
