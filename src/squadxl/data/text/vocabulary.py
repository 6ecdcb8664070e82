"""The commonest words of the training text: all that a reader learns from it but its weights."""

from collections import Counter

import numpy as np

from squadxl.data.corpus import Corpus

SIZE = 10_000


class Vocabulary:
    """Lower-cased words, commonest first. Every other word has the rank `SIZE`."""

    def __init__(self, words: list[str]) -> None:
        self.words = words
        self._ranks = {word: rank for rank, word in enumerate(words)}

    @classmethod
    def count(cls, corpus: Corpus, examples: np.ndarray) -> "Vocabulary":
        """Rank words by how many of these examples' paragraphs use them, questions included."""
        used_contexts, used_questions = _used(corpus, examples)
        paragraphs = np.arange(len(used_contexts))
        lower, kinds = corpus.lexicon.lower, len(corpus.words)
        uses = [
            (owner.repeat(tokens.lengths) * kinds + lower[tokens.words])[
                used.repeat(tokens.lengths)
            ]
            for tokens, owner, used in [
                (corpus.contexts, paragraphs, used_contexts),
                (corpus.questions, corpus.paragraph, used_questions),
            ]
        ]
        pairs = np.sort(np.concatenate(uses))
        spread = np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] % kinds, minlength=kinds)
        counts = Counter({w.lower(): n for w, n in zip(corpus.words, spread[lower], strict=True)})
        shared = [word for word, count in counts.items() if count > 1]
        return cls(sorted(shared, key=lambda word: (-counts[word], word))[:SIZE])

    def ranks(self, words: list[str]) -> np.ndarray:
        return np.array([self._ranks.get(word.lower(), SIZE) for word in words])


def token_counts(corpus: Corpus, examples: np.ndarray) -> np.ndarray:
    """Of each of the corpus's words, in these examples. A paragraph counts once."""
    texts = zip((corpus.contexts, corpus.questions), _used(corpus, examples), strict=True)
    tokens = np.concatenate([each.words[used.repeat(each.lengths)] for each, used in texts])
    return np.bincount(tokens, minlength=len(corpus.words))


def rarity(ranks: np.ndarray) -> np.ndarray:
    """From 0 to 1, squared so that the hundred commonest words stay under a quarter."""
    return ((np.log1p(ranks) / np.log1p(SIZE)) ** 2).astype(np.float32)


def _used(corpus: Corpus, examples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """True for the contexts, and for the questions, of these examples."""
    contexts = np.isin(np.arange(len(corpus.contexts.lengths)), corpus.paragraph[examples])
    return contexts, np.isin(np.arange(len(corpus)), examples)
