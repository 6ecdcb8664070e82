"""What `Reader.explain` returns, and how it draws itself in a notebook."""

import io
from base64 import b64encode
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from squadxl.data.batching.windows import plan_windows
from squadxl.data.corpus import covering_slots
from squadxl.data.examples import Gold
from squadxl.errors import SquadxlError
from squadxl.inference.answers import Answer
from squadxl.inference.pages import TEMPLATES
from squadxl.inference.predictor import Predictor, TrainedModel
from squadxl.layers.attention_maps import record_attention

NULL_TOKEN = "<null>"
_KEPT_TOKENS = 1000  # with maps, to each side of the answer
_SHOWN_TOKENS = 150  # unfolded, likewise
_MOST_DRAWN = 48


@dataclass(frozen=True, eq=False)
class AttentionMap:
    """One layer's attention on one segment.

    Attributes:
        layer: The module's name.
        segment: The segment's number, from 0.
        queries: [queries]: indices into `Explanation.tokens`.
        keys: [keys]: the same.
        memory: How many of the keys, from the first, are the segment's memory.
        weights: [heads, queries, keys]. Each row sums to one.
    """

    layer: str
    segment: int
    queries: np.ndarray = field(repr=False)
    keys: np.ndarray = field(repr=False)
    memory: int
    weights: np.ndarray = field(repr=False)


@dataclass(frozen=True, eq=False)
class Explanation:
    """An answer, with the probabilities and attention behind it. A notebook draws it.

    Attributes:
        question: As given.
        context: As given.
        answer: What `Reader.answer` gives.
        tokens: "<null>", the question's tokens, and then the context's.
        offsets: [tokens, 2]: each token's characters in the question or in the context.
        context_start: The index in `tokens` of the context's first token.
        start_probabilities: [tokens]. Zero in the question, where no answer lies.
        end_probabilities: [tokens]. The same.
        attention: A map for each layer and segment, in the order in which the layers ran. Only
            the segments within 1,000 tokens of the best span's start have maps.
    """

    question: str
    context: str = field(repr=False)
    answer: Answer
    tokens: tuple[str, ...] = field(repr=False)
    offsets: np.ndarray = field(repr=False)
    context_start: int
    start_probabilities: np.ndarray = field(repr=False)
    end_probabilities: np.ndarray = field(repr=False)
    attention: tuple[AttentionMap, ...] = field(repr=False)

    def _repr_html_(self) -> str:
        first = self.context_start
        offsets = self.offsets[first:].tolist()
        gaps = [
            self.context[a[1] : b[0]] for a, b in zip([[0, 0], *offsets], offsets, strict=False)
        ]
        starts, ends = self.start_probabilities, self.end_probabilities
        tokens = list(zip(gaps, self.tokens[first:], starts[first:], ends[first:], strict=True))
        best_first, best_last = _best_tokens(self.offsets[first:], self.answer)
        low, high = max(best_first - _SHOWN_TOKENS, 0), best_last + 1 + _SHOWN_TOKENS
        start = first + best_first
        drawn = self.attention
        if len(drawn) > _MOST_DRAWN:
            drawn = tuple(each for each in drawn if start in each.queries)[:_MOST_DRAWN]
        page = TEMPLATES.get_template("explanation.html").render(
            explanation=self,
            earlier=tokens[:low],
            before=tokens[low:best_first],
            best=tokens[best_first : best_last + 1],
            after=tokens[best_last + 1 : high],
            later=tokens[high:],
            maps=[self._draw(each, start) for each in drawn],
            opened=next((each for each in drawn if start in each.queries), None),
            undrawn=len(self.attention) - len(drawn),
        )
        return page.encode(errors="replace").decode()  # a notebook cannot store half a character

    def _draw(self, found: AttentionMap, start: int) -> dict[str, Any]:
        """Each head as an image, and what the answer's first token looks at, over all heads."""
        rows = found.weights.mean(0)[found.queries == start]
        looked = rows[0] if len(rows) else np.zeros(0)
        top = [
            (self.tokens[found.keys[key]], looked[key], key < found.memory)
            for key in np.argsort(-looked)[:6]
        ]
        images = [_png(head) for head in found.weights]
        return {"map": found, "images": images, "token": self.tokens[start], "top": top}


def explain(predictor: Predictor, threshold: float) -> Explanation:
    """For the predictor's one example."""
    (example,), corpus = predictor.examples, predictor.corpus
    prediction = predictor.predict(threshold=threshold, keep_probabilities=True)[0]
    asked, read = corpus.questions.offsets, corpus.contexts.offsets
    if not len(asked) or not len(read):
        raise SquadxlError("The question or the context is blank, so there is nothing to explain.")
    tokens = (
        NULL_TOKEN,
        *(example.question[start:end] for start, end in asked),
        *(example.context[start:end] for start, end in read),
    )
    assert prediction.probabilities is not None
    starts, ends = np.insert(prediction.probabilities, [1] * len(asked), 0, axis=1)
    best, _ = _best_tokens(read, prediction.answer)
    maps = (
        each for number in range(len(predictor.members)) for each in _maps(predictor, number, best)
    )
    offsets = np.concatenate([[[0, 0]], asked, read])
    return Explanation(
        example.question,
        example.context,
        prediction.answer,
        tokens,
        offsets,
        1 + len(asked),
        starts,
        ends,
        tuple(maps),
    )


def _best_tokens(offsets: np.ndarray, answer: Answer) -> tuple[int, int]:
    """The best span's first and last token, among the context's."""
    first, last = covering_slots(Gold(answer.forced_text, answer.n_best[0].start), offsets)
    return first - 1, last - 1


def _maps(predictor: Predictor, number: int, best: int) -> list[AttentionMap]:
    """Those of one member round the context's token `best`."""
    member, corpus = predictor.members[number], predictor.corpus
    skip, window = _window(member, int(corpus.context_lengths[0]), best)
    batch = predictor.collators[number](np.zeros(1, int), skip, window, member.device)
    # The model may have seen only a window of the context.
    first = 1 + int(corpus.questions.lengths[0]) + skip
    index = np.r_[: 1 + int(batch.question.lengths[0]), first : first + window]
    whose = f"member {number + 1}: " if len(predictor.members) > 1 else ""
    kept = slice(max(best - skip - _KEPT_TOKENS, 0), best - skip + _KEPT_TOKENS + 1)
    maps = []
    for layer, segment, queries, keys, memory, weights in record_attention(
        member.model, batch, kept
    ):
        places = index[queries.numpy()], index[keys.numpy()]
        maps.append(AttentionMap(whose + layer, segment, *places, memory, weights.numpy()))
    return maps


def _window(member: TrainedModel, length: int, token: int) -> tuple[int, int]:
    """The first token and the length of what the model read when it scored this token."""
    if length <= member.window:
        return 0, length
    window = member.architecture.max_context_tokens
    starts, nearest = plan_windows(length, window)
    return int(starts[nearest[token]]), window


def _png(weights: np.ndarray) -> str:
    """Square roots, so that attention spread over many keys still shows."""
    from matplotlib.image import imsave

    file = io.BytesIO()
    imsave(file, np.sqrt(weights), vmin=0, vmax=1, cmap="Blues", format="png")
    return b64encode(file.getvalue()).decode()
