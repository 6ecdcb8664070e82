"""Running models over a corpus: the one path of validation, evaluation and prediction."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from squadxl.batch import SpanLogits
from squadxl.data.batching.batcher import Batcher
from squadxl.data.batching.order import inference_batches
from squadxl.data.corpus import NO_LABEL, Corpus
from squadxl.data.examples import Example
from squadxl.data.lengths import check_questions
from squadxl.data.text.vocabulary import Vocabulary
from squadxl.data.vectors.table import WordVectors
from squadxl.errors import SquadxlError
from squadxl.inference.answers import PLAIN_THRESHOLD, Answer, Prediction, Span
from squadxl.inference.evaluation import Evaluation
from squadxl.inference.windows import read_in_windows
from squadxl.runs.model_config import ModelConfig
from squadxl.scoring.spans import best_spans, log_probabilities, span_nll

_USUAL_QUESTION = 16  # tokens; sorting by context alone keeps segment counts equal in a batch
_BATCH_TOKENS = {"cpu": 3072, "cuda": 32768}


@dataclass(frozen=True)
class TrainedModel:
    model: nn.Module
    architecture: ModelConfig
    vocabulary: Vocabulary
    vectors: WordVectors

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
        self.batchers = [Batcher(corpus, each.vocabulary, each.vectors) for each in members]
        self.max_answer_tokens = max(each.architecture.max_answer_tokens for each in members)

    def batches(self) -> list[np.ndarray]:
        """Contexts that need windows go one at a time."""
        batcher = self.batchers[0]
        budget = _BATCH_TOKENS.get(self.members[0].device.type, _BATCH_TOKENS["cpu"])
        alone = batcher.context_lengths > min(member.window for member in self.members)
        lengths = batcher.context_lengths + _USUAL_QUESTION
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
                log_probs = self._read(indices)
                decoded = self._decode(indices, log_probs, n_best, threshold)
                if keep_probabilities:
                    decoded = self._with_probabilities(decoded, indices, log_probs)
                predictions.update(zip(indices.tolist(), decoded, strict=True))
                bar.update(len(indices))
        return predictions

    def evaluation(self, predictions: Mapping[int, Prediction]) -> Evaluation:
        """The scores of predictions for every example, in the models' language."""
        return Evaluation(self.examples, predictions, self.members[0].architecture.language)

    def _read(self, indices: np.ndarray) -> SpanLogits:
        opinions = []
        for member, batcher in zip(self.members, self.batchers, strict=True):
            length = int(batcher.context_lengths[indices].max())
            if length > member.window:
                window = member.architecture.max_context_tokens
                logits = read_in_windows(member.model, batcher, indices[0], window, member.device)
                mask = torch.ones(1, length, dtype=torch.bool, device=member.device)
            else:
                batch = batcher(indices).to(member.device)
                logits, mask = member.model(batch), batch.context.mask
            both = torch.stack(tuple(log_probabilities(logits, mask)))
            opinions.append(both[:, :, : 1 + max(length, 1)].cpu())
        mean = torch.stack(opinions).logsumexp(0) - math.log(len(opinions))
        if mean.isnan().any():
            raise SquadxlError(
                "The model's scores are NaN: its training diverged. Train it with a lower optim.lr."
            )
        return SpanLogits(*mean)

    def _decode(
        self, indices: np.ndarray, log_probs: SpanLogits, n_best: int, threshold: float
    ) -> Iterator[Prediction]:
        labels = self.corpus.labels[indices]
        nlls = span_nll(log_probs, torch.from_numpy(labels.clip(min=0))).tolist()
        best = best_spans(log_probs, self.max_answer_tokens, n_best)
        odds = best.null_log_probability - best.log_probability[:, 0]
        no_answer = odds.double().sigmoid().tolist()
        firsts, lasts, scores, nulls = (part.tolist() for part in best)
        for row, index in enumerate(indices.tolist()):
            nll = None if labels[row, 0] == NO_LABEL else nlls[row]
            spans = tuple(
                self._span(index, first, last, math.exp(score))
                for first, last, score in zip(firsts[row], lasts[row], scores[row], strict=True)
                if score > -math.inf
            )
            if not spans or not self.batchers[0].question_lengths[index]:
                answer = Answer("", None, None, 1.0, 1.0, ())
            elif no_answer[row] > threshold:
                answer = Answer("", None, None, math.exp(nulls[row]), no_answer[row], spans)
            else:
                top = spans[0]
                answer = Answer(
                    top.text, top.start, top.end, top.probability, no_answer[row], spans
                )
            yield Prediction(answer, nll)

    def _with_probabilities(
        self, decoded: Iterator[Prediction], indices: np.ndarray, log_probs: SpanLogits
    ) -> Iterator[Prediction]:
        rows = torch.stack(tuple(log_probs), 1).exp().numpy()
        lengths = self.batchers[0].context_lengths[indices]
        for prediction, row, length in zip(decoded, rows, lengths, strict=True):
            yield prediction._replace(probabilities=row[:, : 1 + length])

    def _span(self, index: int, first: int, last: int, probability: float) -> Span:
        start, end = self.corpus.characters_of(index, first, last)
        return Span(self.examples[index].context[start:end], start, end, probability)
