"""A context cut down to the sentences that matter, which take less time to read."""

import math
from collections import Counter
from functools import lru_cache
from itertools import pairwise
from random import Random
from typing import NamedTuple

from squadxl.augment.edits import answer_spans, edit_context
from squadxl.augment.source import Source, Tokenized
from squadxl.data.examples import Example
from squadxl.data.text.sentences import split_sentences
from squadxl.ranges import Size, checked

_COMMON = 4  # nats: a stem's rarity is max(-log p - _COMMON, 0)
_CACHED_CONTEXTS = 20_000


class _Sentence(NamedTuple):
    start: int  # in characters
    end: int
    stems: tuple[int | str, ...]


class Crop:
    """Keeps the answer's sentence, and those that share the most rare stems with the question.

    These are the hard alternatives to the answer. An unanswerable question keeps as many, so that
    the length says nothing of the label.

    Args:
        sentences: How many to keep. A sentence that holds an answer is never cut.
    """

    uses_vectors = False
    english_only = True
    keeps_answerable = True

    @checked
    def __init__(self, *, sentences: Size) -> None:
        self.sentences = sentences

    def setup(self, source: Source) -> None:
        self.source = source
        words = [word for word in source.counts if any(map(str.isalnum, word))]
        counts: Counter[int | str] = Counter()
        for word, stem in zip(words, source.stems(words), strict=True):
            counts[stem] += source.counts[word]
        total = source.counts.total()
        self.rarity = {stem: max(math.log(total / n) - _COMMON, 0) for stem, n in counts.items()}
        self._sentences_of = lru_cache(_CACHED_CONTEXTS)(self._split)

    def __call__(self, example: Example, rng: Random) -> Example | None:
        sentences = self._sentences_of(example.context)
        stems, rarity = self.source.stems_in(example.question), self.rarity
        asked = {stem: weight for stem in stems if (weight := rarity.get(stem))}
        answers, rare, scored = answer_spans(example), set(asked), []
        for start, end, own in sentences:
            has_answer = False
            for first, stop in answers:
                has_answer |= first < end and stop > start
            # A set's order differs between processes, and fsum gives one sum in any order.
            overlap = math.fsum(map(asked.__getitem__, rare.intersection(own)))
            scored.append((has_answer, overlap, rng.random(), start, end))
        scored.sort(reverse=True)
        cut = [(start, end, "") for kept, _, _, start, end in scored[self.sentences :] if not kept]
        return edit_context(example, cut) if cut else None

    def _split(self, context: str) -> list[_Sentence]:
        tokens = self.source.tokenize(context)
        stems = self.source.stems_in(context)
        sentences = split_sentences(tokens.words, self.source.language)
        firsts = {_after_space(context, tokens, sentence.start) for sentence in sentences[1:]}
        cuts = sorted((int(tokens.offsets[n, 0]), n) for n in firsts if n is not None)
        bounds = [(0, 0), *cuts, (len(context), len(stems))]
        return [
            _Sentence(start, end, tuple(stems[first:stop]))
            for (start, first), (end, stop) in pairwise(bounds)
        ]


def _after_space(context: str, tokens: Tokenized, first: int) -> int | None:
    """The token from `first` on that follows a space, past any closing quotes and footnote marks.

    Cuts fall on spaces so that every word keeps its tokens. None if a word comes before the space.
    """
    for index in range(first, len(tokens.words)):
        if context[tokens.offsets[index, 0] - 1].isspace():
            return index
        if tokens.words[index][0].isalpha():
            break
    return None
