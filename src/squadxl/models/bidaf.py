"""BiDAF (Seo et al. 2017), as in the CS224N baseline.

context  -> embed -> highway -> BiLSTM -+
                                        +-> co-attention -> BiLSTM -> pointer
question -> embed -> highway -> BiLSTM -+
"""

from collections.abc import Callable

from torch import Tensor, nn

from squadxl.batch import Batch, SpanLogits
from squadxl.layers import BiLSTM, CoAttention, Highway, Verifier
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
        verifier: Add a `Verifier` after the pointer.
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
        verifier: bool = False,
    ) -> None:
        super().__init__()
        self.embed = embedding
        self.highway = Highway(width=width, depth=highway_layers)
        self.encoder = BiLSTM(input_width=width, width=width, dropout=dropout)
        self.coattend = CoAttention(width=2 * width, dropout=dropout)
        self.model = BiLSTM(input_width=8 * width, width=width, depth=depth, dropout=dropout)
        self.point = pointer(width=2 * width, skip_width=8 * width)
        self.verify = Verifier(width=2 * width) if verifier else None

    def forward(self, batch: Batch) -> SpanLogits:
        embedded = self.embed(batch)
        context = self.encode(embedded.context, embedded.context_mask)
        question = self.encode(embedded.question, embedded.question_mask)
        fused = self.coattend(context, question, embedded)
        modelled = self.model(fused, embedded.context_mask)
        logits = self.point(modelled, modelled, embedded.context_mask, skip=fused)
        if self.verify is None:
            return logits
        return self.verify(logits, modelled[:, 1:], question, embedded.matches[:, 1:], batch)

    def encode(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return self.encoder(self.highway(tokens), mask)
