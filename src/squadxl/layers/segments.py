"""Cutting texts into segments, so that a layer can read all of them at once.

Each segment becomes a row: [prefix; the segment's tokens; padding]. The prefix is optional, and
each of an example's rows has its own copy. A row's memory is the text just before its segment.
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


class Prefix(NamedTuple):
    lengths: Int[Tensor, " batch"]  # on the CPU
    matches: Int[Tensor, "batch tokens prefix"]


@dataclass(frozen=True)
class Segments:
    """Where each token of a batch lies among the rows, and what it may attend to."""

    mask: Bool[Tensor, "rows columns"]
    positions: Int[Tensor, "rows columns"]  # within the prefix, or within the whole text
    relations: Int[Tensor, "rows columns keys"]  # the keys are the memory, then the row
    max_distance: int  # longer distances count as this one
    causal: bool
    example: Int[Tensor, " rows"]
    source: Int[Tensor, "rows columns"]  # into the flattened [prefix; text]
    target: Int[Tensor, "batch tokens"]  # into the flattened rows
    memory: Int[Tensor, "rows memory"]  # into the flattened rows

    def split(
        self,
        text: Float[Tensor, "batch tokens width"],
        prefix: Float[Tensor, "batch prefix width"] | None = None,
    ) -> Float[Tensor, "rows columns width"]:
        return _take(text if prefix is None else torch.cat([prefix, text], 1), self.source)

    def join(self, rows: Float[Tensor, "rows columns width"]) -> Float[Tensor, "batch n width"]:
        """The text's tokens in their first order, without the prefixes."""
        return _take(rows, self.target)

    def remember(self, rows: Float[Tensor, "rows columns width"]) -> Float[Tensor, "rows m width"]:
        """Each row's memory, through which no gradient passes."""
        return _take(rows.detach(), self.memory)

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
        counts = _ceil_divide(lengths, self.segment_length or tokens).clamp(min=1)
        size = _ceil_divide(lengths, counts).clamp(min=1)
        first_row = counts.cumsum(0) - counts
        example = torch.arange(batch).repeat_interleave(counts)
        start = (torch.arange(len(example)) - first_row[example]) * size[example]
        columns = _round_up((lead + size).max())
        reach = _round_up(start.max())

        def locate(examples: Tensor, positions: Tensor) -> Tensor:
            row = first_row[examples] + positions // size[examples]
            place = row * columns + lead[examples] + positions % size[examples]
            return place * ((positions >= 0) & (positions < lengths[examples]))

        def send(tensor: Tensor) -> Tensor:
            return tensor.to(mask.device, non_blocking=True)

        owner, column = example[:, None], torch.arange(columns)
        in_text = column >= lead[owner]
        positions = torch.where(in_text, start[:, None] + column - lead[owner], column)
        real = ~in_text | (positions < (start[:, None] + size[owner]).minimum(lengths[owner]))
        source = (owner * (prefix_width + tokens) + prefix_width * in_text + positions) * real
        remembered = start[:, None] + torch.arange(-min(self.memory_length, reach), 0)

        row = Places(send(positions), send(in_text), send(real))
        memory = Places(
            send(remembered), send(torch.ones_like(remembered).bool()), send(remembered >= 0)
        )
        matches = None if prefix is None else prefix.matches
        max_distance = min(self.max_distance, columns + remembered.shape[1])
        return Segments(
            mask=row.real,
            positions=row.positions,
            relations=relate(row, memory, send(example), matches, self.causal, max_distance),
            max_distance=max_distance,
            causal=self.causal,
            example=send(example),
            source=send(source),
            target=send(locate(torch.arange(batch)[:, None], torch.arange(tokens))),
            memory=send(locate(owner, remembered)),
        )


def _ceil_divide(value: Tensor, divisor: Tensor | int) -> Tensor:
    return (value + divisor - 1) // divisor


def _round_up(length: Tensor) -> int:
    return int(_ceil_divide(length, _ROW_MULTIPLE)) * _ROW_MULTIPLE


def _take(states: Tensor, index: Tensor) -> Tensor:
    return F.embedding(index, states.flatten(0, 1))
