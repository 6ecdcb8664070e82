"""Examples as arrays of tokens and labels."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from squadxl.data.examples import Dataset, Example, Gold
from squadxl.data.text.languages import ENGLISH, find_language
from squadxl.data.text.lexicon import Lexicon, describe_words, stem_words
from squadxl.data.text.tokens import Tokenizer, Tokens
from squadxl.files.cache import cached_folder, digest

NO_LABEL = -1
_CACHE_VERSION = 4  # raise it when the same examples would give other arrays


@dataclass(frozen=True)
class Corpus:
    words: list[str]
    lexicon: Lexicon
    contexts: Tokens  # each distinct context once
    questions: Tokens
    paragraph: np.ndarray  # the context of each question
    labels: np.ndarray  # [questions, 2]: slots of the first gold answer that is in the context

    def __len__(self) -> int:
        return len(self.paragraph)

    @cached_property
    def context_lengths(self) -> np.ndarray:
        """In tokens, for each question."""
        return self.contexts.lengths[self.paragraph]

    @cached_property
    def question_lengths(self) -> np.ndarray:
        return self.questions.lengths

    def context_offsets(self, index: int) -> np.ndarray:
        """[tokens, 2]: the characters of each token in the context of question `index`."""
        return self.contexts.offsets_of(self.paragraph[index])

    def characters_of(self, index: int, first: int, last: int) -> tuple[int, int]:
        """Where a span of tokens lies in the context of question `index`."""
        offsets = self.context_offsets(index)
        return int(offsets[first, 0]), int(offsets[last, 1])


def tokenize(examples: Sequence[Example], language: str = ENGLISH) -> Corpus:
    numbers: dict[str, int] = {}
    paragraph = np.array([numbers.setdefault(e.context, len(numbers)) for e in examples], dtype=int)
    tokenizer = Tokenizer(language)
    contexts = tokenizer(numbers)
    questions = tokenizer(example.question for example in examples)
    labels = [
        label_slots(example, contexts.offsets_of(number))
        for example, number in zip(examples, paragraph, strict=True)
    ]
    words = list(tokenizer.words)
    lexicon = describe_words(words, language)
    return Corpus(words, lexicon, contexts, questions, paragraph, np.array(labels))


class TokenizedContexts:
    """Contexts that are tokenised and stemmed once, for many questions. Threads may share it.

    Args:
        contexts: The texts.
        language: The code of their language.
    """

    def __init__(self, contexts: Iterable[str], language: str) -> None:
        tokenizer = Tokenizer(language)
        self._language, self._tokens, self._words = language, tokenizer(contexts), tokenizer.words
        self._stems = stem_words(list(self._words), language)

    def with_question(self, question: str) -> Corpus:
        """What `tokenize` gives for the question on each context in turn.

        Args:
            question: The question's text.
        """
        count, tokenizer = len(self._tokens.lengths), Tokenizer(self._language)
        tokenizer.words = dict(self._words)
        questions = tokenizer([question] * count)
        words = list(tokenizer.words)
        lexicon = describe_words(words, self._language, self._stems)
        labels = np.full((count, 2), NO_LABEL)
        return Corpus(words, lexicon, self._tokens, questions, np.arange(count), labels)


def tokenize_cached(dataset: Dataset, cache_dir: Path, language: str = ENGLISH) -> Corpus:
    """The key is of the examples, since one file can be read in several ways."""
    examples = dataset.examples
    numbers: dict[str, int] = {}
    rows = [(numbers.setdefault(e.context, len(numbers)), e.question, e.answers) for e in examples]
    tools = [_CACHE_VERSION, version("spacy"), version("snowballstemmer")]
    key = [digest([list(numbers), rows]), find_language(language), *tools]
    return cached_folder(
        cache_dir, "tokens", key, lambda folder: _save(tokenize(examples, language), folder), _load
    )


def covering_slots(gold: Gold, offsets: np.ndarray) -> tuple[int, int]:
    """The slots of the fewest tokens that cover an answer."""
    if gold.start is not None:
        first = offsets[:, 1].searchsorted(gold.start, side="right")
        last = offsets[:, 0].searchsorted(gold.start + len(gold.text)) - 1
        if first <= last:
            return int(first) + 1, int(last) + 1
    return NO_LABEL, NO_LABEL


def label_slots(example: Example, offsets: np.ndarray) -> tuple[int, int]:
    if example.answers == ():
        return 0, 0
    labels = (covering_slots(gold, offsets) for gold in example.answers or ())
    return next((label for label in labels if label[0] != NO_LABEL), (NO_LABEL, NO_LABEL))


_PARTS = {"lexicon": Lexicon, "contexts": Tokens, "questions": Tokens}


def _save(corpus: Corpus, folder: Path) -> None:
    (folder / "words.json").write_text(json.dumps(corpus.words))
    np.savez(folder / "examples.npz", paragraph=corpus.paragraph, labels=corpus.labels)
    for name in _PARTS:
        np.savez(folder / f"{name}.npz", **getattr(corpus, name)._asdict())


def _load(folder: Path) -> Corpus:
    def arrays(name: str) -> dict[str, Any]:
        with np.load(folder / f"{name}.npz") as stored:
            return dict(stored)

    parts = {name: kind(**arrays(name)) for name, kind in _PARTS.items()}
    return Corpus(json.loads((folder / "words.json").read_text()), **parts, **arrays("examples"))
