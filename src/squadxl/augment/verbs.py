"""Telling verbs from nouns and adjectives without a tagger."""

import re

from squadxl.augment import english
from squadxl.augment.source import Source

_BEFORE_VERB = (english.AUXILIARIES - english.BE - {"has", "have", "had"}) | frozenset(
    ["he", "she", "it", "they", "who", "not", "also"]
)
_BEFORE_NOUN = english.ARTICLES | {"his", "its", "their", "'s", "of"}
_ENDING = re.compile(r"..[^e]ed$|...[^ip]ly$")  # adverbs count as verbs: neither ends an answer
_MOST_PARAGRAPHS = 1000


class Verbs:
    """By the neighbouring words where they decide it, and otherwise by the word's vector.

    That is a nearest-centroid classifier, fitted to the source's words that neighbours decide.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        contexts = list(dict.fromkeys(example.context for example in source.examples))
        labelled: dict[bool, list[str]] = {True: [], False: []}
        for context in contexts[:: len(contexts) // _MOST_PARAGRAPHS + 1]:
            words = source.tokenize(context).words
            for index, word in enumerate(words):
                if (
                    _is_open_class(word)
                    and (is_verb := _verb_by_neighbours(words, index)) is not None
                ):
                    labelled[is_verb].append(word)
        self.direction, self.threshold = None, 0.0
        if all(labelled.values()):
            verbs, others = (
                source.vectors(labelled[k]).astype(float).mean(0) for k in (True, False)
            )
            self.direction = (8 * (verbs - others)).round()  # whole numbers, for exact products
            self.threshold = float((self.direction * (verbs + others)).sum() / 2)
        common = [word for word, count in source.counts.items() if count > 1 and word.islower()]
        self._looks_like_verb = self._verbs_by_vector(common)  # at once: alone, each costs far more

    def is_verb(self, words: list[str], index: int) -> bool:
        decided = _verb_by_neighbours(words, index)
        if decided is not None:
            return decided
        if (word := words[index].lower()) not in self._looks_like_verb:
            self._looks_like_verb |= self._verbs_by_vector([word])
        return self._looks_like_verb[word]

    def _verbs_by_vector(self, words: list[str]) -> dict[str, bool]:
        found = [False] * len(words)
        if self.direction is not None:
            found = (self.source.vectors(words) @ self.direction > self.threshold).tolist()
        pairs = zip(words, found, strict=True)
        return {word: is_verb or bool(_ENDING.search(word)) for word, is_verb in pairs}


def _is_open_class(word: str) -> bool:
    return word.isalpha() and word.islower() and word not in english.STOP_WORDS


def _verb_by_neighbours(words: list[str], index: int) -> bool | None:
    before = words[index - 1].lower() if index else ""
    after = words[index + 1] if index + 1 < len(words) else ""
    if before in _BEFORE_VERB or after in english.ARTICLES:
        return True
    return False if before in _BEFORE_NOUN else None
