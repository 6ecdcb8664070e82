"""From a corpus to a Batch, with array operations alone."""

import numpy as np
import torch

from squadxl.batch import Batch, Text, Words
from squadxl.data.corpus import Corpus
from squadxl.data.order import length_keys
from squadxl.data.tokens import Tokens
from squadxl.data.vectors import WordVectors
from squadxl.data.vocabulary import Vocabulary, rarity

# CPU kernels are compiled for each new shape, so tensors come in few sizes.
_TOKEN_MULTIPLE, _WORD_MULTIPLE = 4, 64


class Batcher:
    def __init__(
        self, corpus: Corpus, vocabulary: Vocabulary, vectors: WordVectors, max_question_tokens: int
    ) -> None:
        self.corpus = corpus
        self.context_lengths = corpus.context_lengths
        self.question_lengths = corpus.questions.lengths.clip(max=max_question_tokens)
        self.length_keys = length_keys(self.context_lengths, self.question_lengths)
        ranks = vocabulary.ranks(corpus.words)
        self._words = {
            **corpus.lexicon._asdict(),
            "vectors": vectors.look_up(corpus.words),
            "rank": ranks,
            "rarity": rarity(ranks),
        }

    def __call__(
        self, examples: np.ndarray, skip: np.ndarray | int = 0, window: int | None = None
    ) -> Batch:
        """Each context is read from token `skip`, for at most `window` tokens."""
        context_lengths = (self.context_lengths[examples] - skip).clip(max=window)
        question_lengths = self.question_lengths[examples]
        context = _pad(self.corpus.contexts, self.corpus.paragraph[examples], skip, context_lengths)
        question = _pad(self.corpus.questions, examples, 0, question_lengths)

        present, ids = np.unique(np.concatenate([context, question], 1), return_inverse=True)
        present = np.pad(present, (0, -len(present) % _WORD_MULTIPLE))
        words = {name: torch.from_numpy(table[present]) for name, table in self._words.items()}
        words["characters"] = words["characters"].long()
        context_ids, question_ids = torch.from_numpy(ids).tensor_split([context.shape[1]], 1)
        return Batch(
            Words(**words),
            Text.of(context_ids.contiguous(), torch.from_numpy(context_lengths)),
            Text.of(question_ids.contiguous(), torch.from_numpy(question_lengths)),
        )


def _pad(
    tokens: Tokens, texts: np.ndarray, skip: np.ndarray | int, lengths: np.ndarray
) -> np.ndarray:
    longest = max(int(lengths.max()), 1)
    columns = np.arange(longest + -longest % _TOKEN_MULTIPLE)
    real = columns < lengths[:, None]
    padded = np.zeros(real.shape, np.int32)
    padded[real] = tokens.words[((tokens.bounds[texts] + skip)[:, None] + columns)[real]]
    return padded
