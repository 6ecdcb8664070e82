"""Cutting texts into segments, so that a layer can read all of them at once.

Each segment becomes a row: [prefix; the segment's tokens; padding]. The prefix is optional, and
each of an example's rows has its own copy. A row's memory is the text just before its segment.
All first segments come before all later ones, so that they can skip the memory that they lack.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn import functional as F

from squadxl.layers.relations import Places, relate
from squadxl.ranges import Count, Size, checked

# CPU kernels are compiled for each new shape, so rows come in few lengths.
_ROW_MULTIPLE = 8
_ROWS_AT_ONCE = 16


class Prefix(NamedTuple):
    lengths: Int[Tensor, " batch"]  # on the CPU
    matches: Int[Tensor, "batch tokens prefix"]


class Group(NamedTuple):
    """Neighbouring rows that attend to as many keys: their memory, then their own columns."""

    memory: Int[Tensor, "rows memory"]  # into the flattened rows
    relations: Int[Tensor, "rows columns keys"]


@dataclass(frozen=True)
class Segments:
    """Where each token of a batch lies among the rows, and what it may attend to."""

    mask: Bool[Tensor, "rows columns"]
    positions: Int[Tensor, "rows columns"]  # within the prefix, or within the whole text
    groups: tuple[Group, ...]
    max_distance: int  # longer distances count as this one
    causal: bool
    example: Int[Tensor, " rows"]
    source: Int[Tensor, "rows columns"]  # into the flattened [prefix; text]
    target: Int[Tensor, "batch tokens"]  # into the flattened rows

    @property
    def group_sizes(self) -> list[int]:
        return [len(group.memory) for group in self.groups]

    def split(
        self,
        text: Float[Tensor, "batch tokens width"],
        prefix: Float[Tensor, "batch prefix width"] | None = None,
    ) -> Float[Tensor, "rows columns width"]:
        return _take(text if prefix is None else torch.cat([prefix, text], 1), self.source)

    def join(self, rows: Float[Tensor, "rows columns width"]) -> Float[Tensor, "batch n width"]:
        """The text's tokens in their first order, without the prefixes."""
        return _take(rows, self.target)

    def remember(
        self, rows: Float[Tensor, "rows columns width"], group: Group
    ) -> Float[Tensor, "group memory width"]:
        """The memory of each row of the group, through which no gradient passes."""
        return _take(rows.detach(), group.memory)

    def average(self, per_row: Float[Tensor, "rows width"]) -> Float[Tensor, "batch width"]:
        """The mean over each example's rows."""
        stacked = F.pad(per_row.float(), (0, 1), value=1)
        sums = stacked.new_zeros(len(self.target), stacked.shape[1])
        sums = sums.index_add(0, self.example, stacked)
        return (sums[:, :-1] / sums[:, -1:]).to(per_row.dtype)


class Segmenter:
    """Plans a batch's segments. With `segment_length=None` each text is one segment.

    A text is cut into the fewest segments of at most `segment_length`, of near-equal length:
    140 tokens make 70 + 70 and not 128 + 12, which would be mostly padding.
    """

    @checked
    def __init__(
        self,
        *,
        segment_length: Size | None,
        memory_length: Count,
        max_distance: Size,
        causal: bool,
    ) -> None:
        self.segment_length = segment_length
        self.memory_length = memory_length
        self.max_distance = max_distance
        self.causal = causal

    def __call__(
        self,
        mask: Bool[Tensor, "batch tokens"],
        lengths: Int[Tensor, " batch"],
        prefix: Prefix | None = None,
    ) -> Segments:
        """`lengths` is on the CPU, where the shapes are worked out without waiting for a GPU."""
        batch, tokens = mask.shape
        prefix_width = 0 if prefix is None else prefix.matches.shape[2]
        lead = torch.zeros_like(lengths) if prefix is None else prefix.lengths
        cuts = _Cuts(lengths, lead, self.segment_length or tokens)
        owner, start, column = (
            cuts.example[:, None],
            cuts.start[:, None],
            torch.arange(cuts.columns),
        )

        in_text = column >= lead[owner]
        positions = torch.where(in_text, start + column - lead[owner], column)
        real = ~in_text | (positions < (start + cuts.size[owner]).minimum(lengths[owner]))
        source = (owner * (prefix_width + tokens) + prefix_width * in_text + positions) * real
        reach = min(self.memory_length, _round_up(start.max()))
        max_distance = min(self.max_distance, cuts.columns + reach)

        def send(tensor: Tensor) -> Tensor:
            return tensor.to(mask.device, non_blocking=True)

        places, example = Places(send(positions), send(in_text), send(real)), send(cuts.example)
        matches = None if prefix is None else prefix.matches

        def group(rows: slice, memory_length: int) -> Group:
            past = start[rows] + torch.arange(-memory_length, 0)
            memory = Places(send(past), send(torch.ones_like(past).bool()), send(past >= 0))
            own = Places(*(each[rows] for each in places))
            relations = relate(own, memory, example[rows], matches, self.causal, max_distance)
            return Group(send(cuts.locate(owner[rows], past)), relations)

        # In answering, a long document's rows attend a few at a time: their scores stay small.
        rows, first_rows = len(example), batch if reach else 0
        step = rows if torch.is_grad_enabled() else max(batch, _ROWS_AT_ONCE)
        parts = [(slice(batch), 0)] if reach else []
        parts += [(slice(at, at + step), reach) for at in range(first_rows, rows, step)]
        return Segments(
            mask=places.real,
            positions=places.positions,
            groups=tuple(group(*part) for part in parts),
            max_distance=max_distance,
            causal=self.causal,
            example=example,
            source=send(source),
            target=send(cuts.locate(torch.arange(batch)[:, None], torch.arange(tokens))),
        )


class _Cuts:
    """Which example and which tokens each row holds."""

    def __init__(self, lengths: Tensor, lead: Tensor, segment_length: int) -> None:
        self.lengths, self.lead = lengths, lead
        counts = _ceil_divide(lengths, segment_length).clamp(min=1)
        self.size = _ceil_divide(lengths, counts).clamp(min=1)
        self.columns = _round_up((lead + self.size).max())
        exists = torch.arange(int(counts.max()))[:, None] < counts
        number, self.example = exists.nonzero(as_tuple=True)
        self.start = number * self.size[self.example]
        self._row = exists.flatten().cumsum(0).view(exists.shape) - 1

    def locate(self, examples: Tensor, positions: Tensor) -> Tensor:
        """Where text tokens lie in the flattened rows; 0 for positions outside the text."""
        inside = (positions >= 0) & (positions < self.lengths[examples])
        positions, size = positions * inside, self.size[examples]
        row = self._row[positions // size, examples]
        return (row * self.columns + self.lead[examples] + positions % size) * inside


def _ceil_divide(value: Tensor, divisor: Tensor | int) -> Tensor:
    return (value + divisor - 1) // divisor


def _round_up(length: Tensor) -> int:
    return int(_ceil_divide(length, _ROW_MULTIPLE)) * _ROW_MULTIPLE


def _take(states: Tensor, index: Tensor) -> Tensor:
    return F.embedding(index, states.flatten(0, 1))
