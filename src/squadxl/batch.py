"""What goes into a model and what comes out.

Axis names, used in every signature:

    batch      examples
    context    context tokens, padded on the right
    question   question tokens, padded on the right
    slots      the null slot at index 0, then the context tokens
    words      the distinct words of one batch
    width      a model's hidden width

True in a mask means a real token. Padding holds arbitrary ids: only the mask tells it apart.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

NULL_SLOT = 0
SHAPES = ("capitalised", "upper_case", "number", "year", "punctuation")


@dataclass(frozen=True)
class Words:
    """Each distinct word of a batch, once, so that work on a word is not repeated per token."""

    vectors: Float[Tensor, "words vector"]  # frozen, of length one
    characters: Int[Tensor, "words characters"]  # UTF-8 bytes; 0 is padding
    lower: Int[Tensor, " words"]  # equal for words that differ only in case
    stem: Int[Tensor, " words"]  # equal for words with one stem
    rank: Int[Tensor, " words"]  # 0 is the commonest word in training
    rarity: Float[Tensor, " words"]  # from 0, the commonest, to 1, rare or unseen
    shape: Bool[Tensor, "words shapes"]  # one column for each of SHAPES
    ends_sentence: Bool[Tensor, " words"]


class Spelled(NamedTuple):
    """A text as its tokens spell it: cleaned, and with one space for each gap between them.

    Attributes:
        text: The tokens, joined.
        offsets: [tokens, 2]: each token's first character in `text`, and one past its last.
    """

    text: str
    offsets: np.ndarray


@dataclass(frozen=True)
class Text:
    """The contexts or the questions of a batch, padded on the right.

    Attributes:
        ids: [batch, tokens]: rows of `Batch.words`.
        mask: [batch, tokens]: True at real tokens.
        lengths: [batch]. Always on the CPU, so that shapes never wait for a GPU.
        strings: A `Spelled` for each example.

    Examples:
        >>> batch.words.vectors[batch.context.ids]  # [batch, context, vector]
        >>> text, offsets = batch.context.strings[0]  # for a model with a tokenizer of its own
    """

    ids: Int[Tensor, "batch tokens"]
    mask: Bool[Tensor, "batch tokens"]
    lengths: Int[Tensor, " batch"]
    strings: Sequence[Spelled] = field(default=(), repr=False)

    @classmethod
    def of(cls, ids: Tensor, lengths: Tensor) -> "Text":
        """With the mask that `lengths` implies."""
        mask = torch.arange(ids.shape[1]) < lengths[:, None]
        return cls(ids, mask.to(ids.device, non_blocking=True), lengths)


class SegmentPlan(NamedTuple):
    """Where each token lies among the rows of segments. See `squadxl.layers.Segments`."""

    mask: Bool[Tensor, "rows columns"]
    positions: Int[Tensor, "rows columns"]
    layout: Int[Tensor, "rows 5"]
    memory: Int[Tensor, "later_rows mem_len"]
    source: Int[Tensor, "rows columns"]
    target: Int[Tensor, "batch tokens"]


@dataclass(frozen=True)
class Batch:
    """A model's input: questions with their contexts. It holds no labels and no question ids.

    Args:
        words: The batch's distinct words, which the `ids` of both texts index.
        context: Ids and mask of [batch, context], without the null slot.
        question: Ids and mask of [batch, question].
    """

    words: Words
    context: Text
    question: Text
    # Made ahead, to spare the model the work. `dataclasses.replace` drops them: none goes stale.
    plans: dict[str, SegmentPlan] = field(default_factory=dict, init=False, repr=False)

    def to(self, device: torch.device | str) -> "Batch":
        """A copy on `device`, apart from the lengths, which stay on the CPU."""
        return self._map(lambda tensor: tensor.to(device, non_blocking=True))

    def pin_memory(self) -> "Batch":
        return self._map(Tensor.pin_memory)

    def _map(self, move: Callable[[Tensor], Tensor]) -> "Batch":
        words = Words(**{name: move(value) for name, value in vars(self.words).items()})
        context, question = (
            replace(text, ids=move(text.ids), mask=move(text.mask))
            for text in (self.context, self.question)
        )
        moved = Batch(words, context, question)
        moved.plans.update({key: SegmentPlan(*map(move, plan)) for key, plan in self.plans.items()})
        return moved


def send(tensor: Tensor, device: torch.device | str) -> Tensor:
    """A non-blocking copy from the host. It pins the tensor, without which CUDA would block."""
    if torch.device(device).type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


class SpanLogits(NamedTuple):
    """A model's output: scores for where the answer starts and ends. Padding is ignored.

    Args:
        start: [batch, slots]. Slot 0 means no answer, and slot n is context token n - 1.
        end: The same, for the answer's last token.
    """

    start: Float[Tensor, "batch slots"]
    end: Float[Tensor, "batch slots"]
