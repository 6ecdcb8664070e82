"""Self-attention over a segment and its memory, with relative or absolute positions."""

from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from squadxl.errors import SquadxlError
from squadxl.layers.segments import Rows, Segments
from squadxl.ops.attention import Projections, Terms, attention
from squadxl.ops.linear import linear
from squadxl.ops.modes import full_precision
from squadxl.ops.relations import FIRST_DISTANCE, MATCH_LEVELS
from squadxl.ranges import Size, checked


def sinusoids(positions: Tensor, width: int) -> Tensor:
    frequencies = 10_000 ** (-torch.arange(0, width, 2, device=positions.device) / width)
    angles = positions[..., None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], -1)[..., :width]


def _distance_sinusoids(max_distance: int, width: int, device: torch.device) -> Tensor:
    return sinusoids(torch.arange(-max_distance, max_distance + 1, device=device), width)


@lru_cache(maxsize=64)
def _cached_sinusoids(max_distance: int, width: int, device: torch.device) -> Tensor:
    with torch.inference_mode(False):  # training may use it later
        return _distance_sinusoids(max_distance, width, device)


class Attention(nn.Module):
    """Multi-head self-attention over a segment and its memory. The base class has no positions.

    Called as `layer(states, segments)`, from and to [rows, columns, width]. It normalises its own
    input. A subclass brings in positions by overriding `add_positions` or `relation_terms`.

    Args:
        width: The model's width.
        heads: The number of heads, which must divide `width`.
    """

    @checked
    def __init__(self, *, width: Size, heads: Size) -> None:
        super().__init__()
        if width % heads:
            raise SquadxlError(
                f"model.width={width} is not a multiple of model.heads={heads}. "
                f"Change one of them, such as model.width={-(-width // heads) * heads}."
            )
        self.width, self.heads, self.head_width = width, heads, width // heads
        self.norm = nn.LayerNorm(width)
        self.query = nn.Linear(width, width)  # its bias is Transformer-XL's u
        self.key = nn.Linear(width, width, bias=False)
        self.value = nn.Linear(width, width, bias=False)
        self.output = nn.Linear(width, width, bias=False)
        levels = torch.arange(MATCH_LEVELS, dtype=torch.float32)
        self.match_bonus = nn.Parameter(levels.repeat(heads, 2))  # TO_PREFIX, then TO_TEXT

    def add_positions(self, states: Rows, segments: Segments) -> Rows:
        """Add position information to a block's input. The default adds none."""
        return states

    def relation_terms(self, max_distance: int) -> tuple[Tensor, Tensor]:
        """For each relation, r [heads, relations, head width] and b [heads, relations]."""
        fixed = F.pad(self.match_bonus, (1, 2 * max_distance + 1))
        return fixed.new_zeros(*fixed.shape, self.head_width), fixed

    def forward(self, states: Rows, segments: Segments) -> Rows:
        layers = Projections(self.norm, self.query, self.key, self.value)
        terms = Terms(*self.relation_terms(segments.max_distance))
        return linear(self.output, attention(states, layers, terms, segments), segments.lengths)


class AbsoluteAttention(Attention):
    """Adds the sinusoid of each token's position to the block's input, as in QANet.

    The arguments and the call are those of `Attention`.
    """

    def add_positions(self, states: Rows, segments: Segments) -> Rows:
        return states + sinusoids(segments.positions, self.width).to(states.dtype)


class RelativeAttention(Attention):
    """Transformer-XL's score: ((q + u)·k + (q + v)·r) / sqrt(head width).

    r is the projected sinusoid of the signed distance. The original's shift trick is right only
    under a causal mask, so distances are looked up instead. A question token and a context token
    have no distance: there r is learned, one for each direction and match level.

    The arguments and the call are those of `Attention`.
    """

    @checked
    def __init__(self, *, width: Size, heads: Size) -> None:
        super().__init__(width=width, heads=heads)
        self.distance = nn.Linear(width, width, bias=False)
        self.crossing = nn.Parameter(torch.randn(FIRST_DISTANCE - 1, width) * 0.1)
        self.v_minus_u = nn.Parameter(torch.zeros(heads, 1, self.head_width))

    def relation_terms(self, max_distance: int) -> tuple[Tensor, Tensor]:
        table = _distance_sinusoids if torch.compiler.is_compiling() else _cached_sinusoids
        with full_precision(self.crossing.device):  # so small that casts would cost more
            distances = self.distance(table(max_distance, self.width, self.crossing.device))
        hidden = self.crossing[:1].detach()  # a placeholder: masked keys are never scored
        vectors = torch.cat([hidden, self.crossing, distances])
        vectors = vectors.view(-1, self.heads, self.head_width).transpose(0, 1)
        bonus = F.pad(self.match_bonus, (1, 2 * max_distance + 1))
        return vectors, bonus.add((self.v_minus_u * vectors).sum(2), alpha=self.head_width**-0.5)
