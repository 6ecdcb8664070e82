"""From a corpus to a Batch, with array operations alone."""

from copy import copy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from squadxl.batch import Batch, Text, Words
from squadxl.data.batching.order import length_keys
from squadxl.data.corpus import Corpus
from squadxl.data.text.lexicon import Lexicon
from squadxl.data.text.tokens import Tokens
from squadxl.data.text.vocabulary import Vocabulary, rarity
from squadxl.data.vectors.table import WordVectors

# CPU kernels are compiled for each new shape, so tensors come in few sizes.
_TOKEN_MULTIPLE, _WORD_MULTIPLE = 4, 64

WordTable = dict[str, Tensor]  # one row a word; the keys are the fields of `Words`


class Indices(NamedTuple):
    """A batch without what its words look up."""

    words: np.ndarray  # rows of the word table
    context: np.ndarray  # [batch, tokens], into `words`
    question: np.ndarray
    context_lengths: np.ndarray
    question_lengths: np.ndarray


class Batcher:
    def __init__(self, corpus: Corpus, vocabulary: Vocabulary, vectors: WordVectors) -> None:
        self.vocabulary, self.vectors = vocabulary, vectors
        self.word_table = self._table(corpus.words, corpus.lexicon)
        self.new_words: WordTable | None = None  # rows that follow the table's
        self._read(corpus)

    def reading(self, corpus: Corpus, new_words: Lexicon | None) -> "Batcher":
        """For other texts, whose words are this corpus's and then those described."""
        other = copy(self)
        other._read(corpus)
        if new_words is not None:
            other.new_words = self._table(corpus.words[len(self.corpus.words) :], new_words)
        return other

    def _read(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.context_lengths = corpus.context_lengths
        self.question_lengths = corpus.questions.lengths
        self.length_keys = length_keys(self.context_lengths, self.question_lengths)

    def _table(self, words: list[str], lexicon: Lexicon) -> WordTable:
        ranks = self.vocabulary.ranks(words)
        table = {
            **lexicon._asdict(),
            "vectors": self.vectors.look_up(words),
            "rank": ranks,
            "rarity": rarity(ranks),
        }
        return {name: torch.from_numpy(column) for name, column in table.items()}

    def __call__(
        self, examples: np.ndarray, skip: np.ndarray | int = 0, window: int | None = None
    ) -> Batch:
        """Each context is read from token `skip`, for at most `window` tokens."""
        words, context, question, context_lengths, question_lengths = map(
            torch.from_numpy, self.indices(examples, skip, window)
        )
        return Batch(
            look_up_words(self.word_table, words, self.new_words),
            Text.of(context, context_lengths),
            Text.of(question, question_lengths),
        )

    def indices(
        self, examples: np.ndarray, skip: np.ndarray | int = 0, window: int | None = None
    ) -> Indices:
        context_lengths = self.context_lengths[examples] - skip
        if window is not None:
            context_lengths = np.minimum(context_lengths, window)
        question_lengths = self.question_lengths[examples]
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


def look_up_words(table: WordTable, rows: Tensor, new_words: WordTable | None = None) -> Words:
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
