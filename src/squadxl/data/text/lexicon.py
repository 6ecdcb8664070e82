"""What a word's spelling says about it."""

import re
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import NamedTuple

import numpy as np

from squadxl.data.text.languages import ENGLISH, find_language
from squadxl.data.text.sentences import full_stops

WORD_BYTES = 16
_YEAR = re.compile(r"(1\d|20)\d\ds?")
_NUMBER_WORDS = re.compile(
    "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|dozen|half"
    "|(thir|four|fif|six|seven|eigh|nine)teen|(twen|thir|for|fif|six|seven|eigh|nine)ty"
    "|(hundred|thousand|million|billion|trillion)s?"
)


class Lexicon(NamedTuple):
    """One row a word; the fields are those of `Words`."""

    characters: np.ndarray
    lower: np.ndarray
    stem: np.ndarray
    shape: np.ndarray
    ends_sentence: np.ndarray


def describe_words(
    words: list[str], language: str = ENGLISH, known_stems: Mapping[str, str] | None = None
) -> Lexicon:
    lowered = [word.lower() for word in words]
    lower, known = _number(lowered), known_stems or {}
    stems = {**known, **stem_words([word for word in lowered if word not in known], language)}
    return _lexicon(words, language, lower, _number([stems[word] for word in lowered]))


def stem_words(words: list[str], language: str) -> dict[str, str]:
    """The stems by lower-case word, which are most of the cost of `describe_words`."""
    lowered = list(dict.fromkeys(word.lower() for word in words))
    return dict(zip(lowered, _stems(lowered, language), strict=True))


class LexiconExtender:
    """Describes further words, so that they match a lexicon's words by case and by stem."""

    def __init__(self, words: list[str], lexicon: Lexicon, language: str) -> None:
        self.language, lowered = language, [word.lower() for word in words]
        self.lower = dict(zip(lowered, lexicon.lower.tolist(), strict=True))
        stems = dict(zip(lowered, lexicon.stem.tolist(), strict=True))
        self.stem = dict(zip(_stems(list(stems), language), stems.values(), strict=True))
        self._stem_of = cache(lambda word: _stems([word], language)[0])
        self._known = len(words)

    def __call__(self, words: list[str]) -> Lexicon:
        lowered = [word.lower() for word in words]
        stems = list(map(self._stem_of, lowered))
        lower, stem = self._ids(lowered, self.lower), self._ids(stems, self.stem)
        return _lexicon(words, self.language, lower, stem)

    def _ids(self, keys: list[str], known: dict[str, int]) -> np.ndarray:
        new_ids = self._known + _number(keys)
        return np.array([known.get(key, new) for key, new in zip(keys, new_ids, strict=True)])


def is_number(word: str) -> bool:
    return word[:1].isdigit() or bool(_NUMBER_WORDS.fullmatch(word.lower()))


def is_year(word: str) -> bool:
    return bool(_YEAR.fullmatch(word))


def _lexicon(words: list[str], language: str, lower: np.ndarray, stem: np.ndarray) -> Lexicon:
    english, stops = language == ENGLISH, full_stops(language)
    spelled = np.array([word.encode() for word in words], dtype=f"S{WORD_BYTES}")
    return Lexicon(
        characters=spelled.view(np.uint8).reshape(-1, WORD_BYTES),
        lower=lower,
        stem=stem,
        shape=np.array([_shape(word, english) for word in words]),
        ends_sentence=np.array([word in stops for word in words]),
    )


def _stems(words: list[str], language: str) -> list[str]:
    name = find_language(language).stemmer
    if name is None:
        return words
    # snowballstemmer.stemmer() would hand over to an installed PyStemmer, whose stems differ.
    # Imported late, since a machine that trains from a bundle may lack it.
    module = import_module(f"snowballstemmer.{name}_stemmer")
    return getattr(module, f"{name.title()}Stemmer")().stemWords(words)


def _number(values: list[str]) -> np.ndarray:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values])


def _shape(word: str, english: bool) -> list[bool]:
    """In the order of `batch.SHAPES`."""
    return [
        word[:1].isupper(),
        len(word) > 1 and word.isupper(),
        is_number(word) if english else word[:1].isdigit(),
        is_year(word),
        not any(map(str.isalnum, word)),
    ]
