"""Sentences, and the phrases in them that could be answers, found by rules."""

import re
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from squadxl.augment import english
from squadxl.augment.source import Source, Tokenized
from squadxl.augment.verbs import Verbs
from squadxl.data.text.lexicon import is_number, is_year
from squadxl.data.text.sentences import split_sentences

Kind = Literal["date", "number", "name", "common"]

# One letter a word, so that a phrase is a regular expression: Year, Month, Digits, Capitalised,
# noun or adjective, verb or adverb, joiner of names, hyphen, comma, currency, per cent, other.
_PHRASES: dict[Kind, str] = {
    "date": r"D?MD?,?Y|DM(?!C)|MD(?!D)|(?<![-C$])Y(?:-Y)?",
    "number": r"\$?D+(?:-D+)?%?",
    "name": r"C+(?:(?:j|-)C+)*(?:D(?![nD]))?(?!-?[nCjM])|C+(?:jC+)+|CC+",
    "common": r"(?:[nCM]|[nvC]-(?=[nv])v?)*n",
}
_PHRASE = re.compile("|".join(f"(?P<{kind}>{rule})" for kind, rule in _PHRASES.items()))
_SIGNS = {"-": "-", "\u2013": "-", ",": ",", "$": "$", "\u00a3": "$", "\u20ac": "$", "%": "%"}
_CACHED_PASSAGES = 20_000


class Phrase(NamedTuple):
    first: int
    stop: int
    kind: Kind


class Passage(NamedTuple):
    tokens: Tokenized
    sentences: list[range]
    phrases: list[Phrase]

    def words_of(self, phrase: Phrase) -> list[str]:
        return self.tokens.words[phrase.first : phrase.stop]

    def sentence_of(self, word: int) -> range:
        return next(sentence for sentence in self.sentences if word in sentence)


class Parser:
    def __init__(self, source: Source) -> None:
        self.source, self.verbs = source, Verbs(source)
        self.cached = lru_cache(_CACHED_PASSAGES)(self.__call__)  # for contexts, which recur

    def __call__(self, text: str) -> Passage:
        tokens = self.source.tokenize(text)
        words = tokens.words
        letters, sentences = list(map(_letter, words)), split_sentences(words, self.source.language)
        for first in (sentence.start for sentence in sentences):
            if letters[first] == "C" and not self._is_name(words, first):
                letters[first] = "n"
        for index, letter in enumerate(letters):
            if letter == "n" and self.verbs.is_verb(words, index):
                letters[index] = "v"
        found = _PHRASE.finditer("".join(letters))
        phrases = [Phrase(*match.span(), match.lastgroup) for match in found]  # type: ignore[arg-type]
        return Passage(tokens, sentences, phrases)

    def _is_name(self, words: list[str], first: int) -> bool:
        """At the start of a sentence, a capital alone says nothing."""
        word, counts = words[first], self.source.counts
        return 3 * counts[word.lower()] < counts[word] and not word.endswith(("ly", "ing"))


def kind_of(words: list[str]) -> Kind:
    """Of any span, such as a real answer."""
    content = [word for word in words if is_content(word)] or words
    if any(is_year(word) or word in english.MONTHS for word in content):
        return "date"
    if any(map(is_number, content[:2])):
        return "number"
    return "name" if all(word[0].isupper() for word in content) else "common"


def is_content(word: str) -> bool:
    return word[0].isalnum() and word.lower() not in english.STOP_WORDS


@cache
def _letter(word: str) -> str:
    if word in english.MONTHS:
        return "M"
    if is_number(word):
        return "Y" if is_year(word) else "D"
    if word in english.NAME_JOINERS:
        return "j"
    if not is_content(word):
        return _SIGNS.get(word, " ")
    return "C" if word[0].isupper() else "n"
