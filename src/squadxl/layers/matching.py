"""Match features between a question's words and its context's."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn import functional as F

from squadxl.batch import Batch
from squadxl.ops.modes import full_precision

SIMILAR = 0.45  # the cosine above which two words count as similar
CONTEXT_FEATURES, QUESTION_FEATURES = 14, 12
_NEARBY = 5  # tokens to each side


class Matches(NamedTuple):
    context: Float[Tensor, "batch context features"]
    question: Float[Tensor, "batch question other_features"]
    levels: Int[Tensor, "batch context question"]


@torch.no_grad()
def find_matches(batch: Batch, similar: float = SIMILAR) -> Matches:
    """Features of each token against the other side, and how closely each pair matches."""
    words, context, question = batch.words, batch.context.ids, batch.question.ids
    # Pairs are [batch, question, context]: with the long axis last, each step is vectorised.
    real = batch.question.mask[:, :, None] & batch.context.mask[:, None, :]
    written = (question[:, :, None] == context[:, None, :]) & real
    lower = (words.lower[question][:, :, None] == words.lower[context][:, None, :]) & real
    stem = (words.stem[question][:, :, None] == words.stem[context][:, None, :]) & real
    with full_precision(context.device):
        cosine = F.embedding(question, words.vectors) @ F.embedding(context, words.vectors).mT
    # Not bytes: torch 2.6 cannot compile their reductions.
    flags = torch.stack([written, lower, stem, _in_shared_phrase(stem)]).float()
    cosine, matched = cosine * real, stem.float()

    # A question word counts for more the rarer it is, and the fewer places it matches.
    weight = words.rarity[question] * batch.question.mask
    weight = (weight / weight.sum(1, keepdim=True).clamp(min=1e-6))[:, :, None]
    specific = matched / matched.sum(2, keepdim=True).clamp(min=1)

    in_sentence = sum_by_sentence(matched, words.ends_sentence[context]).sign() * real
    overlap = (in_sentence * weight).sum(1)
    against_best = (overlap / overlap.amax(1, keepdim=True).clamp(min=1e-6)).square().square()
    nearby = _nearby(matched)

    context_features = [
        *_with_rarity(flags.amax(2), cosine.amax(1), words.rarity[context]),
        specific.amax(1),
        overlap,
        against_best,
        (nearby * weight).sum(1),
    ]
    question_features = [
        *_with_rarity(flags.amax(3), cosine.amax(2), words.rarity[question]),
        specific.amax(2),
        (in_sentence * against_best[:, None, :]).amax(2),
    ]
    levels = (flags[2] + (stem | (cosine > similar))).mT.contiguous().long()
    return Matches(torch.stack(context_features, 2), torch.stack(question_features, 2), levels)


def _with_rarity(flags: Tensor, cosine: Tensor, rarity: Tensor) -> list[Tensor]:
    """Each feature, then each times the rarity: sharing "the" says little."""
    # Padding scores 0, so a negative cosine would depend on it.
    best = torch.cat([flags, cosine.clamp(min=0)[None]])
    return [*best, *(best * rarity)]


def _nearby(
    matched: Float[Tensor, "batch question context"],
) -> Float[Tensor, "batch question context"]:
    """Whether a match lies near. Not max_pool1d, which would tie a compiled graph to one length."""
    so_far, window = F.pad(matched, (_NEARBY + 1, _NEARBY)).cumsum(2), 2 * _NEARBY + 1
    return (so_far[:, :, window:] - so_far[:, :, :-window]).sign()


def _in_shared_phrase(
    matched: Bool[Tensor, "batch question context"],
) -> Bool[Tensor, "batch question context"]:
    """Matches whose neighbours on one side match too."""
    padded = F.pad(matched, (1, 1, 1, 1))
    return matched & (padded[:, :-2, :-2] | padded[:, 2:, 2:])


def sum_by_sentence(
    values: Float[Tensor, "batch rows context"], ends: Bool[Tensor, "batch context"]
) -> Float[Tensor, "batch rows context"]:
    """For each context token, the sum over its sentence."""
    sentence = (ends.cumsum(1) - ends.long())[:, None, :].expand_as(values)
    return torch.zeros_like(values).scatter_add_(2, sentence, values).gather(2, sentence)
