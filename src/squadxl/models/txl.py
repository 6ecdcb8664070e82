"""Transformer-XL (Dai et al. 2019) as a reader.

[null; question; segment 1] -> encoder -+
                                  | memory
[null; question; segment 2] -> encoder -+-> [mean null; context] -> pointer
"""

from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional as F

from squadxl.batch import Batch, SpanLogits
from squadxl.data.batching.segment_plans import SegmentSpec
from squadxl.errors import SquadxlError
from squadxl.layers import Attention, Encoder, FeedForward, LinearPointer, Segmenter, Verifier
from squadxl.ranges import Count, Rate, Size, checked


class TransformerXL(nn.Module):
    """Transformer-XL (Dai et al. 2019) as a reader, from a `Batch` to `SpanLogits`.

    Args:
        embedding: An `Embedding` of this `width`.
        pointer: Builds the head from `width`.
        attention, feed_forward, width, heads, depth, expansion: As for `Encoder`.
        convolutions, kernel_size, dropout, stochastic_depth, checkpointing: As for `Encoder`.
        segment_length, memory_length, max_distance, causal: As for `Segmenter`.
        verifier: Add a `Verifier` after the pointer.
        global_memory: Between the layers, pool the question's copies over the segments.
    """

    @checked
    def __init__(
        self,
        *,
        embedding: nn.Module,
        attention: Callable[..., Attention],
        pointer: Callable[..., nn.Module],
        width: Size,
        heads: Size,
        depth: Size,
        expansion: Size,
        convolutions: Count,
        kernel_size: Size,
        segment_length: Size | None,
        memory_length: Count,
        max_distance: Size,
        causal: bool,
        dropout: Rate,
        checkpointing: bool,
        feed_forward: Callable[..., nn.Module] = FeedForward,
        stochastic_depth: Rate = 0.0,
        verifier: bool = False,
        global_memory: bool = False,
    ) -> None:
        super().__init__()
        self.reads_any_length = segment_length is not None
        self.embed = embedding
        self.segment = Segmenter(
            segment_length=segment_length,
            memory_length=memory_length,
            max_distance=max_distance,
            causal=causal,
        )
        self.encoder = Encoder(
            attention=attention,
            feed_forward=feed_forward,
            width=width,
            heads=heads,
            depth=depth,
            convolutions=convolutions,
            kernel_size=kernel_size,
            expansion=expansion,
            dropout=dropout,
            stochastic_depth=stochastic_depth,
            checkpointing=checkpointing,
            global_memory=global_memory,
        )
        self.point = pointer(width=width)
        self.verify = Verifier(width=width) if verifier else None
        if causal and isinstance(self.point, LinearPointer) and self.point.null is None:
            raise SquadxlError(
                "With model.causal=true the null slot comes first and sees nothing. "
                "Keep model.pointer.pooled_null=true."
            )
        if global_memory and (causal or segment_length is None or depth == 1):
            raise SquadxlError(
                "model.global_memory=true would do nothing. It needs a model.segment_length, a "
                "model.depth of 2 or more, and model.causal=false. Set it to false."
            )

    def segment_specs(self) -> list[SegmentSpec]:
        return [self.segment.spec("prefixed")]

    def forward(self, batch: Batch) -> SpanLogits:
        embedded = self.embed(batch)
        null, context = embedded.context.split([1, batch.context.ids.shape[1]], 1)

        # Each segment is read behind its own copy of the null slot and the question.
        matches = F.pad(embedded.matches[:, 1:], (1, 0))
        segments = self.segment.cut(batch, "prefixed", batch.context.mask, matches)
        rows = segments.split(context, prefix=torch.cat([null, embedded.question], 1))
        rows = self.encoder(rows, segments)

        context = segments.join(rows)
        states = torch.cat([segments.average(rows[:, 0])[:, None], context], 1)
        logits = self.point(states, states, embedded.context_mask)
        if self.verify is None:
            return logits
        # The question's padding may be wider than a row.
        columns = torch.arange(1, 1 + embedded.question.shape[1], device=rows.device)
        copies = rows.index_select(1, columns.clamp(max=rows.shape[1] - 1))
        question = segments.average(copies.flatten(1)).view_as(embedded.question)
        return self.verify(logits, context, question, embedded.matches[:, 1:], batch)
