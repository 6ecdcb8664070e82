"""Which row and column each token takes when texts are cut into segments. All on the host.

Each segment becomes a row: [prefix; the segment's tokens; padding]. All first segments come before
all later ones. Last come any filler rows, which hold no token and belong to no example.
"""

from typing import Literal, NamedTuple, TypeVar

import numpy as np
from torch import Tensor

# CPU kernels are compiled for each new shape, and a GPU's attention wants aligned rows.
ROW_MULTIPLE = 8

# The question; the null slot and the context; the context behind the null slot and the question.
Cut = Literal["question", "slots", "prefixed"]
_Sizes = TypeVar("_Sizes", int, np.ndarray, Tensor)


class SegmentSpec(NamedTuple):
    """What a model cuts, and how. Models with equal specs can share a plan."""

    cut: Cut
    segment_length: int | None
    memory_length: int


def plan_key(spec: SegmentSpec) -> str:
    """Its place in `Batch.plans`. Torch 2.6 would not compile a property of the tuple."""
    return f"{spec.cut}/{spec.segment_length}/{spec.memory_length}"


class RowShape(NamedTuple):
    later_rows: int
    columns: int
    mem_len: int


def text_and_prefix(cut: Cut, context: _Sizes, question: _Sizes) -> tuple[_Sizes, _Sizes]:
    """Their lengths, or widths, from those of the context and the question."""
    if cut == "prefixed":
        return context, question + 1
    return (context + 1 if cut == "slots" else question), question * 0


class Cuts:
    """Each text in the fewest segments of at most `segment_length`, of near-equal length."""

    def __init__(
        self,
        lengths: np.ndarray,
        prefix_len: np.ndarray,
        segment_length: int | None,
        memory_length: int,
    ) -> None:
        self.lengths, self.prefix_len = lengths, prefix_len
        longest = segment_length or max(lengths.max(), 1)
        self.counts = np.maximum(-(-lengths // longest), 1)
        self.size = np.maximum(-(-lengths // self.counts), 1)
        self.shape = RowShape(
            later_rows=int(self.counts.sum()) - len(lengths),
            columns=_round_up((prefix_len + self.size).max()),
            mem_len=min(memory_length, _round_up(((self.counts - 1) * self.size).max())),
        )

    def plan(
        self, tokens: int, prefix_width: int, shape: RowShape | None = None
    ) -> list[np.ndarray]:
        """The fields of a SegmentPlan, for texts padded to these widths, in at least this shape."""
        later_rows, columns, mem_len = shape or self.shape
        batch = len(self.lengths)
        exists = np.arange(self.counts.max())[:, None] < self.counts
        number, example = (each[:, None] for each in exists.nonzero())
        start, prefix_len = number * self.size[example], self.prefix_len[example]
        size = np.maximum(np.minimum(self.size[example], self.lengths[example] - start), 0)
        layout = np.zeros((batch + later_rows, 5), np.int64)
        layout[:, 0] = batch  # the fillers' example
        fields = [example, start, prefix_len, start.clip(max=mem_len), size]
        layout[: len(example)] = np.concatenate(fields, 1)

        example, start, prefix_len, _, size = layout.T[:, :, None]
        column = np.arange(columns)
        in_text, real = column >= prefix_len, column < prefix_len + size
        positions = column + (start - prefix_len) * in_text
        source = (example * (prefix_width + tokens) + prefix_width * in_text + positions) * real

        places = np.flatnonzero(in_text & real)
        target = np.zeros((batch + 1, prefix_width + tokens), np.int64)
        target.ravel()[source.ravel()[places]] = places
        target = target[:, prefix_width:]
        past = start[batch:] + np.arange(-mem_len, 0)
        memory = target[example[batch:], past.clip(0, max(tokens - 1, 0))] * (past >= 0)
        return [real, positions, layout, memory, source, np.ascontiguousarray(target[:batch])]


def _round_up(length: int) -> int:
    return int(length + -length % ROW_MULTIPLE)
