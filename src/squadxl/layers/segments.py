"""Cutting texts into segments, so that a layer can read all of them at once.

Each segment becomes a row: [prefix; the segment's tokens; padding]. The prefix is optional, and
each of an example's rows has its own copy. A row's memory is the text just before its segment.
All first segments come before all later ones, so that they can skip the memory that they lack.
"""

from dataclasses import dataclass, fields
from functools import cached_property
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
    layout: Int[Tensor, "rows 5"]  # example, start, and the tokens in prefix, memory and segment
    first_rows: int  # these have no memory
    memory: Int[Tensor, "later_rows reach"]  # into the flattened rows
    matches: Int[Tensor, "batch tokens prefix"] | None
    max_distance: int  # longer distances count as this one
    causal: bool
    source: Int[Tensor, "rows columns"]  # into the flattened [prefix; text]
    target: Int[Tensor, "batch tokens"]  # into the flattened rows

    @property
    def example(self) -> Int[Tensor, " rows"]:
        return self.layout[:, 0]

    @cached_property
    def lengths(self) -> Int[Tensor, " rows"]:
        return self.mask.sum(1)

    @cached_property
    def relations(self) -> tuple[Tensor, Tensor]:
        """Of each query to each key, for the first rows and for the later ones."""
        (_, start, lead, _, _), device = self.layout[:, :, None].unbind(1), self.mask.device
        in_text = torch.arange(self.mask.shape[1], device=device) >= lead

        def group(rows: slice, reach: int) -> Tensor:
            past = start[rows] + torch.arange(-reach, 0, device=device)
            own = Places(self.positions[rows], in_text[rows], self.mask[rows])
            memory = Places(past, torch.ones_like(past).bool(), past >= 0)
            example = self.example[rows]
            return relate(own, memory, example, self.matches, self.causal, self.max_distance)

        later = slice(self.first_rows, None)
        return group(slice(self.first_rows), 0), group(later, self.memory.shape[1])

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
        self, rows: Float[Tensor, "rows columns width"]
    ) -> Float[Tensor, "later_rows reach width"]:
        """The memory of each later row, through which no gradient passes."""
        return _take(rows.detach(), self.memory)

    def turn(self, rows: Int[Tensor, " some"], seen: Tensor) -> "Segments":
        """Some rows, in rising order. Each turn leaves its states in `seen`, as memory."""
        later = rows[rows >= self.first_rows] - self.first_rows
        whole = {field.name: getattr(self, field.name) for field in fields(Segments)}
        part = {name: whole[name][rows] for name in ("mask", "positions", "layout", "source")}
        part |= {"first_rows": len(rows) - len(later), "memory": self.memory[later]}
        return _Turn(**whole | part, rows=rows, seen=seen)

    def average(self, per_row: Float[Tensor, "rows width"]) -> Float[Tensor, "batch width"]:
        """The mean over each example's rows."""
        stacked = F.pad(per_row.float(), (0, 1), value=1)
        sums = stacked.new_zeros(len(self.target), stacked.shape[1])
        sums = sums.index_add(0, self.example, stacked)
        return (sums[:, :-1] / sums[:, -1:]).to(per_row.dtype)


@dataclass(frozen=True)
class _Turn(Segments):
    rows: Tensor
    seen: Tensor

    def remember(self, rows: Tensor) -> Tensor:
        self.seen[self.rows] = rows.detach().to(self.seen.dtype)
        return _take(self.seen, self.memory)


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
        owner, start = cuts.example[:, None], cuts.start[:, None]
        column = torch.arange(cuts.columns)

        size = cuts.size[owner].minimum(lengths[owner] - start).clamp(min=0)
        in_text, real = column >= lead[owner], column < lead[owner] + size
        positions = torch.where(in_text, start + column - lead[owner], column)
        source = (owner * (prefix_width + tokens) + prefix_width * in_text + positions) * real
        reach = min(self.memory_length, _round_up(start.max()))
        past = start[batch:] + torch.arange(-reach, 0)

        def send(tensor: Tensor) -> Tensor:
            return tensor.to(mask.device, non_blocking=True)

        return Segments(
            mask=send(real),
            positions=send(positions),
            layout=send(torch.cat([owner, start, lead[owner], start.clamp(max=reach), size], 1)),
            first_rows=batch,
            memory=send(cuts.locate(owner[batch:], past)),
            matches=None if prefix is None else prefix.matches.long().contiguous(),
            max_distance=min(self.max_distance, cuts.columns + reach),
            causal=self.causal,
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
