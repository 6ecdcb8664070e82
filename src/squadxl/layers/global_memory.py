"""A memory that reaches over the whole context, both ways, at a cost linear in its length."""

import torch
from torch import nn
from torch.nn import functional as F

from squadxl.layers.segments import Rows, Segments


class GlobalMemory(nn.Module):
    """Tells each segment's copy of the question what the other copies have found.

    For each token of the prefix, x is its normalised state in this segment, and m the elementwise
    maximum of x over the example's segments. Called as `layer(states, segments)`, it adds W(m - x)
    to the prefix. So a context of one segment is left as it was.

    Args:
        width: The model's width.
    """

    def __init__(self, *, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, bias=False)  # a bias would cancel in m - x
        self.project = nn.Linear(width, width, bias=False)

    def forward(self, states: Rows, segments: Segments) -> Rows:
        assert segments.matches is not None, "the segments have no prefix"
        examples, _, longest = segments.matches.shape
        prefix = states[:, :longest]
        columns = torch.arange(prefix.shape[1], device=states.device)
        real = (columns < segments.prefix_len[:, None])[:, :, None]
        own = self.norm(prefix.float())
        index = segments.example[:, None, None].expand_as(own)
        highest = own.new_zeros(examples + 1, *own.shape[1:])  # the last is the filler rows'
        highest = highest.scatter_reduce(0, index, own, "amax", include_self=False)
        update = self.project((highest.gather(0, index) - own) * real).to(states.dtype)
        return states + F.pad(update, (0, 0, 0, states.shape[1] - prefix.shape[1]))
