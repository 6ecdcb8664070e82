"""Layers that act on each token alone: a block's feed-forward layer, and highway layers."""

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from squadxl.layers.segments import Rows, Segments
from squadxl.ops.linear import linear
from squadxl.ranges import Size, checked


class FeedForward(nn.Module):
    """`model/feed_forward=relu`: W2 relu(W1 x), where x is the layer-normalised input.

    Called as `layer(states, segments)`, from and to [rows, columns, width]. The block adds the
    result to its input.

    Args:
        width: The model's width.
        expansion: The hidden width, as a multiple of `width`.
    """

    @checked
    def __init__(self, *, width: Size, expansion: Size) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, expansion * width, bias=False)
        self.contract = nn.Linear(expansion * width, width, bias=False)

    def forward(self, states: Rows, segments: Segments) -> Rows:
        hidden = linear(self.expand, self.norm(states), segments.lengths, relu=True)
        return linear(self.contract, hidden, segments.lengths)


class SwiGLU(nn.Module):
    """`model/feed_forward=swiglu` (Shazeer 2020): W2 (silu(Wg x) * W1 x). Called as `FeedForward`.

    Args:
        width: The model's width.
        expansion: That of a `FeedForward` of about the same size. There are three matrices here,
            so the hidden width is 2/3 * expansion * width, to the nearest multiple of 8.
    """

    @checked
    def __init__(self, *, width: Size, expansion: Size) -> None:
        super().__init__()
        hidden_width = 8 * max(round(2 / 3 * expansion * width / 8), 1)
        self.norm = nn.LayerNorm(width)
        self.gate = nn.Linear(width, hidden_width, bias=False)
        self.expand = nn.Linear(width, hidden_width, bias=False)
        self.contract = nn.Linear(hidden_width, width, bias=False)

    def forward(self, states: Rows, segments: Segments) -> Rows:
        states, lengths = self.norm(states), segments.lengths
        hidden = F.silu(linear(self.gate, states, lengths)) * linear(self.expand, states, lengths)
        return linear(self.contract, hidden, lengths)


class Highway(nn.Module):
    """Highway layers (Srivastava et al. 2015): each mixes x and relu(Wx) by a learned gate.

    Args:
        width: The last axis of the input and the output, [..., width].
        depth: The number of layers.
    """

    def __init__(self, *, width: int, depth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(width, 2 * width) for _ in range(depth))

    def forward(self, states: Float[Tensor, "*any width"]) -> Float[Tensor, "*any width"]:
        row = states.reshape(1, -1, states.shape[-1])
        for layer in self.layers:
            gate, transformed = linear(layer, row).chunk(2, -1)
            row = torch.lerp(row.to(gate.dtype), transformed.relu(), gate.sigmoid())
        return row.view(states.shape)
