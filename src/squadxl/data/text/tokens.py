"""spaCy's rule-based tokens, with offsets into the text as given."""

import re
import unicodedata
from array import array
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from squadxl.data.text.cleaning import clean_text
from squadxl.data.text.languages import ENGLISH, UNSPACED_CHARACTER, find_language
from squadxl.errors import SquadxlError

# spaCy would make tokens of spare and invisible spaces, and leaves "1854.[3]" and dashed ranges
# whole, so text is cut into chunks first. The cap keeps its affix rules from taking quadratic time.
_ALONE = r"\[\]\u2013\u2014"
_SPACE = r"\s\x00\u200b-\u200d"  # with the zero-width characters that clean_text keeps
_CHUNK = re.compile(rf"[{_ALONE}]|[^{_SPACE}{_ALONE}]{{1,100}}")
# Scripts without spaces have their own punctuation, which needs no spaces either.
_WIDE_PUNCTUATION = (
    r"\u2018\u201c\u201d\u2026\u00b7\u3001-\u3004\u3008-\u303f\uff01-\uff0f\uff1a-\uff20"
    r"\uff3b-\uff40\uff5b-\uff65"
)
_SINGLE = rf"{UNSPACED_CHARACTER.pattern}|[{_ALONE}{_WIDE_PUNCTUATION}]"
_CHARACTER_OR_CHUNK = re.compile(rf"{_SINGLE}|(?:(?!{_SINGLE})[^{_SPACE}]){{1,100}}")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class Tokens(NamedTuple):
    """Many texts end to end. Text i has the tokens from bounds[i] up to bounds[i + 1]."""

    words: np.ndarray  # rows of the tokenizer's word list
    offsets: np.ndarray  # [tokens, 2]: first character, and one past the last
    bounds: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    def words_of(self, text: int) -> np.ndarray:
        return self.words[self.bounds[text] : self.bounds[text + 1]]

    def offsets_of(self, text: int) -> np.ndarray:
        return self.offsets[self.bounds[text] : self.bounds[text + 1]]


class Tokenizer:
    """Numbers the words that it meets, and asks spaCy about each distinct chunk only once."""

    def __init__(self, language: str = ENGLISH) -> None:
        self.language = find_language(language)
        self.words: dict[str, int] = {"": 0}  # padding has a word too
        self.spellings = [""]
        self._pattern = _CHARACTER_OR_CHUNK if self.language.by_character else _CHUNK
        self._chunks: dict[str, list[tuple[int, int, int]]] = {}

    def __call__(self, texts: Iterable[str]) -> Tokens:
        numbers, bounds = array("i"), [0]
        for text in texts:
            clean, origins = clean_text(text)
            flat: list[int] = []  # word, start and end of each token
            for match in self._pattern.finditer(clean):
                chunk, at = match[0], match.start()
                for word, start, end in self._chunks.get(chunk) or self._split(chunk):
                    flat += word, at + start, at + end
            if clean != text:
                flat[1::3] = [origins[start] for start in flat[1::3]]
                flat[2::3] = [origins[end - 1] + 1 for end in flat[2::3]]
            numbers.fromlist(flat)
            bounds.append(len(numbers) // 3)
        table = np.frombuffer(numbers, dtype=np.int32).reshape(-1, 3)
        return Tokens(table[:, 0].copy(), table[:, 1:].copy(), np.array(bounds))

    def _split(self, chunk: str) -> list[tuple[int, int, int]]:
        self._chunks[chunk] = [
            (self._number(token.text), token.idx, token.idx + len(token))
            for token in _spacy_rules(self.language.rules)(_SURROGATE.sub("\ufffd", chunk))
        ]
        return self._chunks[chunk]

    def _number(self, word: str) -> int:
        """An accent is the same letter whether it is stored as one character or as two."""
        word = unicodedata.normalize("NFC", word)
        if word not in self.words:
            self.words[word] = len(self.words)
            self.spellings.append(word)
        return self.words[word]


@cache
def _spacy_rules(language: str) -> Any:
    try:
        import spacy  # slow to import, and a warm cache needs none of it
    except ImportError as error:
        raise SquadxlError(
            f"Tokenising new text needs spaCy ({error}). Install it, or train from a data.bundle."
        ) from error
    return spacy.blank(language).tokenizer
