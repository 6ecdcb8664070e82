"""QANet (Yu et al. 2018). Handed relative attention and a segment length, it is QANet-XL.

context  -> embed -> highway -> block -+
                                       +-> co-attention -> blocks, three times -> pointer
question -> embed -> highway -> block -+
"""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn

from squadxl.batch import Batch, SpanLogits
from squadxl.data.batching.segment_plans import SegmentSpec
from squadxl.layers import (
    Attention,
    CoAttention,
    Encoder,
    FeedForward,
    Highway,
    Segmenter,
    Segments,
    Verifier,
)
from squadxl.ranges import Count, Rate, Size, checked


class QANet(nn.Module):
    """QANet (Yu et al. 2018) or QANet-XL, from a `Batch` to `SpanLogits`.

    Args:
        embedding: An `Embedding` of this `width`.
        pointer: Builds the head from `width` and `skip_width`.
        highway_layers: Highway layers after the embedding.
        input_convolutions, input_kernel_size: Of the one block before the co-attention.
        depth, convolutions, kernel_size: Of the `Encoder` after it, which runs three times.
        attention, feed_forward, width, heads, expansion: As for `Encoder`.
        dropout, stochastic_depth, checkpointing: As for `Encoder`.
        segment_length, memory_length, max_distance, causal: As for `Segmenter`.
        verifier: Add a `Verifier` after the pointer.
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
        highway_layers: Count,
        input_convolutions: Count,
        input_kernel_size: Size,
        convolutions: Count,
        kernel_size: Size,
        segment_length: Size | None,
        memory_length: Count,
        max_distance: Size,
        causal: bool,
        dropout: Rate,
        stochastic_depth: Rate,
        checkpointing: bool,
        feed_forward: Callable[..., nn.Module] = FeedForward,
        verifier: bool = False,
    ) -> None:
        super().__init__()
        blocks = partial(
            Encoder,
            attention=attention,
            feed_forward=feed_forward,
            width=width,
            heads=heads,
            expansion=expansion,
            dropout=dropout,
            stochastic_depth=stochastic_depth,
            checkpointing=checkpointing,
        )
        self.reads_any_length = segment_length is not None
        self.embed = embedding
        self.highway = Highway(width=width, depth=highway_layers)
        self.segment = Segmenter(
            segment_length=segment_length,
            memory_length=memory_length,
            max_distance=max_distance,
            causal=causal,
        )
        self.encoder = blocks(
            depth=1, convolutions=input_convolutions, kernel_size=input_kernel_size
        )
        self.coattend = CoAttention(width=width, dropout=dropout)
        self.narrow = nn.Linear(4 * width, width, bias=False)
        self.model = blocks(depth=depth, convolutions=convolutions, kernel_size=kernel_size)
        self.point = pointer(width=width, skip_width=width)
        self.verify = Verifier(width=width) if verifier else None

    def segment_specs(self) -> list[SegmentSpec]:
        return [self.segment.spec("slots"), self.segment.spec("question")]

    def forward(self, batch: Batch) -> SpanLogits:
        embedded = self.embed(batch)
        segments = self.segment.cut(batch, "slots", embedded.context_mask)
        question_segments = self.segment.cut(batch, "question", embedded.question_mask)

        context = self.encode(embedded.context, segments)
        question = self.encode(embedded.question, question_segments)
        fused = self.narrow(self.coattend(context, question, embedded))

        first = self.model(segments.split(fused), segments)
        second = self.model(first, segments)
        third = self.model(second, segments)
        first, second, third = map(segments.join, (first, second, third))
        logits = self.point(second, third, embedded.context_mask, skip=first)
        if self.verify is None:
            return logits
        return self.verify(logits, third[:, 1:], question, embedded.matches[:, 1:], batch)

    def encode(self, tokens: Tensor, segments: Segments) -> Tensor:
        return segments.join(self.encoder(segments.split(self.highway(tokens)), segments))
