"""The kinds of embedding dropout.

A kind is called once a batch, on each example's context and question side by side. `word_ids`
are equal where the words are, and are smaller than `word_ids.numel()`.
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from squadxl.ranges import Rate, checked

Tokens = Float[Tensor, "batch tokens width"]
WordIds = Int[Tensor, "batch tokens"]


class _MaskedDropout(nn.Module):
    """Zeroes what shares a draw below `p`. Kinds differ only in what shares a draw."""

    @checked
    def __init__(self, *, p: Rate) -> None:
        super().__init__()
        self.p = p

    def forward(self, embedded: Tokens, word_ids: WordIds) -> Tokens:
        if not self.training or self.p == 0:
            return embedded
        return embedded * (self.draw(embedded, word_ids) >= self.p) / (1 - self.p)

    def draw(self, embedded: Tokens, word_ids: WordIds) -> Tensor:
        raise NotImplementedError


class DiscreteDropout(_MaskedDropout):
    """Whole token vectors, one draw a position."""

    def draw(self, embedded: Tokens, word_ids: WordIds) -> Tensor:
        return torch.rand(*word_ids.shape, 1, device=embedded.device)


class StandardDropout(_MaskedDropout):
    """Single elements, one draw each."""

    def draw(self, embedded: Tokens, word_ids: WordIds) -> Tensor:
        return torch.rand(embedded.shape, device=embedded.device)


class WordTypeDropout(_MaskedDropout):
    """Every occurrence of a word in the batch, one draw a word."""

    def draw(self, embedded: Tokens, word_ids: WordIds) -> Tensor:
        return torch.rand(word_ids.numel(), 1, device=embedded.device)[word_ids]


class LockedDropout(_MaskedDropout):
    """The same channels at every position of an example."""

    def draw(self, embedded: Tokens, word_ids: WordIds) -> Tensor:
        batch, _, width = embedded.shape
        return torch.rand(batch, 1, width, device=embedded.device)


class BothDropout(nn.Module):
    """Discrete, then standard. Each takes `p` unless it has a rate of its own."""

    @checked
    def __init__(
        self, *, p: Rate, discrete_p: Rate | None = None, standard_p: Rate | None = None
    ) -> None:
        super().__init__()
        self.discrete = DiscreteDropout(p=p if discrete_p is None else discrete_p)
        self.standard = StandardDropout(p=p if standard_p is None else standard_p)

    def forward(self, embedded: Tokens, word_ids: WordIds) -> Tokens:
        return self.standard(self.discrete(embedded, word_ids), word_ids)


class NoDropout(nn.Module):
    """Nothing. It takes a rate and ignores it, so that grids over kinds and rates compose."""

    @checked
    def __init__(self, *, p: Rate = 0.0) -> None:
        super().__init__()

    def forward(self, embedded: Tokens, word_ids: WordIds) -> Tokens:
        return embedded
