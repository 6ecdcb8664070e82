"""What a word's spelling says about it."""

import re
from typing import NamedTuple

import numpy as np
import snowballstemmer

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


def describe_words(words: list[str]) -> Lexicon:
    lowered = [word.lower() for word in words]
    lower = _number(lowered)
    stems = snowballstemmer.stemmer("english").stemWords(list(dict.fromkeys(lowered)))
    spelled = np.array([word.encode() for word in words], dtype=f"S{WORD_BYTES}")
    return Lexicon(
        characters=spelled.view(np.uint8).reshape(-1, WORD_BYTES),
        lower=lower,
        stem=_number(stems)[lower],
        shape=np.array([_shape(word) for word in words]),
        ends_sentence=np.array([word in (".", "?", "!") for word in words]),
    )


def _number(values: list[str]) -> np.ndarray:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values])


def _shape(word: str) -> list[bool]:
    """In the order of `batch.SHAPES`."""
    return [
        word[:1].isupper(),
        len(word) > 1 and word.isupper(),
        word[:1].isdigit() or bool(_NUMBER_WORDS.fullmatch(word.lower())),
        bool(_YEAR.fullmatch(word)),
        not any(map(str.isalnum, word)),
    ]
