"""The stack of blocks that Transformer-XL and QANet share."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from squadxl.layers.attention import Attention
from squadxl.layers.convolution import SeparableConvolution
from squadxl.layers.dropout import HiddenDropout
from squadxl.layers.feed_forward import FeedForward
from squadxl.layers.segments import Rows, Segments

_TOKENS_AT_ONCE = 2048


class Encoder(nn.Module):
    """Blocks of convolutions, attention and a feed-forward layer, each pre-normalised and residual.

    A block needs only the block below it from earlier segments, so it reads all segments at once.
    The chance of skipping a sublayer grows with depth, up to `stochastic_depth`.
    """

    def __init__(
        self,
        *,
        attention: Callable[..., Attention],
        width: int,
        heads: int,
        depth: int,
        convolutions: int,
        kernel_size: int,
        expansion: int,
        dropout: float,
        feed_forward: Callable[..., nn.Module] = FeedForward,
        stochastic_depth: float = 0.0,
        checkpointing: bool = False,
    ) -> None:
        super().__init__()
        self.blocks = nn.ModuleList()
        per_block = convolutions + 2
        for block in range(depth):
            convs = [
                SeparableConvolution(width=width, kernel_size=kernel_size)
                for _ in range(convolutions)
            ]
            attend = attention(width=width, heads=heads)
            transform = feed_forward(width=width, expansion=expansion)
            sublayers = range(block * per_block, (block + 1) * per_block)
            skip_rates = [stochastic_depth * (n + 1) / (depth * per_block) for n in sublayers]
            self.blocks.append(_Block(convs, attend, transform, dropout, skip_rates))
        self.norm = nn.LayerNorm(width)
        self.checkpointing = checkpointing

    def forward(self, states: Rows, segments: Segments) -> Rows:
        answering = not (torch.is_grad_enabled() or torch.compiler.is_compiling())
        if answering and states.is_cpu and segments.mask.numel() > 2 * _TOKENS_AT_ONCE:
            return self._in_turns(states, segments)
        if not states.is_cpu:
            # A GPU's autocast normalises in fp32, and would cast the states up at each sublayer.
            states = states.to(self.norm.weight.dtype)
        for block in self.blocks:
            if self.checkpointing and torch.is_grad_enabled():
                states = checkpoint(block, states, segments, use_reentrant=False)
            else:
                states = block(states, segments)
        return self.norm(states)

    def _in_turns(self, states: Rows, segments: Segments) -> Rows:
        """A long document, a few rows at a time, so that its work stays in the cache."""
        step = max(_TOKENS_AT_ONCE // states.shape[1], 1)
        states, seen = states.clone(), torch.empty_like(states)
        rows = torch.arange(len(states))
        turns = [segments.turn(some, seen) for some in rows.split(step)]
        for block in self.blocks:
            for part, turn in zip(states.split(step), turns, strict=True):
                part.copy_(block(part, turn))
        return self.norm(states)


class _Block(nn.Module):
    def __init__(
        self,
        convolutions: list[nn.Module],
        attention: Attention,
        feed_forward: nn.Module,
        dropout: float,
        skip_rates: list[float],
    ) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(convolutions)
        self.attention = attention
        self.feed_forward = feed_forward
        self.dropout = HiddenDropout(dropout)
        self.skip_rates = skip_rates

    def forward(self, states: Rows, segments: Segments) -> Rows:
        states = self.attention.add_positions(states, segments)
        sublayers = [*self.convolutions, self.attention, self.feed_forward]
        for sublayer, rate in zip(sublayers, self.skip_rates, strict=True):
            states = states + self._skip(self.dropout(sublayer(states, segments)), rate)
        return states

    def _skip(self, update: Tensor, rate: float) -> Tensor:
        if not self.training or rate == 0:
            return update
        # Drawn for each row, not each batch, so that every weight has a gradient on every device.
        keep = torch.rand(update.shape[0], 1, 1, device=update.device) >= rate
        return update * (keep / (1 - rate)).to(update.dtype)
