"""BiDAF (Seo et al. 2017), as in the CS224N baseline.

context  -> embed -> highway -> BiLSTM -+
                                        +-> co-attention -> BiLSTM -> pointer
question -> embed -> highway -> BiLSTM -+
"""

from collections.abc import Callable

from torch import Tensor, nn

from squadxl.batch import Batch, SpanLogits
from squadxl.layers import BiLSTM, CoAttention, Highway
from squadxl.ranges import Count, Rate, Size, checked


class BiDAF(nn.Module):
    """BiDAF (Seo et al. 2017), from a `Batch` to `SpanLogits`.

    Args:
        embedding: An `Embedding` of this `width`.
        pointer: Builds the head from `width` and `skip_width`.
        width: The hidden width of each LSTM direction.
        highway_layers: Highway layers after the embedding.
        depth: Layers of the BiLSTM after the co-attention.
        dropout: The rate after each BiLSTM layer, and in the co-attention.
    """

    @checked
    def __init__(
        self,
        *,
        embedding: nn.Module,
        pointer: Callable[..., nn.Module],
        width: Size,
        highway_layers: Count,
        depth: Size,
        dropout: Rate,
    ) -> None:
        super().__init__()
        self.embed = embedding
        self.highway = Highway(width=width, depth=highway_layers)
        self.encoder = BiLSTM(input_width=width, width=width, dropout=dropout)
        self.coattend = CoAttention(width=2 * width, dropout=dropout)
        self.model = BiLSTM(input_width=8 * width, width=width, depth=depth, dropout=dropout)
        self.point = pointer(width=2 * width, skip_width=8 * width)

    def forward(self, batch: Batch) -> SpanLogits:
        embedded = self.embed(batch)
        context = self.encode(embedded.context, embedded.context_mask)
        question = self.encode(embedded.question, embedded.question_mask)
        fused = self.coattend(context, question, embedded)
        modelled = self.model(fused, embedded.context_mask)
        return self.point(modelled, modelled, embedded.context_mask, skip=fused)

    def encode(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return self.encoder(self.highway(tokens), mask)
