"""From a model's logits to likelihoods and to the best spans."""

from typing import NamedTuple, Protocol

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn import functional as F

from squadxl.batch import NULL_SLOT, SpanLogits
from squadxl.errors import SquadxlError


class SpanLabels(Protocol):
    @property
    def start(self) -> Int[Tensor, " batch"]: ...
    @property
    def end(self) -> Int[Tensor, " batch"]: ...


class BestSpans(NamedTuple):
    """Best first. Where a context has too few spans, the rest have a log-probability of -inf."""

    first: Int[Tensor, "batch best"]  # context tokens, both ends included
    last: Int[Tensor, "batch best"]
    log_probability: Float[Tensor, "batch best"]
    null_log_probability: Float[Tensor, " batch"]


def log_probabilities(logits: SpanLogits, mask: Bool[Tensor, "batch context"]) -> SpanLogits:
    """One softmax over the null slot and the whole context, in fp32.

    Args:
        logits: Any NamedTuple with `start` and `end`, each [batch, slots].
        mask: `batch.context.mask`. Padding gets a log-probability of -inf.
    """
    if hasattr(logits, "start") and hasattr(logits, "end"):
        logits = SpanLogits(logits.start, logits.end)
    slots = F.pad(mask, (1, 0), value=True)
    if not isinstance(logits, tuple) or [side.shape for side in logits] != [slots.shape] * 2:
        raise SquadxlError(
            f"The model must return SpanLogits(start, end), each of shape {list(slots.shape)} "
            "here: [batch, 1 + context tokens], with the null slot first."
        )
    start, end = (side.float().masked_fill(~slots, -torch.inf).log_softmax(1) for side in logits)
    return SpanLogits(start, end)


def span_nll(log_probs: SpanLogits, labels: SpanLabels) -> Float[Tensor, " batch"]:
    """Each example's start NLL plus its end NLL.

    Args:
        log_probs: From `log_probabilities`: `start` and `end`, each [batch, slots].
        labels: Has the gold slots as `start` and `end`, each [batch]. Slot 0 is no answer.
    """
    start = F.nll_loss(log_probs.start, labels.start, reduction="none")
    return start + F.nll_loss(log_probs.end, labels.end, reduction="none")


def best_spans(log_probs: SpanLogits, max_tokens: int, count: int = 1) -> BestSpans:
    start, end = log_probs.start[:, 1:], log_probs.end[:, 1:]
    longest = min(max_tokens, start.shape[1])
    ends_ahead = F.pad(end, (0, longest - 1), value=-torch.inf).unfold(1, longest, 1)
    joint = (start[:, :, None] + ends_ahead).flatten(1)
    scores, places = joint.topk(min(count, joint.shape[1]))
    first = places // longest
    null = log_probs.start[:, NULL_SLOT] + log_probs.end[:, NULL_SLOT]
    return BestSpans(first, first + places % longest, scores, null)
