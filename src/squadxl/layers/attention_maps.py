"""Attention weights for explanations, recomputed because the fused paths do not return them."""

import threading
from collections import Counter
from functools import partial
from typing import Any, NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from squadxl.batch import Batch
from squadxl.layers.attention import Attention
from squadxl.layers.coattention import CoAttention
from squadxl.layers.embedding import Embedded
from squadxl.layers.segments import Segments
from squadxl.ops.relations import HIDDEN


class Weights(NamedTuple):
    """Tokens are numbered along [null; question; context]."""

    layer: str
    segment: int
    queries: Int[Tensor, " queries"]
    keys: Int[Tensor, " keys"]
    memory: int  # how many of the keys, from the first, are memory
    weights: Float[Tensor, "heads queries keys"]


def attention_weights(
    attention: Attention, states: Tensor, segments: Segments
) -> Float[Tensor, "rows heads columns keys"]:
    """A row's keys are its memory and then the row, as in `segments.relations`."""
    memory = segments.get_mems(states)
    memory = F.pad(memory, (0, 0, 0, 0, len(states) - len(memory), 0))
    query, key = (
        layer(attention.norm(rows)).unflatten(2, (attention.heads, -1)).transpose(1, 2)
        for layer, rows in (
            (attention.query, states),
            (attention.key, torch.cat([memory, states], 1)),
        )
    )
    query = query * attention.head_width**-0.5
    vectors, fixed = attention.relation_terms(segments.max_distance)
    relations = segments.relations[:, None].expand(-1, attention.heads, -1, -1)
    scores = query @ key.mT + (query @ vectors.mT + fixed[:, None]).gather(3, relations)
    return scores.masked_fill(relations == HIDDEN, -torch.inf).softmax(3)


@torch.no_grad()
def record_attention(model: nn.Module, batch: Batch, kept: slice = slice(None)) -> list[Weights]:
    """For a batch of one question, in the order in which the layers ran.

    Args:
        model: It reads the whole batch, whatever is kept.
        batch: Of one question.
        kept: Tokens of the context. Its segments that hold none of them get no map.
    """
    recorder = _Recorder(batch, kept)
    hooks = [
        module.register_forward_pre_hook(partial(recorder, name), with_kwargs=True)
        for name, module in model.named_modules()
        # What a subclass with its own forward computes cannot be known.
        if type(module).forward in (Attention.forward, CoAttention.forward)
    ]
    try:
        model(batch)
    finally:
        for hook in hooks:
            hook.remove()
    return recorder.found


class _Recorder:
    def __init__(self, batch: Batch, kept: slice) -> None:
        lengths = [1, int(batch.question.lengths[0]), int(batch.context.lengths[0])]
        null, self.question, self.context = torch.arange(sum(lengths)).split(lengths)
        self.prefix, self.slots = torch.cat([null, self.question]), torch.cat([null, self.context])
        self.question_width = batch.question.ids.shape[1]
        self.context_width = batch.context.ids.shape[1]
        self.kept = torch.cat([self.question, self.context[kept]])
        self.found: list[Weights] = []
        self._uses: Counter[tuple[str, str, int]] = Counter()
        self._segments: Counter[str] = Counter()
        self._thread = threading.get_ident()

    def __call__(self, name: str, module: nn.Module, args: Any, kwargs: Any) -> None:
        if threading.get_ident() == self._thread:  # others may be answering with this model
            record: Any = self._attention if isinstance(module, Attention) else self._coattention
            record(name, module, *args, **kwargs)

    def _attention(self, name: str, layer: Attention, states: Tensor, segments: Segments) -> None:
        what, text = self._text_of(segments)
        weights, mem_len = attention_weights(layer, states, segments), segments.memory.shape[1]
        for row, (_, start, prefix_len, memory, size) in enumerate(segments.layout.tolist()):
            if prefix_len > len(self.prefix) or start + size > len(text):
                continue  # a model's own way of cutting, whose tokens cannot be named
            self._uses[name, what, start] += 1
            use = self._uses[name, what, start]
            label = name + what + (f" (pass {use})" if use > 1 else "")
            segment = self._segments[label]
            self._segments[label] += 1
            if not torch.isin(text[start : start + size], self.kept).any():
                continue
            own = torch.cat([self.prefix[:prefix_len], text[start : start + size]])
            keys = torch.cat([text[start - memory : start], own])
            real = weights[row, :, : len(own), mem_len - memory : mem_len + len(own)]
            self.found.append(
                Weights(label, segment, own, keys, memory, real.float().cpu().clone())
            )

    def _text_of(self, segments: Segments) -> tuple[str, Tensor]:
        """Which text was segmented. Padded lengths are even, so an odd one has the null slot."""
        width = segments.target.shape[1]
        if segments.matches is None and width == 1 + self.context_width:
            return "", self.slots
        if segments.matches is None and width == self.question_width:
            return " (question)", self.question
        return "", self.context

    def _coattention(
        self, name: str, layer: CoAttention, context: Tensor, question: Tensor, embedded: Embedded
    ) -> None:
        bonus = layer.match_bonus[embedded.matches.mT.long()]
        padded = layer._trilinear(context, question) + bonus
        similarity = padded[:, : len(self.question), : len(self.slots)].float().cpu()
        for way, queries, keys, scores in (
            ("context to question", self.slots, self.question, similarity.mT),
            ("question to context", self.question, self.slots, similarity),
        ):
            self.found.append(Weights(f"{name} ({way})", 0, queries, keys, 0, scores.softmax(2)))
