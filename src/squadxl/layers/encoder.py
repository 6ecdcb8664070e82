"""The stack of blocks that Transformer-XL and QANet share."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from squadxl.layers.attention import Attention
from squadxl.layers.convolution import SeparableConvolution
from squadxl.layers.dropout import HiddenDropout
from squadxl.layers.feed_forward import FeedForward
from squadxl.layers.global_memory import GlobalMemory
from squadxl.layers.segments import Rows, Segments

_CHUNK_TOKENS = 2048


class Encoder(nn.Module):
    """Pre-norm residual blocks of convolutions, attention and a feed-forward layer.

    Called as `encoder(rows, segments)`, from and to [rows, columns, width]. A block's memory comes
    from the block below it, so all segments run in parallel. `Segmenter` has an example.

    Args:
        attention: Builds each block's attention from `width` and `heads`.
        width: The hidden width.
        heads: The number of attention heads.
        depth: The number of blocks.
        convolutions: Depthwise-separable convolutions in each block.
        kernel_size: Their kernel size.
        expansion: The feed-forward layer's hidden width, as a multiple of `width`.
        dropout: The rate on each sublayer's output.
        feed_forward: Builds each block's feed-forward layer from `width` and `expansion`.
        stochastic_depth: The chance of skipping the last sublayer. It rises linearly with depth.
        checkpointing: Recompute each block's activations in the backward pass.
        global_memory: Put a `GlobalMemory` between each two blocks. The rows need a prefix.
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
        global_memory: bool = False,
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
        gaps = range(depth - 1 if global_memory else 0)
        self.global_memories = nn.ModuleList(GlobalMemory(width=width) for _ in gaps)
        self.norm = nn.LayerNorm(width)
        self.checkpointing = checkpointing

    def forward(self, states: Rows, segments: Segments) -> Rows:
        inference = not (torch.is_grad_enabled() or torch.compiler.is_compiling())
        if inference and states.is_cpu and segments.mask.numel() > 2 * _CHUNK_TOKENS:
            return self._forward_chunked(states, segments)
        if not states.is_cpu:
            # A GPU's autocast normalises in fp32, and would cast the states up at each sublayer.
            states = states.to(self.norm.weight.dtype)
        for index, block in enumerate(self.blocks):
            if self.checkpointing and torch.is_grad_enabled():
                states = checkpoint(block, states, segments, use_reentrant=False)
            else:
                states = block(states, segments)
            if index < len(self.global_memories):
                states = self.global_memories[index](states, segments)
        return self.norm(states)

    def _forward_chunked(self, states: Rows, segments: Segments) -> Rows:
        """Run a long document a few rows at a time, so that the activations fit the CPU cache."""
        size = max(_CHUNK_TOKENS // states.shape[1], 1)
        states, buffer = states.clone(), torch.empty_like(states)
        chunks = [segments.chunk(rows, buffer) for rows in torch.arange(len(states)).split(size)]
        for index, block in enumerate(self.blocks):
            for part, chunk in zip(states.split(size), chunks, strict=True):
                part.copy_(block(part, chunk))
            if index < len(self.global_memories):
                states = self.global_memories[index](states, segments)
        return self.norm(states)


class _Block(nn.Module):
    def __init__(
        self,
        convolutions: list[SeparableConvolution],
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
            states = states + self._drop_path(self.dropout(sublayer(states, segments)), rate)
        return states

    def _drop_path(self, update: Tensor, rate: float) -> Tensor:
        if not self.training or rate == 0:
            return update
        # Drawn for each row, not each batch, so that every weight has a gradient on every device.
        keep = torch.rand(update.shape[0], 1, 1, device=update.device) >= rate
        return update * (keep / (1 - rate)).to(update.dtype)
