"""From a corpus to a Batch: arrays of indices on the host, then one copy to the device."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from squadxl.batch import Batch, SegmentPlan, Text, Words, send
from squadxl.data.batching.segment_plans import (
    Cuts,
    RowShape,
    SegmentSpec,
    plan_key,
    text_and_prefix,
)
from squadxl.data.batching.shapes import CONTEXT, FIRST_PLAN, QUESTION, WORDS, Shapes
from squadxl.data.batching.strings import Strings
from squadxl.data.corpus import Corpus
from squadxl.data.text.lexicon import Lexicon
from squadxl.data.text.tokens import Tokens
from squadxl.data.text.vocabulary import Vocabulary, rarity
from squadxl.data.vectors.table import WordVectors

# CPU kernels are compiled for each new shape, so tensors come in few sizes.
_TOKEN_MULTIPLE, _WORD_MULTIPLE = 4, 64
_CPU = torch.device("cpu")

WordTable = dict[str, Tensor]  # one row a word; the keys are the fields of `Words`


class Indices(NamedTuple):
    """A batch's token ids, before the words' features are looked up."""

    words: np.ndarray  # rows of the word table
    context: np.ndarray  # [batch, tokens], into `words`
    question: np.ndarray
    context_lengths: np.ndarray
    question_lengths: np.ndarray


@dataclass(frozen=True)
class HostBatch:
    indices: Indices
    plans: dict[str, list[np.ndarray]]  # the fields of each SegmentPlan
    new_words: WordTable | None
    strings: tuple[Strings, Strings]  # the contexts and the questions


class Collator:
    """Makes the batches of one corpus, for training and inference alike.

    A batch comes with a segment plan for each module of `model` that has a `segment_specs()`.
    """

    def __init__(
        self,
        corpus: Corpus,
        vocabulary: Vocabulary,
        vectors: WordVectors,
        model: nn.Module | None = None,
    ) -> None:
        self.corpus, self.vocabulary, self.vectors = corpus, vocabulary, vectors
        modules = [] if model is None else model.modules()
        specs = (spec for each in modules for spec in getattr(each, "segment_specs", list)())
        self.specs: list[SegmentSpec] = list(dict.fromkeys(specs))
        self.shapes: Shapes | None = None
        self._word_tables = {_CPU: self._word_table(corpus.words, corpus.lexicon)}
        self._new_words: WordTable | None = None  # rows that follow the table's

    def __call__(
        self,
        examples: np.ndarray,
        skip: np.ndarray | int = 0,
        window: int | None = None,
        device: torch.device | str = "cpu",
    ) -> Batch:
        """Each context is read from token `skip`, for at most `window` tokens."""
        return self.to_device(self.collate(examples, skip, window), device)

    def collate(
        self, examples: np.ndarray, skip: np.ndarray | int = 0, window: int | None = None
    ) -> HostBatch:
        """The half of `__call__` that needs no device."""
        indices = self._indices(examples, skip, window)
        cuts = self._cut(indices)
        shape = _sizes(indices, cuts)
        if self.shapes is not None:
            shape = self.shapes.choose(shape)
            indices = indices._replace(
                words=_widen(indices.words, shape[WORDS]),
                context=_widen(indices.context, shape[CONTEXT]),
                question=_widen(indices.question, shape[QUESTION]),
            )
        plans = {}
        for spec, cut, rows in zip(
            self.specs, cuts, shape[FIRST_PLAN:].reshape(-1, 3), strict=True
        ):
            widths = text_and_prefix(spec.cut, int(shape[CONTEXT]), int(shape[QUESTION]))
            plans[plan_key(spec)] = cut.plan(*widths, RowShape(*rows.tolist()))
        corpus, contexts, questions = self.corpus, self.corpus.contexts, self.corpus.questions
        firsts = contexts.bounds[corpus.paragraph[examples]] + skip
        strings = (
            Strings(contexts, corpus.words, firsts, indices.context_lengths),
            Strings(questions, corpus.words, questions.bounds[examples], indices.question_lengths),
        )
        return HostBatch(indices, plans, self._new_words, strings)

    def to_device(self, host: HostBatch, device: torch.device | str) -> Batch:
        device = torch.device(device)
        if device not in self._word_tables:
            self._word_tables[device] = _send_table(self._word_tables[_CPU], device)
        words, context, question, *lengths = host.indices
        masks = [
            np.arange(ids.shape[1]) < length[:, None]
            for ids, length in zip((context, question), lengths, strict=True)
        ]
        arrays = [words, context, masks[0], question, masks[1]]
        arrays += [array for plan in host.plans.values() for array in plan]
        sent = _send_together(arrays, device)
        # A compiled graph would take each view's offset and base for further sizes.
        tensors = iter(sent if self.shapes is None else map(Tensor.clone, sent))
        new = host.new_words and _send_table(host.new_words, device)
        batch = Batch(
            _look_up(self._word_tables[device], next(tensors), new),
            *(
                Text(next(tensors), next(tensors), torch.from_numpy(length), strings)
                for length, strings in zip(lengths, host.strings, strict=True)
            ),
        )
        for key, plan in host.plans.items():
            batch.plans[key] = SegmentPlan(*(next(tensors) for _ in plan))
        return batch

    def with_corpus(self, corpus: Corpus, new_words: Lexicon | None) -> "Collator":
        """A collator for augmented text, whose words are this corpus's and then `new_words`."""
        other = copy(self)
        other.corpus = corpus
        if new_words is not None:
            other._new_words = self._word_table(corpus.words[len(self.corpus.words) :], new_words)
        return other

    def sizes(
        self, examples: np.ndarray, skip: np.ndarray | int = 0, window: int | None = None
    ) -> np.ndarray:
        """The smallest shape that holds this batch."""
        indices = self._indices(examples, skip, window)
        return _sizes(indices, self._cut(indices))

    def fit_shapes(self, sizes: Iterable[np.ndarray]) -> None:
        """From now on, pad to a few shapes that suit batches of these `sizes`."""
        self.shapes = Shapes(np.stack(list(sizes)))

    def _word_table(self, words: list[str], lexicon: Lexicon) -> WordTable:
        ranks = self.vocabulary.ranks(words)
        table = {
            **lexicon._asdict(),
            "vectors": self.vectors.look_up(words),
            "rank": ranks,
            "rarity": rarity(ranks),
        }
        return {name: torch.from_numpy(column) for name, column in table.items()}

    def _indices(self, examples: np.ndarray, skip: np.ndarray | int, window: int | None) -> Indices:
        context_lengths = self.corpus.context_lengths[examples] - skip
        if window is not None:
            context_lengths = np.minimum(context_lengths, window)
        question_lengths = self.corpus.question_lengths[examples]
        context = _pad(self.corpus.contexts, self.corpus.paragraph[examples], skip, context_lengths)
        question = _pad(self.corpus.questions, examples, 0, question_lengths)

        # np.unique, without its sort.
        used = np.zeros(len(self.corpus.words), bool)
        used[context] = used[question] = True
        present = np.flatnonzero(used)
        row = np.empty(len(used), np.int64)
        row[present] = np.arange(len(present))
        words = np.pad(present, (0, -len(present) % _WORD_MULTIPLE))
        return Indices(words, row[context], row[question], context_lengths, question_lengths)

    def _cut(self, indices: Indices) -> list[Cuts]:
        lengths = (indices.context_lengths, indices.question_lengths)
        return [
            Cuts(*text_and_prefix(spec.cut, *lengths), spec.segment_length, spec.memory_length)
            for spec in self.specs
        ]


def _look_up(table: WordTable, rows: Tensor, new_words: WordTable | None) -> Words:
    if new_words is not None:  # a small table of both, where a copy of the whole would be slow
        known = len(table["rank"])
        old = rows.clamp(max=known - 1)
        table = {n: torch.cat([column[old], new_words[n]]) for n, column in table.items()}
        place = torch.arange(len(rows), device=rows.device)
        rows = torch.where(rows < known, place, rows - known + len(rows))
    found = {name: column.index_select(0, rows) for name, column in table.items()}
    return Words(**found | {"characters": found["characters"].long()})


def _pad(
    tokens: Tokens, texts: np.ndarray, skip: np.ndarray | int, lengths: np.ndarray
) -> np.ndarray:
    longest = max(int(lengths.max()), 1)
    columns = np.arange(longest + -longest % _TOKEN_MULTIPLE)
    real = columns < lengths[:, None]
    padded = np.zeros(real.shape, np.int64)
    padded[real] = tokens.words[((tokens.bounds[texts] + skip)[:, None] + columns)[real]]
    return padded


def _sizes(indices: Indices, cuts: list[Cuts]) -> np.ndarray:
    (examples, context), question = indices.context.shape, indices.question.shape[1]
    rows = (size for cut in cuts for size in cut.shape)
    return np.array([examples, len(indices.words), context, question, *rows])


def _widen(array: np.ndarray, width: int) -> np.ndarray:
    wide = np.zeros((*array.shape[:-1], width), array.dtype)
    wide[..., : array.shape[-1]] = array
    return wide


def _send_table(table: WordTable, device: torch.device) -> WordTable:
    return {name: send(column, device) for name, column in table.items()}


def _send_together(arrays: list[np.ndarray], device: torch.device) -> list[Tensor]:
    tensors = [torch.from_numpy(array) for array in arrays]
    if device.type == "cpu":
        return tensors
    # NumPy packs them: torch would wake its threads for so small a copy.
    starts = np.cumsum([0, *(array.nbytes + -array.nbytes % 16 for array in arrays)]).tolist()
    packed = torch.empty(starts.pop(), dtype=torch.uint8, pin_memory=device.type == "cuda")
    for start, array in zip(starts, arrays, strict=True):
        packed.numpy()[start : start + array.nbytes] = array.ravel().view(np.uint8)
    packed = packed.to(device, non_blocking=True)
    return [
        packed[start : start + tensor.nbytes].view(tensor.dtype).view(tensor.shape)
        for start, tensor in zip(starts, tensors, strict=True)
    ]
