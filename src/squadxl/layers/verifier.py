"""An answer verifier: does the predicted sentence support each word of the question?"""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from squadxl.batch import Batch, SpanLogits
from squadxl.layers.matching import sum_by_sentence
from squadxl.ops.masks import mask_logits, masked_softmax
from squadxl.ops.modes import full_precision
from squadxl.ops.relations import MATCH_LEVELS
from squadxl.ranges import Size, checked

_MIN_PRIOR = 1e-3  # for a sentence that has no start probability


class Verifier(nn.Module):
    """Adds to the null's logits, and leaves the ranking of the spans as it was.

    Most unanswerable questions differ from an answerable one by a word or two. So each question
    word is aligned with the sentence that the start pointer chose, and compared with what it finds.

    Called as `verifier(logits, context, question, matches, batch)`, it returns new `SpanLogits`.
    `context` [batch, context, width] and `matches` [batch, context, question] have no null slot.

    Args:
        width: The width of the context and question states.
    """

    @checked
    def __init__(self, *, width: Size) -> None:
        super().__init__()
        self.query = nn.Linear(width, width, bias=False)
        self.match_bonus = nn.Parameter(torch.arange(MATCH_LEVELS, dtype=torch.float32))
        self.compare = nn.Linear(3 * width, width)
        self.found = nn.Linear(MATCH_LEVELS, width, bias=False)
        self.score = nn.Sequential(nn.Linear(2 * width, width), nn.GELU(), nn.Linear(width, 2))

    def forward(
        self,
        logits: SpanLogits,
        context: Float[Tensor, "batch context width"],
        question: Float[Tensor, "batch question width"],
        matches: Int[Tensor, "batch context question"],
        batch: Batch,
    ) -> SpanLogits:
        mask, context, question = batch.context.mask, context.float(), question.float()
        with full_precision(mask.device):  # so small that casts would cost more
            start = masked_softmax(logits.start[:, 1:].detach(), mask, 1)
            ends_sentence = batch.words.ends_sentence[batch.context.ids]
            chosen = sum_by_sentence(start[:, None], ends_sentence) * mask[:, None]
            # The match levels, one-hot: [batch, level, question, context].
            levels = torch.arange(MATCH_LEVELS, device=mask.device)[:, None, None]
            at_level = (matches.mT[:, None] == levels).float()

            scores = self.query(question) @ context.mT * context.shape[2] ** -0.5
            scores = scores + (at_level * self.match_bonus[:, None, None]).sum(1)
            scores = scores + (chosen + _MIN_PRIOR).log()
            aligned = masked_softmax(scores, mask[:, None], 2) @ context

            found = (at_level[:, 1:] * chosen[:, None]).amax(3).mT
            rarity = batch.words.rarity[batch.question.ids][:, :, None]
            missing = (1 - found.amax(2, keepdim=True)) * rarity
            compared = self.compare(torch.cat([question, aligned, question * aligned], 2))
            compared = F.gelu(compared + self.found(torch.cat([found, missing], 2)))
            null = self.score(_max_and_mean(compared, batch.question.mask))
        start, end = F.pad(null[:, :, None], (0, mask.shape[1])).unbind(1)
        return SpanLogits(logits.start + start, logits.end + end)


def _max_and_mean(
    states: Float[Tensor, "batch question width"], mask: Bool[Tensor, "batch question"]
) -> Float[Tensor, "batch twice_width"]:
    """Max pooling picks up a single unsupported word."""
    real = mask[:, :, None]
    highest = mask_logits(states, real).amax(1) * real.any(1)
    return torch.cat([highest, (states * real).sum(1) / real.sum(1).clamp(min=1)], 1)
