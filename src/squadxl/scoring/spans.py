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
    """Best first. Where a context has too few answers, the rest have a log-probability of -inf."""

    first: Int[Tensor, "batch best"]  # context tokens, both ends included
    last: Int[Tensor, "batch best"]
    log_probability: Float[Tensor, "batch best"]  # log P(start) + log P(end)
    probability: Float[Tensor, "batch best"]  # that the answer is right
    null_log_probability: Float[Tensor, " batch"]
    null_probability: Float[Tensor, " batch"]  # that there is no answer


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


def best_spans(
    log_probs: SpanLogits, word_keys: Int[Tensor, "batch context"], max_tokens: int, count: int = 1
) -> BestSpans:
    """The best spans, of which none overlaps a better one or has the same words.

    A span's mass is P(start) * P(end). An answer's probability is the mass of the spans that have
    its words or largely overlap it, over that of the null and all spans of at most `max_tokens`.

    Args:
        log_probs: From `log_probabilities`: `start` and `end`, each [batch, slots].
        word_keys: Each token's `word_key`. Spans have the same words if their keys have one sum.
        max_tokens: The longest span.
        count: How many spans to find at most.
    """
    start, end = log_probs.start[:, 1:], log_probs.end[:, 1:]
    longest = min(max_tokens, start.shape[1])
    # Spans are laid out as [batch, first token, length - 1].
    joint = start[:, :, None] + _ahead(end, longest, -torch.inf)
    null = log_probs.start[:, NULL_SLOT] + log_probs.end[:, NULL_SLOT]
    peak = torch.maximum(joint.amax((1, 2)), null)
    mass, null_mass = (joint - peak[:, None, None]).exp_(), (null - peak).exp()
    total = mass.sum((1, 2)) + null_mass

    sums = word_keys.cumsum(1)
    sum_before, sum_through = sums - word_keys, _ahead(sums, longest, 0)
    rows = torch.arange(len(joint))
    found: list[tuple[Tensor, ...]] = []
    for _ in range(count):
        score, place = joint.flatten(1).max(1)
        if found and score.isneginf().all():
            break
        first, extra = place // longest, place % longest
        key = sum_through[rows, first, extra] - sum_before[rows, first]
        same_words = sum_through == (sum_before + key[:, None])[:, :, None]
        overlaps, largely_overlaps = _overlaps(first, first + extra, *joint.shape[1:])
        right = mass.where(same_words | largely_overlaps, 0).sum((1, 2))
        found.append((first, first + extra, score, (right / total).clamp(max=1)))
        joint.masked_fill_(same_words | overlaps, -torch.inf)
    first, last, score, probability = (torch.stack(each, 1) for each in zip(*found, strict=True))
    return BestSpans(first, last, score, probability, null, null_mass / total)


def _ahead(values: Tensor, count: int, fill: float) -> Tensor:
    """A view of [batch, tokens] as [batch, tokens, count]: each value, and those after it."""
    return F.pad(values, (0, count - 1), value=fill).unfold(1, count, 1)


def _overlaps(first: Tensor, last: Tensor, tokens: int, longest: int) -> tuple[Tensor, Tensor]:
    """Which spans share a token with each row's answer, and which reach a token F1 of 1/2.

    A span shares min(length - before, room) tokens, and F1 = 2 * shared / (length + answer). Both
    tests are solved for the length, so that only booleans take a place for each span.
    """
    first, last = first[:, None, None], last[:, None, None]
    start, length = torch.arange(tokens)[:, None], torch.arange(1, longest + 1)
    answer = last - first + 1
    before = (first - start).clamp(min=0)  # tokens from the span's start to the answer's
    room = last - torch.maximum(start, first) + 1  # the answer's tokens from the span's start on
    largely = (3 * length >= 4 * before + answer) & (length <= 4 * room - answer)
    return (length > before) & (room > 0), largely
