"""BiDAF's attention between context and question."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from squadxl.layers.dropout import HiddenDropout
from squadxl.layers.embedding import Embedded
from squadxl.ops.linear import is_plain
from squadxl.ops.masks import check_match_levels, checked_mask, masked_softmax
from squadxl.ops.relations import MATCH_LEVELS


class CoAttention(nn.Module):
    """BiDAF's trilinear attention, from context to question (a) and back (b).

    Called as `layer(context, question, embedded)` on [batch, slots, width] and
    [batch, question, width]; `embedded` gives the masks and match levels. It returns
    [c, a, c*a, c*b] for each context state c: [batch, slots, 4 * width], arbitrary at padding.

    Args:
        width: The width of both inputs.
        dropout: The rate on the inputs of the similarity.
    """

    def __init__(self, *, width: int, dropout: float) -> None:
        super().__init__()
        self.context_weight = nn.Linear(width, 1, bias=False)
        self.question_weight = nn.Linear(width, 1, bias=False)
        self.product_weight = nn.Parameter(torch.randn(width) * width**-0.5)
        self.match_bonus = nn.Parameter(torch.arange(MATCH_LEVELS, dtype=torch.float32))
        self.dropout = HiddenDropout(dropout)

    def forward(
        self,
        context: Float[Tensor, "batch slots width"],
        question: Float[Tensor, "batch question width"],
        embedded: Embedded,
    ) -> Float[Tensor, "batch slots 4*width"]:
        context_mask = checked_mask(embedded.context_mask, context, holes=True)
        question_mask = checked_mask(embedded.question_mask, question, holes=True)
        check_match_levels(embedded.matches)
        similarity = self._trilinear(self.dropout(context), self.dropout(question))
        levels = torch.arange(MATCH_LEVELS, device=context.device)[:, None, None, None]
        bonus = self.match_bonus[:, None, None, None] * (embedded.matches.mT.contiguous() == levels)
        similarity = similarity + bonus.sum(0)
        to_question = masked_softmax(similarity, question_mask[:, :, None], 1).mT
        to_context = masked_softmax(similarity, context_mask[:, None, :], 2)
        attended = to_question @ question
        # Bracketed so that no context-by-context matrix is ever made.
        related = to_question @ (to_context @ context)
        return torch.cat([context, attended, context * attended, context * related], 2)

    def _trilinear(
        self, context: Tensor, question: Tensor
    ) -> Float[Tensor, "batch question slots"]:
        """With the long axis last, each step over the pairs is vectorised."""
        keys, shifts = question * self.product_weight, self.question_weight(question)
        if is_plain(self.context_weight) and self.context_weight.bias is None:
            # One matmul gives two terms: c . (q * w3 + w1) = w3 . (c * q) + w1 . c
            return (keys + self.context_weight.weight[0]) @ context.mT + shifts
        return keys @ context.mT + shifts + self.context_weight(context).mT
