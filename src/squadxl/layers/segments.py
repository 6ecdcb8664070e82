"""Cutting texts into segments, so that a layer can read all of them at once.

Each segment becomes a row: [prefix; the segment's tokens; padding]. The prefix is optional, and
each of an example's rows has its own copy. A row's memory is the text just before its segment.
All first segments come before all later ones, so that they can skip the memory that they lack.
"""

from dataclasses import dataclass, field, fields
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn import functional as F

from squadxl.batch import Batch, SegmentPlan, send
from squadxl.data.batching.segment_plans import Cut, Cuts, SegmentSpec, plan_key, text_and_prefix
from squadxl.errors import SquadxlError, quote
from squadxl.ops.masks import check_match_levels
from squadxl.ops.modes import uncompiled
from squadxl.ops.relations import relate
from squadxl.ranges import Count, Size, checked

Rows = Float[Tensor, "rows columns width"]


class Prefix(NamedTuple):
    lengths: Int[Tensor, " batch"]  # on the CPU
    matches: Int[Tensor, "batch tokens prefix"]


@dataclass(frozen=True)
class Segments:
    """Where each token of a batch lies among the rows, and what it may attend to.

    A `Segmenter` makes it. Each row is one segment, [prefix; tokens; padding], and `mask` is True
    at its real tokens. `split` and `join` convert between a batch's texts and the rows.
    """

    mask: Bool[Tensor, "rows columns"]
    positions: Int[Tensor, "rows columns"]  # within the prefix, or within the whole text
    layout: Int[Tensor, "rows 5"]  # example, start, and the tokens in prefix, memory and segment
    first_rows: int  # these have no memory
    memory: Int[Tensor, "later_rows mem_len"]  # into the flattened rows
    matches: Int[Tensor, "batch tokens prefix"] | None
    max_distance: int  # longer distances count as this one
    causal: bool
    source: Int[Tensor, "rows columns"]  # into the flattened [prefix; text]
    target: Int[Tensor, "batch tokens"]  # into the flattened rows
    # Not cached_property, whose lock the compiler cannot trace.
    _cache: dict[str, Tensor] = field(default_factory=dict, init=False, repr=False)

    @property
    def example(self) -> Int[Tensor, " rows"]:
        """Each row's index in the batch. A filler row has the batch size."""
        return self.layout[:, 0]

    @property
    def prefix_len(self) -> Int[Tensor, " rows"]:
        return self.layout[:, 2]

    @property
    def lengths(self) -> Int[Tensor, " rows"]:
        if "lengths" not in self._cache:
            self._cache["lengths"] = self.mask.sum(1)
        return self._cache["lengths"]

    @property
    def relations(self) -> Int[Tensor, "rows columns keys"]:
        """Indices as in ops/relations.py. The keys are the memory, then the row itself."""
        if "relations" not in self._cache:
            settings = (self.memory.shape[1], self.matches, self.causal, self.max_distance)
            self._cache["relations"] = relate(self.mask, self.layout, *settings)
        return self._cache["relations"]

    def split(
        self,
        text: Float[Tensor, "batch tokens width"],
        prefix: Float[Tensor, "batch prefix width"] | None = None,
    ) -> Rows:
        """Gather the batch's tokens into rows, each behind a copy of its prefix."""
        return _take(text if prefix is None else torch.cat([prefix, text], 1), self.source)

    def join(self, rows: Rows) -> Float[Tensor, "batch n width"]:
        """Undo `split`: the text's tokens in their original order, without the prefixes."""
        return _take(rows, self.target)

    def get_mems(self, rows: Rows) -> Float[Tensor, "later_rows mem_len width"]:
        """The memory of each later row, through which no gradient passes."""
        return _take(rows.detach(), self.memory)

    def chunk(self, rows: Int[Tensor, " some"], buffer: Tensor) -> "Segments":
        """A subset of the rows, in rising order, for running a layer a few rows at a time.

        Each chunk's `get_mems` writes its states to `buffer`, where later chunks find their memory.
        """
        later = rows[rows >= self.first_rows] - self.first_rows
        whole = {each.name: getattr(self, each.name) for each in fields(Segments) if each.init}
        part = {name: whole[name][rows] for name in ("mask", "positions", "layout", "source")}
        part |= {"first_rows": len(rows) - len(later), "memory": self.memory[later]}
        return _Chunk(**whole | part, rows=rows, buffer=buffer)

    def average(self, per_row: Float[Tensor, "rows width"]) -> Float[Tensor, "batch width"]:
        """The mean over each example's rows."""
        examples, rows = self.target.shape[0], per_row.float()
        sums = rows.new_zeros(examples + 1, rows.shape[1]).index_add(0, self.example, rows)
        counts = (torch.arange(examples, device=rows.device)[:, None] == self.example).sum(1)
        return (sums[:examples] / counts[:, None]).to(per_row.dtype)


@dataclass(frozen=True)
class _Chunk(Segments):
    rows: Tensor
    buffer: Tensor

    def get_mems(self, rows: Tensor) -> Tensor:
        self.buffer[self.rows] = rows.detach().to(self.buffer.dtype)
        return _take(self.buffer, self.memory)


class Segmenter:
    """Plans a batch's segments. With `segment_length=None` each text is one segment.

    A text is cut into the fewest segments of at most `segment_length`, of near-equal length:
    140 tokens make 70 + 70 and not 128 + 12, which would be mostly padding.

    Args:
        segment_length: The most tokens of text in a segment.
        memory_length: How many tokens before its segment a row also attends to.
        max_distance: Relative positions are clamped to this.
        causal: Attention and convolutions see earlier tokens only.

    Examples:
        >>> segments = segmenter.cut(batch, "slots", embedded.context_mask)
        >>> rows = encoder(segments.split(embedded.context), segments)
        >>> states = segments.join(rows)  # [batch, slots, width]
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
        matches = None if prefix is None else prefix.matches
        return self._segments(uncompiled(self._plan, mask, lengths, prefix), matches)

    def spec(self, cut: Cut) -> SegmentSpec:
        """What a model's `segment_specs` lists, so that the collator can plan ahead."""
        return SegmentSpec(cut, self.segment_length, self.memory_length)

    def cut(
        self,
        batch: Batch,
        cut: Cut,
        mask: Bool[Tensor, "batch tokens"],
        matches: Int[Tensor, "batch tokens prefix"] | None = None,
    ) -> Segments:
        """Segment a part of a batch, reusing the collator's plan if the batch has one."""
        key = plan_key(self.spec(cut))
        # A subclass may cut differently from the collator.
        if key in batch.plans and type(self) is Segmenter:
            return self._segments(batch.plans[key], matches)
        lengths, prefix_len = text_and_prefix(cut, batch.context.lengths, batch.question.lengths)
        return self(mask, lengths, None if matches is None else Prefix(prefix_len, matches))

    def _plan(self, mask: Tensor, lengths: Tensor, prefix: Prefix | None) -> SegmentPlan:
        tokens, prefix_width = mask.shape[1], 0 if prefix is None else prefix.matches.shape[2]
        prefix_len = torch.zeros_like(lengths) if prefix is None else prefix.lengths
        for given, most in ((lengths, tokens), (prefix_len, prefix_width)):
            wrong = given.is_floating_point() or given.shape != mask.shape[:1]
            if wrong or given.min() < 0 or given.max() > most:
                raise SquadxlError(
                    f"A Segmenter needs {len(mask)} whole lengths from 0 to {most} here, one for "
                    f"each row of its mask, not {quote(given.tolist())}."
                )
        if mask.is_cpu and ((mask == 0) & (torch.arange(tokens) < lengths[:, None])).any():
            raise SquadxlError(
                "The mask has a hole. Put each row's real tokens before its padding."
            )
        if prefix is not None and prefix.matches.shape[:2] != mask.shape:
            raise SquadxlError(
                f"A prefix's matches must start with the mask's shape, {list(mask.shape)}, "
                f"not be of shape {list(prefix.matches.shape)}."
            )
        cuts = Cuts(lengths.numpy(), prefix_len.numpy(), self.segment_length, self.memory_length)
        arrays = cuts.plan(tokens, prefix_width)
        return SegmentPlan(*(send(torch.from_numpy(array), mask.device) for array in arrays))

    def _segments(self, plan: SegmentPlan, matches: Tensor | None) -> Segments:
        if matches is not None:
            check_match_levels(matches)
        compiling = torch.compiler.is_compiling()
        if compiling:  # one symbol for each size keeps the graph's arithmetic, and its cost, small
            torch._check(plan.layout.shape[0] == plan.mask.shape[0])
            torch._check(plan.source.shape[0] == plan.mask.shape[0])
            torch._check(plan.source.shape[1] == plan.mask.shape[1])
        # No distance exceeds the keys, so the table can be shorter, unless their number varies.
        keys = self.max_distance if compiling else plan.mask.shape[1] + plan.memory.shape[1]
        segments = Segments(
            mask=plan.mask,
            positions=plan.positions,
            layout=plan.layout,
            first_rows=plan.target.shape[0],
            memory=plan.memory,
            matches=None if matches is None else matches.long().contiguous(),
            max_distance=min(self.max_distance, keys),
            causal=self.causal,
            source=plan.source,
            target=plan.target,
        )
        if compiling:  # a compiled block under activation checkpointing may not fill the cache
            _ = segments.lengths, segments.relations
        return segments


def _take(states: Tensor, index: Tensor) -> Tensor:
    return F.embedding(index, states.flatten(0, 1))
