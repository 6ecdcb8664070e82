"""The kinds of embedding dropout, and the dropout inside the network.

A kind is called once a batch, on each example's context and question side by side. `word_ids`
are equal where the words are, and are smaller than `word_ids.numel()`. A kind whose
`forward` names them is also handed `in_question`, for each token, and `progress`, from 0 to 1.
"""

import inspect
from typing import Literal

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from squadxl.errors import SquadxlError
from squadxl.ops.dropout import dropout
from squadxl.ranges import Rate, checked

Tokens = Float[Tensor, "batch tokens width"]
WordIds = Int[Tensor, "batch tokens"]
InQuestion = Bool[Tensor, "batch tokens"]
Progress = Float[Tensor, ""]
Side = Literal["both", "context", "question"]
Schedule = Literal["constant", "rising", "falling"]  # from 0 to p over the run, or from p to 0


def optional_arguments(kind: nn.Module) -> tuple[str, ...]:
    """Which of `in_question` and `progress` to hand it. Ours get only what their settings use."""
    used = {"in_question": True, "progress": True}
    if type(kind).forward in (_MaskedDropout.forward, BothDropout.forward):
        used = {"in_question": kind.side != "both", "progress": kind.schedule != "constant"}
    named = inspect.signature(kind.forward).parameters
    return tuple(name for name in used if used[name] and name in named)


class _MaskedDropout(nn.Module):
    """Zeroes what shares a draw below the rate. Kinds differ only in what shares a draw."""

    @checked
    def __init__(self, *, p: Rate, side: Side = "both", schedule: Schedule = "constant") -> None:
        super().__init__()
        self.p, self.side, self.schedule = p, side, schedule

    def forward(
        self,
        embedded: Tokens,
        word_ids: WordIds,
        in_question: InQuestion | None = None,
        progress: Progress | None = None,
    ) -> Tokens:
        if not self.training or self.p == 0:
            return embedded
        rate = self._rate(in_question, progress)
        kept = embedded * (self.draw(embedded, word_ids) >= rate)
        return (kept / (1 - rate)).to(embedded.dtype)

    def _rate(self, in_question: Tensor | None, progress: Tensor | None) -> Tensor | float:
        rate: Tensor | float = self.p
        if self.schedule != "constant":
            if progress is None:
                raise SquadxlError(f"Dropout with schedule={self.schedule} needs `progress`.")
            rate = rate * (progress if self.schedule == "rising" else 1 - progress)
        if self.side != "both":
            if in_question is None:
                raise SquadxlError(f"Dropout with side={self.side} needs `in_question`.")
            rate = rate * (in_question if self.side == "question" else ~in_question)[:, :, None]
        return rate

    def draw(self, embedded: Tokens, word_ids: WordIds) -> Tensor:
        raise NotImplementedError


class DiscreteDropout(_MaskedDropout):
    """Zeroes whole token vectors, with one draw a position.

    Called as `dropout(embedded, word_ids)` on [batch, tokens, width] and [batch, tokens].

    Args:
        p: The rate. Survivors are scaled by 1 / (1 - p).
        side: Where it acts: "both", "context" or "question".
        schedule: "constant", "rising" from 0 to p over the run, or "falling" from p to 0.
    """

    def draw(self, embedded: Tokens, word_ids: WordIds) -> Tensor:
        return torch.rand(*word_ids.shape, 1, device=embedded.device)


class StandardDropout(_MaskedDropout):
    """Zeroes single elements, with one draw each.

    The arguments and the call are those of `DiscreteDropout`.
    """

    def draw(self, embedded: Tokens, word_ids: WordIds) -> Tensor:
        return torch.rand(embedded.shape, device=embedded.device)


class WordTypeDropout(_MaskedDropout):
    """Zeroes every occurrence of a word in the batch, with one draw a word.

    The arguments and the call are those of `DiscreteDropout`.
    """

    def draw(self, embedded: Tokens, word_ids: WordIds) -> Tensor:
        return torch.rand(word_ids.numel(), 1, device=embedded.device)[word_ids]


class LockedDropout(_MaskedDropout):
    """Zeroes the same channels at every position of an example.

    The arguments and the call are those of `DiscreteDropout`.
    """

    def draw(self, embedded: Tokens, word_ids: WordIds) -> Tensor:
        batch, _, width = embedded.shape
        return torch.rand(batch, 1, width, device=embedded.device)


class BothDropout(nn.Module):
    """`DiscreteDropout`, then `StandardDropout`, with their `side`, `schedule` and call.

    Args:
        p: The rate of each.
        discrete_p: The first one's rate, in place of `p`.
        standard_p: The second one's rate, in place of `p`.
    """

    @checked
    def __init__(
        self,
        *,
        p: Rate,
        discrete_p: Rate | None = None,
        standard_p: Rate | None = None,
        side: Side = "both",
        schedule: Schedule = "constant",
    ) -> None:
        super().__init__()
        self.side, self.schedule = side, schedule
        discrete_p, standard_p = (p if own is None else own for own in (discrete_p, standard_p))
        self.discrete = DiscreteDropout(p=discrete_p, side=side, schedule=schedule)
        self.standard = StandardDropout(p=standard_p, side=side, schedule=schedule)

    def forward(
        self,
        embedded: Tokens,
        word_ids: WordIds,
        in_question: InQuestion | None = None,
        progress: Progress | None = None,
    ) -> Tokens:
        embedded = self.discrete(embedded, word_ids, in_question, progress)
        return self.standard(embedded, word_ids, in_question, progress)


class NoDropout(nn.Module):
    """The identity. It ignores `DiscreteDropout`'s arguments, so that a grid can include it."""

    @checked
    def __init__(
        self, *, p: Rate = 0.0, side: Side = "both", schedule: Schedule = "constant"
    ) -> None:
        super().__init__()

    def forward(self, embedded: Tokens, word_ids: WordIds) -> Tokens:
        return embedded


class HiddenDropout(nn.Module):
    """`model.dropout`: inside the network, where the `dropout=` choice never acts."""

    def __init__(self, p: float) -> None:
        super().__init__()
        self.p = p

    def forward(self, states: Tensor) -> Tensor:
        return dropout(states, self.p) if self.training and self.p else states
