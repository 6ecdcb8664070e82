"""What `Reader.explain` returns, and how it draws itself in a notebook."""

import io
from base64 import b64encode
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from squadxl.errors import SquadxlError
from squadxl.inference.answers import Answer, Prediction
from squadxl.inference.pages import TEMPLATES
from squadxl.inference.predictor import Predictor, TrainedModel, plan_windows
from squadxl.layers.attention_maps import record_attention

NULL_TOKEN = "<null>"
_MOST_TOKENS = 10_000  # the maps of a context this long take about 300 MB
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
        attention: A map for each layer and segment, in the order in which the layers ran.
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
        page = TEMPLATES.get_template("explanation.html").render(
            explanation=self,
            tokens=zip(gaps, self.tokens[first:], starts[first:], ends[first:], strict=True),
            maps=[self._draw(each) for each in self.attention[:_MOST_DRAWN]],
            undrawn=max(len(self.attention) - _MOST_DRAWN, 0),
        )
        return page.encode(errors="replace").decode()  # a notebook cannot store half a character

    def _draw(self, found: AttentionMap) -> dict[str, Any]:
        """Each head as an image, and what the answer's first token looks at, over all heads."""
        start = self.context_start + int(self.start_probabilities[self.context_start :].argmax())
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
    maps = (
        each
        for number in range(len(predictor.members))
        for each in _maps(predictor, number, prediction)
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


def _maps(predictor: Predictor, number: int, prediction: Prediction) -> list[AttentionMap]:
    member, corpus = predictor.members[number], predictor.corpus
    skip, window = _window(member, corpus.contexts.offsets, prediction.answer)
    batch = predictor.collators[number](np.zeros(1, int), skip, window, member.device)
    # The model may have seen only a window of the context.
    first = 1 + int(corpus.questions.lengths[0]) + skip
    index = np.r_[: 1 + int(batch.question.lengths[0]), first : first + window]
    whose = f"member {number + 1}: " if len(predictor.members) > 1 else ""
    maps, segments = [], Counter[str]()
    for layer, queries, keys, memory, weights in record_attention(member.model, batch):
        places = index[queries.numpy()], index[keys.numpy()]
        maps.append(AttentionMap(whose + layer, segments[layer], *places, memory, weights.numpy()))
        segments[layer] += 1
    return maps


def _window(member: TrainedModel, offsets: np.ndarray, answer: Answer) -> tuple[int, int]:
    """The first token and the length of what the model read when it scored the best span."""
    length = len(offsets)
    if min(length, member.window) > _MOST_TOKENS:
        raise SquadxlError(
            f"The context has {length:,} tokens, and explain keeps attention for at most "
            f"{_MOST_TOKENS:,}. Give it the part round the answer."
        )
    if length <= member.window:
        return 0, length
    window = member.architecture.max_context_tokens
    starts, nearest = plan_windows(length, window)
    return int(starts[nearest[offsets[:, 0].searchsorted(answer.n_best[0].start)]]), window


def _png(weights: np.ndarray) -> str:
    """Square roots, so that attention spread over many keys still shows."""
    from matplotlib.image import imsave

    file = io.BytesIO()
    imsave(file, np.sqrt(weights), vmin=0, vmax=1, cmap="Blues", format="png")
    return b64encode(file.getvalue()).decode()
