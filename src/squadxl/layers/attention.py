"""Self-attention over a segment and its memory, with relative or absolute positions."""

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from squadxl.errors import SquadxlError
from squadxl.layers.masking import hidden_score
from squadxl.layers.matching import MATCH_LEVELS
from squadxl.layers.relations import FIRST_DISTANCE
from squadxl.layers.segments import Segments
from squadxl.ranges import Size, checked

Rows = Float[Tensor, "rows columns width"]
Heads = Float[Tensor, "heads rows columns head_width"]


def sinusoids(positions: Tensor, width: int) -> Tensor:
    frequencies = 10_000 ** (-torch.arange(0, width, 2, device=positions.device) / width)
    angles = positions[..., None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], -1)[..., :width]


class Attention(nn.Module):
    """What both kinds share. Each kind says how positions enter: `mark` and `score_relations`."""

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
        self.match_bonus = nn.Parameter(levels.repeat(heads, 2))  # each way, as in relations.py

    def mark(self, states: Rows, segments: Segments) -> Rows:
        """Write positions into the states that enter a block."""
        return states

    def score_relations(self, query: Heads, max_distance: int) -> Tensor:
        """Each query's score for each relation; `query` is already scaled."""
        return self._fixed_scores(max_distance, query.dtype).to(query.dtype)[:, None, None, :]

    def forward(self, states: Rows, segments: Segments) -> Rows:
        parts = self.norm(states).split(segments.group_sizes)
        results = []
        for rows, group in zip(parts, segments.groups, strict=True):
            memory = segments.remember(states, group)
            visible = torch.cat([self.norm(memory), rows], 1) if memory.shape[1] else rows
            results.append(self._read(rows, visible, group.relations, segments.max_distance))
        return self.output(torch.cat(results).flatten(2))

    def _read(
        self, rows: Tensor, visible: Tensor, relations: Tensor, max_distance: int
    ) -> Float[Tensor, "rows columns heads head_width"]:
        scale = self.head_width**-0.5  # put on the weights, which are far fewer than the queries
        query = self._split(F.linear(rows, self.query.weight * scale, self.query.bias * scale))
        key, value = self._split(self.key(visible)), self._split(self.value(visible))
        table = self.score_relations(query, max_distance).expand(*query.shape[:3], -1)
        if table.is_cuda:  # there the gradients of all far keys would add up in low precision
            table = table.float()
        bias = table.gather(3, relations.expand(self.heads, -1, -1, -1)).to(query.dtype)
        return _attend(query, key, value, bias).permute(1, 2, 0, 3)

    def _split(self, states: Tensor) -> Tensor:
        return states.unflatten(2, (self.heads, self.head_width)).permute(2, 0, 1, 3).contiguous()

    def _fixed_scores(self, max_distance: int, dtype: torch.dtype) -> Tensor:
        scores = F.pad(self.match_bonus, (0, 2 * max_distance + 1))
        return F.pad(scores, (1, 0), value=hidden_score(dtype))


class AbsoluteAttention(Attention):
    """Sinusoids of each token's position are added to the states, as in QANet."""

    def mark(self, states: Rows, segments: Segments) -> Rows:
        return states + sinusoids(segments.positions, self.width).to(states.dtype)


class RelativeAttention(Attention):
    """Transformer-XL's score: ((q + u)·k + (q + v)·r) / sqrt(head width).

    r is the projected sinusoid of the signed distance. The original's shift trick is right only
    under a causal mask, so distances are looked up instead. A question token and a context token
    have no distance: there r is learned, one for each direction and match level.
    """

    @checked
    def __init__(self, *, width: Size, heads: Size) -> None:
        super().__init__(width=width, heads=heads)
        self.distance = nn.Linear(width, width, bias=False)
        self.crossing = nn.Parameter(torch.randn(FIRST_DISTANCE - 1, width) * 0.1)
        self.v_minus_u = nn.Parameter(torch.zeros(heads, 1, self.head_width))

    def score_relations(self, query: Heads, max_distance: int) -> Tensor:
        distances = torch.arange(-max_distance, max_distance + 1, device=query.device)
        vectors = torch.cat([self.crossing, self.distance(sinusoids(distances, self.width))])
        vectors = (
            F.pad(vectors, (0, 0, 1, 0)).view(-1, self.heads, self.head_width).permute(1, 2, 0)
        )
        fixed = self._fixed_scores(max_distance, query.dtype)[:, None, :]
        fixed = fixed + self.v_minus_u @ vectors * self.head_width**-0.5
        return torch.baddbmm(fixed, query.flatten(1, 2), vectors).unflatten(1, query.shape[1:3])


def _attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
    if query.device.type == "cuda":
        return F.scaled_dot_product_attention(query, key, value, bias, scale=1.0)
    # The fused CPU kernel cannot give a gradient for the bias, and its fallback works in fp32.
    scores = torch.baddbmm(bias.flatten(0, 1), query.flatten(0, 1), key.flatten(0, 1).mT)
    return torch.bmm(scores.softmax(2), value.flatten(0, 1)).view(query.shape)
