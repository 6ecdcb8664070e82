"""The checks that squadxl's own models pass, for the tests of yours."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from squadxl.batch import Batch, SpanLogits, Text
from squadxl.data.batching.collator import Collator
from squadxl.data.corpus import tokenize
from squadxl.data.demo import generate
from squadxl.data.examples import Example
from squadxl.data.text.vocabulary import Vocabulary
from squadxl.data.vectors.table import WordVectors
from squadxl.errors import SquadxlError
from squadxl.layers import Embedding, NoDropout
from squadxl.scoring.spans import log_probabilities

__all__ = ["check_model"]

_VECTOR_WIDTH = 24
_TOLERANCE = 1e-4


def check_model(build: Callable[[Embedding], nn.Module], *, width: int) -> None:
    """Raise AssertionError, saying what is wrong, unless the model keeps the contract.

    Its logits must have the right shape and be finite, also for an empty context or question; must
    not change with padding or batch-mates; and must give each weight a gradient, which training on
    several devices needs.

    Args:
        build: Takes an embedding and returns a new model, from a `Batch` to `SpanLogits` or to any
            NamedTuple with `start` and `end`.
        width: The embedding's width.

    Examples:
        >>> check_model(lambda embedding: Skimmer(embedding=embedding, width=16), width=16)
    """
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        embedding = Embedding(
            width=width,
            vector_width=_VECTOR_WIDTH,
            dropout=NoDropout(),
            characters=True,
            match_features=True,
            common_words=20,
        )
        check_built_model(build(embedding), _VECTOR_WIDTH)


def check_built_model(model: nn.Module, vector_width: int) -> None:
    collator = _sample_collator(model, vector_width)
    everyone = np.arange(len(collator.corpus))
    batch = collator(everyone)
    model.eval()
    with torch.no_grad():
        together = _read(model(batch), batch)
        for index in everyone:
            alone = collator(np.array([index]))
            expected, padded = _read(model(alone), alone)[0], _with_more_padding(alone)
            _require_same(_read(model(padded), padded)[0], expected, "padding")
            _require_same(together[index], expected, "the other examples of its batch")
    model.train().zero_grad()
    output = model(batch)
    # An objective may train a weight through any further field.
    further = [each for each in tree_leaves(output) if getattr(each, "requires_grad", False)]
    further = [each for each in further if all(each is not side for side in _spans(output))]
    sum((each.mean() for each in further), torch.cat(_read(output, batch), 1).mean()).backward()
    for name, weight in model.named_parameters():
        if weight.requires_grad and (weight.grad is None or not weight.grad.isfinite().all()):
            raise AssertionError(f"{name} gets no finite gradient.")


def _sample_collator(model: nn.Module, vector_width: int) -> Collator:
    paragraphs = generate(8, "check")["data"][0]["paragraphs"]
    questions = [paragraph["qas"][0]["question"] for paragraph in paragraphs]
    contexts = [paragraph["context"] for paragraph in paragraphs]
    pairs = [
        (questions[0], contexts[0]),
        (" ".join(questions[:3]), " ".join(contexts)),  # more than one segment
        (questions[1], " ".join(contexts[:5])),
        ("Who?", "Nobody"),
        (questions[2], ""),
        ("", contexts[2]),
    ]
    corpus = tokenize([Example("", *pair) for pair in pairs])
    vocabulary = Vocabulary.count(corpus, np.arange(len(corpus)))
    return Collator(corpus, vocabulary, WordVectors.random(vector_width), model)


def _spans(output: Any) -> Any:
    named = isinstance(output, tuple) and hasattr(output, "start") and hasattr(output, "end")
    return SpanLogits(output.start, output.end) if named else output


def _read(output: Any, batch: Batch) -> list[Tensor]:
    """Each example's start and end log-probabilities, without its padding."""
    try:
        both = torch.stack(tuple(log_probabilities(_spans(output), batch.context.mask)), 1)
    except SquadxlError as error:
        raise AssertionError(str(error)) from None
    rows = [row[:, : 1 + length] for row, length in zip(both, batch.context.lengths, strict=True)]
    for row, question_length in zip(rows, batch.question.lengths, strict=True):
        if not row.isfinite().all():
            raise AssertionError(
                f"The logits are not finite for a context of {row.shape[1] - 1} tokens and a "
                f"question of {question_length}."
            )
    return rows


def _with_more_padding(batch: Batch) -> Batch:
    def pad(text: Text, extra: int) -> Text:
        padded = Text.of(nn.functional.pad(text.ids, (0, extra)), text.lengths)
        junk = torch.randint_like(padded.ids, int(text.ids.max()) + 1)
        return replace(text, ids=torch.where(padded.mask, padded.ids, junk), mask=padded.mask)

    return replace(batch, context=pad(batch.context, 37), question=pad(batch.question, 5))


def _require_same(found: Tensor, expected: Tensor, cause: str) -> None:
    if not torch.allclose(found, expected, atol=_TOLERANCE, rtol=_TOLERANCE):
        raise AssertionError(
            f"A prediction changes with {cause}, by {(found - expected).abs().max():.2g} in "
            "log-probability. Mask before each convolution, pooling, attention or backward LSTM."
        )
