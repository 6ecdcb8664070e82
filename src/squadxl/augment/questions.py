"""How the source's real questions ask, and what they ask for."""

from collections import defaultdict
from functools import lru_cache
from random import Random
from typing import NamedTuple

import numpy as np

from squadxl.augment import english
from squadxl.augment.phrases import Kind, is_content, kind_of
from squadxl.augment.source import Source

_MOST_QUESTIONS, _NEAREST, _CACHED_ANSWERS = 6000, 8, 100_000


class RealQuestion(NamedTuple):
    wh_phrase: list[str]
    answer: list[str]


def find_wh_phrase(words: list[str]) -> range | None:
    """Such as "who", "how many" or "what year"."""
    lower = [word.lower() for word in words] + ["?", "?", "?"]
    first = next((n for n, word in enumerate(lower) if word in english.QUESTION_WORDS), None)
    if first is None:
        return None
    wh, noun, after = lower[first : first + 3]
    if wh == "how":
        two_words = noun.isalpha() and noun not in english.AUXILIARIES
    else:
        # A word before an article is a verb, as in "what caused the".
        is_noun = is_content(noun) and not noun.endswith("ed") and after not in english.ARTICLES
        two_words = wh in ("what", "which") and is_noun
    return range(first, first + (2 if two_words else 1))


def capitalised(words: list[str]) -> list[str]:
    """Only a stop word gets a capital, which would make a name of any other."""
    first, *rest = words
    return [first.capitalize() if first in english.STOP_WORDS and first.isalpha() else first, *rest]


def as_question(words: list[str]) -> str:
    return " ".join(words) + "?"


class RealQuestions:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.by_kind: dict[Kind, list[RealQuestion]] = defaultdict(list)
        self.fillers: list[str] = []  # words that a question has and its context lacks
        answerable = [example for example in source.examples if example.answers]
        for example in answerable[:: len(answerable) // _MOST_QUESTIONS + 1]:
            question, answer = source.tokenize(example.question).words, source.answer_words(example)
            if (place := find_wh_phrase(question)) is None or not answer:
                continue
            wh_phrase = [question[place.start].lower(), *question[place.start + 1 : place.stop]]
            self.by_kind[kind_of(answer)].append(RealQuestion(wh_phrase, answer))
            context, rest = example.context.lower(), question[place.stop :]
            self.fillers += [w for w in rest if w.islower() and is_content(w) and w not in context]
        self._tables = {
            kind: np.stack([self._vector(each.answer) for each in asked])
            for kind, asked in self.by_kind.items()
        }
        self._nearest = lru_cache(_CACHED_ANSWERS)(self._find_nearest)

    def similar_to(self, answer: list[str], kind: Kind, rng: Random) -> RealQuestion | None:
        """One of the real questions whose answers are most like this one."""
        return rng.choice(self._nearest(tuple(answer), kind)) if kind in self._tables else None

    def _find_nearest(self, answer: tuple[str, ...], kind: Kind) -> list[RealQuestion]:
        products = self._tables[kind] @ self._vector(list(answer))
        scores = products.astype(np.int64) * len(products) + np.arange(len(products))  # no ties
        best = np.sort(np.partition(scores, -min(_NEAREST, len(scores)))[-_NEAREST:])
        return [self.by_kind[kind][index] for index in best % len(products)]

    def _vector(self, answer: list[str]) -> np.ndarray:
        content = [word for word in answer if is_content(word)] or answer
        total = self.source.vectors([*content[:6], content[-1]]).sum(0)  # the head counts twice
        return (total * (127 / max(float(np.sqrt(np.square(total).sum())), 1))).round()
