"""All that an augmentation may draw on: the run's share of the training data, and its vectors."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from squadxl.data.corpus import NO_LABEL, covering_slots
from squadxl.data.examples import Example
from squadxl.data.text.cached import CachedTokenizer
from squadxl.data.vectors.table import WordVectors

_WORDS_WITH_NEIGHBOURS, _NEIGHBOURS, _ROWS_AT_ONCE = 12_000, 8, 1000
_LEAST_COSINE = 0.3
_SCALE = 127
_Shared = TypeVar("_Shared")


class Tokenized(NamedTuple):
    words: list[str]
    offsets: np.ndarray  # [words, 2]: first character, and one past the last

    def span(self, first: int, stop: int) -> tuple[int, int]:
        """The characters of `words[first:stop]`."""
        return int(self.offsets[first, 0]), int(self.offsets[stop - 1, 1])


class Source:
    """What an augmentation's `setup(source)` is handed. The run builds it.

    Attributes:
        examples: The training examples, after `data.fraction`.
        unlabelled: The paragraphs of `data.unlabelled`.
        counts: How often each word occurs in those two.
        language: The run's `data.language`.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        unlabelled: Sequence[str],
        tokenizer: CachedTokenizer,
        vectors: WordVectors,
        counts: Counter[str],
        stems: Mapping[str, int],
    ) -> None:
        self.examples, self.unlabelled, self.counts = examples, unlabelled, counts
        self.language = tokenizer.language.code
        self._tokenizer, self._vectors, self._stems = tokenizer, vectors, stems
        self._stem_numbers = np.fromiter(stems.values(), int)  # in the order of the words
        self._shared: dict[object, Any] = {}

    def tokenize(self, text: str) -> Tokenized:
        """Split a text as the model will read it.

        Args:
            text: A question or a context.

        Returns:
            Its `words`, and their `offsets` as [words, 2]: first character, and one past the last.
        """
        words, offsets = self._tokenizer.arrays_of(text)
        spellings = self._tokenizer.spellings
        return Tokenized([spellings[word] for word in words.tolist()], offsets.copy())

    def stems_in(self, text: str) -> list[int | str]:
        """`stems(tokenize(text).words)`, but faster.

        Args:
            text: A question or a context.
        """
        words, _ = self._tokenizer.arrays_of(text)
        try:
            return self._stem_numbers[words].tolist()
        except IndexError:  # a word that the training file lacks
            return self.stems(self.tokenize(text).words)

    def stems(self, words: list[str]) -> list[int | str]:
        """A key for each word, equal for words with the same Snowball stem.

        Args:
            words: One that the training file lacks matches only itself.
        """
        return list(map(self._stems.get, words, words))

    def answer_words(self, example: Example) -> list[str]:
        """The context's tokens that cover the first answer.

        Args:
            example: One without an answer gives an empty list.
        """
        if not example.answers:
            return []
        words, offsets = self.tokenize(example.context)
        first, last = covering_slots(example.answers[0], offsets)
        return words[first - 1 : last] if first != NO_LABEL else []

    def shared(self, build: Callable[["Source"], _Shared]) -> _Shared:
        """`build(source)`, computed once for all the augmentations that ask.

        Args:
            build: A class or function that takes this source.
        """
        if build not in self._shared:
            self._shared[build] = build(self)
        return self._shared[build]

    def vectors(self, words: list[str]) -> np.ndarray:
        """[words, width]: centred, scaled to norm 127 and rounded, so that dot products are exact.

        Args:
            words: One without a pretrained vector gets a random one, fixed by its spelling.
        """
        return (self._vectors.look_up(words) * _SCALE).round()

    def neighbours(self, word: str) -> Sequence[str]:
        """Up to eight of the source's words with similar vectors and the same case, nearest first.

        Args:
            word: Only the 12,000 commonest lower-case words, and as many capitalised, have any.
        """
        return self._neighbours.get(word, ())

    @cached_property
    def _neighbours(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        common = sorted(filter(str.isalpha, self.counts), key=lambda w: (-self.counts[w], w))
        for capitalised in (False, True):
            words = [word for word in common if word[0].isupper() == capitalised]
            known = self._vectors.rows_of(words) >= 0
            words = [word for word, has in zip(words, known, strict=True) if has]
            found |= self._nearest(words[:_WORDS_WITH_NEIGHBOURS])
        return found

    def _nearest(self, words: list[str]) -> dict[str, list[str]]:
        found, table, count = {}, self.vectors(words), min(_NEIGHBOURS + 1, len(words))
        for first in range(0, len(words), _ROWS_AT_ONCE):
            products = (table[first : first + _ROWS_AT_ONCE] @ table.T).astype(np.int32)
            # With the row in its low digits, no two scores tie.
            scores = products * len(words) + np.arange(len(words), dtype=np.int32)
            best = np.sort(np.partition(scores, -count)[:, -count:])[:, ::-1]
            for word, row in zip(words[first:], best.tolist(), strict=False):
                pairs = (divmod(score, len(words)) for score in row)
                near = (words[n] for product, n in pairs if product > _LEAST_COSINE * _SCALE**2)
                found[word] = [other for other in near if other.lower() != word.lower()]
        return found
