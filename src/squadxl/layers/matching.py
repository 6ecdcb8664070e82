"""Where a question's words meet its context's."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn import functional as F

from squadxl.batch import Batch

MATCH_LEVELS = 3  # no match, the same stem, the same word in any case
CONTEXT_FEATURES, QUESTION_FEATURES = 14, 12
_NEARBY = 5  # tokens to each side


class Matches(NamedTuple):
    context: Float[Tensor, "batch context features"]
    question: Float[Tensor, "batch question other_features"]
    levels: Int[Tensor, "batch context question"]


@torch.no_grad()
def find_matches(batch: Batch) -> Matches:
    """Features of each token against the other side, and how closely each pair matches."""
    words, context, question = batch.words, batch.context.ids, batch.question.ids
    real = batch.context.mask[:, :, None] & batch.question.mask[:, None, :]
    written = (context[:, :, None] == question[:, None, :]) & real
    lower = (words.lower[context][:, :, None] == words.lower[question][:, None, :]) & real
    stem = (words.stem[context][:, :, None] == words.stem[question][:, None, :]) & real
    with torch.autocast(context.device.type, enabled=False):
        cosine = F.embedding(context, words.vectors) @ F.embedding(question, words.vectors).mT
    pairs = torch.stack([written, lower, stem, _in_shared_phrase(stem), cosine * real]).float()

    # A question word counts for more the rarer it is, and the fewer places it matches.
    weight = words.rarity[question] * batch.question.mask
    weight = (weight / weight.sum(1, keepdim=True).clamp(min=1e-6))[:, None, :]
    specific = stem / stem.sum(1, keepdim=True).clamp(min=1)

    in_sentence = _in_same_sentence(stem, words.ends_sentence[context]) & real
    overlap = (in_sentence * weight).sum(2)
    against_best = overlap / overlap.amax(1, keepdim=True).clamp(min=1e-6)
    nearby = F.max_pool1d(pairs[2].mT, 2 * _NEARBY + 1, 1, _NEARBY).mT
    in_best_sentence = (in_sentence * against_best[:, :, None] ** 4).amax(1)

    context_features = [
        *_crossed(pairs.amax(3), words.rarity[context]),
        specific.amax(2),
        overlap,
        against_best**4,
        (nearby * weight).sum(2),
    ]
    question_features = [
        *_crossed(pairs.amax(2), words.rarity[question]),
        specific.amax(1),
        in_best_sentence,
    ]
    levels = stem.long() + lower
    return Matches(torch.stack(context_features, 2), torch.stack(question_features, 2), levels)


def _crossed(best: Tensor, rarity: Tensor) -> list[Tensor]:
    """Sharing a rare word says much, and sharing "the" says little."""
    best = best.clamp(min=0)  # padding scores 0, so a negative cosine would depend on it
    return [*best, *(best * rarity)]


def _in_shared_phrase(
    matched: Bool[Tensor, "batch context question"],
) -> Bool[Tensor, "batch context question"]:
    """Matches whose neighbours on one side match too."""
    padded = F.pad(matched, (1, 1, 1, 1))
    return matched & (padded[:, :-2, :-2] | padded[:, 2:, 2:])


def _in_same_sentence(
    matched: Bool[Tensor, "batch context question"], ends: Bool[Tensor, "batch context"]
) -> Bool[Tensor, "batch context question"]:
    """Whether the sentence of each context token holds each question word."""
    sentence = (ends.cumsum(1) - ends.long())[:, :, None].expand_as(matched)
    counts = torch.zeros_like(sentence).scatter_add_(1, sentence, matched.long())
    return counts.gather(1, sentence) > 0
