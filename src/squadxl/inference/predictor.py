"""Running models over a corpus: the one path of validation, evaluation and prediction."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from squadxl.batch import NULL_SLOT, SpanLogits
from squadxl.data.batching.collator import Collator
from squadxl.data.batching.order import inference_batches
from squadxl.data.batching.windows import plan_windows
from squadxl.data.corpus import NO_LABEL, Corpus
from squadxl.data.examples import Example
from squadxl.data.lengths import check_questions
from squadxl.data.text.vocabulary import Vocabulary
from squadxl.data.vectors.table import WordVectors
from squadxl.errors import SquadxlError
from squadxl.inference.answers import PLAIN_THRESHOLD, Answer, Prediction, Span
from squadxl.inference.evaluation import Evaluation
from squadxl.runs.model_config import ModelConfig
from squadxl.scoring.metrics import word_key
from squadxl.scoring.spans import BestSpans, best_spans, log_probabilities, span_nll

_USUAL_QUESTION = 16  # tokens; sorting by context alone keeps segment counts equal in a batch
_BATCH_TOKENS = {"cpu": 3072, "cuda": 32768}
_WINDOWS_AT_ONCE = 16


@dataclass(frozen=True)
class TrainedModel:
    model: nn.Module
    architecture: ModelConfig
    vocabulary: Vocabulary
    vectors: WordVectors

    @property
    def can_abstain(self) -> bool:
        """False for a pretrained model that never learned to."""
        return getattr(self.model, "abstains", True)

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    @property
    def window(self) -> float:
        """The longest context that is read in one piece."""
        unbounded = getattr(self.model, "reads_any_length", False)
        return math.inf if unbounded else self.architecture.max_context_tokens


class Predictor:
    """Several models are an ensemble: their start and end probabilities are averaged."""

    def __init__(
        self, members: Sequence[TrainedModel], examples: Sequence[Example], corpus: Corpus
    ) -> None:
        self.members, self.examples, self.corpus = members, examples, corpus
        limit = max(each.architecture.max_question_tokens for each in members)
        check_questions(examples, corpus, limit, "Shorten it.")
        self.collators = [Collator(corpus, m.vocabulary, m.vectors, m.model) for m in members]
        self.max_answer_tokens = max(each.architecture.max_answer_tokens for each in members)

    def batches(self) -> list[np.ndarray]:
        """Contexts that need windows go one at a time."""
        budget = _BATCH_TOKENS.get(self.members[0].device.type, _BATCH_TOKENS["cpu"])
        alone = self.corpus.context_lengths > min(member.window for member in self.members)
        lengths = self.corpus.context_lengths + _USUAL_QUESTION
        return inference_batches(np.where(alone, budget + lengths, lengths), budget)

    @torch.no_grad()
    def predict(
        self,
        batches: Sequence[np.ndarray] | None = None,
        *,
        n_best: int = 1,
        threshold: float = PLAIN_THRESHOLD,
        progress: bool = False,
        keep_probabilities: bool = False,
    ) -> dict[int, Prediction]:
        """Predictions by the example's index, for all examples or for the given batches."""
        batches = self.batches() if batches is None else batches
        predictions: dict[int, Prediction] = {}
        total = sum(map(len, batches))
        with tqdm(
            desc="Answering", total=total, unit="q", leave=False, disable=not progress
        ) as bar:
            for indices in batches:
                log_probs = self._log_probs(indices)
                decoded = self._decode(indices, log_probs, n_best, threshold, keep_probabilities)
                predictions.update(zip(indices.tolist(), decoded, strict=True))
                bar.update(len(indices))
        return predictions

    @torch.no_grad()
    def search(self, names: Sequence[str], n_best: int, threshold: float, progress: bool) -> Answer:
        """One answer from all the examples, which put one question to different documents.

        Args:
            names: Each example's document.
            n_best: How many spans to list at most.
            threshold: It abstains where the no-answer probability is over this.
            progress: Whether to show a progress bar on stderr.
        """
        lengths = self.corpus.context_lengths
        read: dict[int, torch.Tensor] = {}  # [2, slots]: log-probabilities of the start and the end
        with tqdm(
            desc="Reading",
            total=int(lengths.sum()),
            unit="token",
            unit_scale=True,
            leave=False,
            disable=not progress,
        ) as bar:
            for indices in self.batches():
                rows = torch.stack(tuple(self._log_probs(indices)), 1)
                read.update(zip(indices.tolist(), rows, strict=True))
                bar.update(int(lengths[indices].sum()))

        # The documents are decoded as one text, with gaps between them that no span can cross.
        # Each is shifted so that its null equals the first one's, which keeps its spans' odds.
        longest = min(self.max_answer_tokens, max(int(lengths.max()), 1))
        starts = np.r_[0, (lengths + longest).cumsum()]
        tokens = max(starts[-1] - longest, 1)
        null = read[0][:, NULL_SLOT, None]
        shifts = [null - read[index][:, NULL_SLOT, None] for index in range(len(names))]
        joined, keys = torch.full((2, tokens), -math.inf), np.zeros((1, tokens), np.int64)
        for index, length in enumerate(lengths):
            place = slice(starts[index], starts[index] + length)
            joined[:, place] = read[index][:, 1 : 1 + length] + shifts[index]
            keys[0, place] = self._keys_of(index)
        log_probs = SpanLogits(*torch.cat([null, joined], 1)[:, None])
        (found,) = _rows(best_spans(log_probs, torch.from_numpy(keys), longest, n_best))

        spans = []
        for first, last, probability, score in found.spans:
            index = int(starts.searchsorted(first, side="right")) - 1
            skip, own_score = starts[index], score - shifts[index].sum().item()
            span = self._span(index, first - skip, last - skip, probability, own_score)
            spans.append(replace(span, document=names[index]))
        return found.answer(spans if self.corpus.question_lengths[0] else [], threshold)

    def evaluation(self, predictions: Mapping[int, Prediction]) -> Evaluation:
        """The scores of predictions for every example, in the models' language."""
        return Evaluation(self.examples, predictions, self.members[0].architecture.language)

    def _log_probs(self, indices: np.ndarray) -> SpanLogits:
        member_log_probs, length = [], int(self.corpus.context_lengths[indices].max())
        for member, collator in zip(self.members, self.collators, strict=True):
            if length > member.window:
                logits = _read_in_windows(member, collator, indices[0])
                mask = torch.ones(1, length, dtype=torch.bool, device=member.device)
            else:
                batch = collator(indices, device=member.device)
                logits, mask = member.model(batch), batch.context.mask
            both = torch.stack(tuple(log_probabilities(logits, mask)))
            member_log_probs.append(both[:, :, : 1 + max(length, 1)].cpu())
        mean = torch.stack(member_log_probs).logsumexp(0) - math.log(len(self.members))
        if mean.isnan().any():
            raise SquadxlError(
                "The model's scores are NaN: its training diverged. Train it with a lower optim.lr."
            )
        return SpanLogits(*mean)

    def _decode(
        self,
        indices: np.ndarray,
        log_probs: SpanLogits,
        n_best: int,
        threshold: float,
        keep_probabilities: bool,
    ) -> Iterator[Prediction]:
        labels = self.corpus.labels[indices]
        start, end = torch.from_numpy(labels.clip(min=0)).T
        nlls = span_nll(log_probs, SimpleNamespace(start=start, end=end)).tolist()
        # A model that never abstains gives the null no probability, so its NLL would be infinite.
        can_abstain = any(member.can_abstain for member in self.members)
        probabilities = (
            torch.stack(tuple(log_probs), 1).exp().numpy() if keep_probabilities else None
        )
        keys = np.zeros((len(indices), log_probs.start.shape[1] - 1), np.int64)
        for row, index in enumerate(indices.tolist()):
            keys[row, : self.corpus.context_lengths[index]] = self._keys_of(index)
        best = best_spans(log_probs, torch.from_numpy(keys), self.max_answer_tokens, n_best)
        for row, (index, found) in enumerate(zip(indices.tolist(), _rows(best), strict=True)):
            nll = nlls[row] if can_abstain and labels[row, 0] != NO_LABEL else None
            spans = [self._span(index, *each) for each in found.spans]
            answer = found.answer(spans if self.corpus.question_lengths[index] else [], threshold)
            slots = 1 + self.corpus.context_lengths[index]
            kept = None if probabilities is None else probabilities[row, :, :slots]
            yield Prediction(answer, nll, kept)

    def _span(self, index: int, first: int, last: int, probability: float, score: float) -> Span:
        start, end = self.corpus.characters_of(index, first, last)
        return Span(self.examples[index].context[start:end], start, end, probability, score)

    def _keys_of(self, index: int) -> np.ndarray:
        return self._word_keys[self.corpus.contexts.words_of(self.corpus.paragraph[index])]

    @cached_property
    def _word_keys(self) -> np.ndarray:
        language = self.members[0].architecture.language
        return np.array([word_key(word, language) for word in self.corpus.words], np.int64)


class _Row(NamedTuple):
    """One row of `BestSpans`, as plain numbers."""

    spans: list[tuple[int, int, float, float]]  # first and last token, probability and score
    null_probability: float
    no_answer_probability: float

    def answer(self, spans: Sequence[Span], threshold: float) -> Answer:
        if not spans:
            return Answer("", None, None, 1.0, 1.0, ())
        no_answer, n_best, top = self.no_answer_probability, tuple(spans), spans[0]
        if no_answer > threshold:
            return Answer("", None, None, self.null_probability, no_answer, n_best)
        return Answer(
            top.text, top.start, top.end, top.probability, no_answer, n_best, top.document
        )


def _rows(best: BestSpans) -> Iterator[_Row]:
    no_answer = (best.null_log_probability - best.log_probability[:, 0]).double().sigmoid()
    columns = best.first, best.last, best.probability, best.log_probability
    parts = (part.tolist() for part in (*columns, best.null_probability, no_answer))
    for *row, null, no_answer in zip(*parts, strict=True):
        yield _Row(
            [span for span in zip(*row, strict=True) if span[-1] > -math.inf], null, no_answer
        )


def _read_in_windows(member: TrainedModel, collator: Collator, example: int) -> SpanLogits:
    """Logits for one whole context, from windows that overlap by half.

    Each token takes its logits from the window in which it is most central, as odds against that
    window's null. So windows compare, and the null wins only if no span beats its own window's.
    """
    length = int(collator.corpus.context_lengths[example])
    window = member.architecture.max_context_tokens
    starts, nearest = plan_windows(length, window)
    odds = []
    for first in range(0, len(starts), _WINDOWS_AT_ONCE):
        skip = starts[first : first + _WINDOWS_AT_ONCE]
        batch = collator(np.full(len(skip), example), skip, window, member.device)
        both = torch.stack(tuple(log_probabilities(member.model(batch), batch.context.mask)))
        odds.append(both[:, :, 1:] - both[:, :, NULL_SLOT, None])

    stitched = torch.cat(odds, 1)[:, nearest, np.arange(length) - starts[nearest]]
    start, end = nn.functional.pad(stitched, (1, 0))[:, None]
    return SpanLogits(start, end)
