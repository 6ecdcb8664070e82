"""Heads that turn hidden states into start and end logits."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from squadxl.batch import NULL_SLOT, SpanLogits
from squadxl.layers.recurrent import BiLSTM
from squadxl.ops.linear import linear
from squadxl.ops.masks import masked_softmax
from squadxl.ops.modes import full_precision
from squadxl.ranges import Count, Rate, Size, checked

States = Float[Tensor, "batch slots width"]


class LinearPointer(nn.Module):
    """Scores each slot as the answer's start and end, with one linear layer each.

    Called as `pointer(start_states, end_states, mask, skip=None)` on states of
    [batch, slots, width] and a mask of [batch, slots]. It returns `SpanLogits`.

    Args:
        width: The width of the states.
        skip_width: If not 0, `skip` is [batch, slots, skip_width] and adds to both scores.
        pooled_null: The null's logits also read the states, pooled by the start and end
            probabilities. So they draw on the whole context, even if the null slot saw only a part.
    """

    @checked
    def __init__(self, *, width: Size, skip_width: Count = 0, pooled_null: bool = True) -> None:
        super().__init__()
        self.start = nn.Linear(width, 1, bias=False)
        self.end = nn.Linear(width, 1, bias=False)
        self.skip = nn.Linear(skip_width, 2, bias=False) if skip_width else None
        self.null = _PooledNull(width) if pooled_null else None

    def forward(
        self,
        start_states: States,
        end_states: States,
        mask: Bool[Tensor, "batch slots"],
        skip: Float[Tensor, "batch slots skip"] | None = None,
    ) -> SpanLogits:
        ends = ((start_states, self.start), (end_states, self.end))
        logits = torch.cat([linear(to, states) for states, to in ends], 2).float()
        if self.skip is not None:
            if skip is None:
                raise ValueError("This pointer has a skip_width, so it needs `skip` states")
            logits = logits + linear(self.skip, skip)
        if self.null is not None:
            logits = self.null(logits, start_states, end_states, mask)
        return SpanLogits(*logits.unbind(2))


class RecurrentPointer(LinearPointer):
    """BiDAF's head: a `LinearPointer` whose end states first pass through one more BiLSTM.

    Args:
        width, skip_width, pooled_null: As for `LinearPointer`.
        dropout: The rate after the BiLSTM.
    """

    @checked
    def __init__(
        self, *, width: Size, skip_width: Count = 0, pooled_null: bool = True, dropout: Rate = 0.0
    ) -> None:
        super().__init__(width=width, skip_width=skip_width, pooled_null=pooled_null)
        self.reread = BiLSTM(input_width=width, width=(width + 1) // 2, dropout=dropout)

    def forward(
        self,
        start_states: States,
        end_states: States,
        mask: Bool[Tensor, "batch slots"],
        skip: Float[Tensor, "batch slots skip"] | None = None,
    ) -> SpanLogits:
        # The slice only matters for an odd width, which two directions cannot share evenly.
        reread = self.reread(end_states, mask)[:, :, : end_states.shape[2]]
        return super().forward(start_states, reread, mask, skip)


class _PooledNull(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.score = nn.Sequential(nn.Linear(3 * width, width), nn.GELU(), nn.Linear(width, 2))

    def forward(self, logits: Tensor, starts: Tensor, ends: Tensor, mask: Tensor) -> Tensor:
        is_null = torch.arange(mask.shape[1], device=mask.device) == NULL_SLOT
        weights = masked_softmax(logits.mT, (mask & ~is_null)[:, None, :], 2)
        starts, ends = starts.float(), ends.float()
        with full_precision(mask.device):  # so small that casts would cost more
            to_start, to_end = weights.chunk(2, 1)
            pooled = [starts[:, NULL_SLOT, None], to_start @ starts, to_end @ ends]
            return logits + self.score(torch.cat(pooled, 2)) * is_null[:, None]
