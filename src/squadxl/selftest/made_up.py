"""A bundle of made-up words with SQuAD's lengths. Making it needs no tokeniser."""

from pathlib import Path

import numpy as np

from squadxl.data.corpus import Corpus
from squadxl.data.examples import Dataset, Example, Gold
from squadxl.data.splits import Split
from squadxl.data.text.lexicon import describe_words
from squadxl.data.text.tokens import Tokens
from squadxl.data.vectors.table import WordVectors
from squadxl.runs.bundle import Bundle

_WORDS = ["", ".", *(f"w{number:05}" for number in range(2, 20_000))]  # a 14th of all are stops
_STRIDE = len(_WORDS[-1]) + 1
_QUESTIONS_A_PARAGRAPH = 6
_QUOTED = 3  # a question quotes this many words, and its answer is the next


def write_bundle(path: Path, paragraphs: int, mean_tokens: int = 140) -> Path:
    sizes = {"train": paragraphs, "dev": 8}
    splits = {name: _split(name, size, mean_tokens) for name, size in sizes.items()}
    Bundle(splits, WordVectors.random(300)).save(path)
    return path


def _split(name: str, paragraphs: int, mean_tokens: int) -> Split:
    rng = np.random.default_rng([*name.encode(), paragraphs])

    def draw(count: int) -> np.ndarray:
        """Word n has a chance of about 1 / n, as in text."""
        return (len(_WORDS) ** rng.random(count)).astype(np.int32)

    lengths = mean_tokens * rng.lognormal(-0.08, 0.4, paragraphs)
    contexts = [draw(max(int(length), _QUOTED + 2)) for length in lengths]
    examples, questions, labels = [], [], []
    for number, context in enumerate(contexts):
        text = _spelled(context)
        for nth in range(_QUESTIONS_A_PARAGRAPH):
            at = int(rng.integers(_QUOTED, len(context)))
            answerable = bool(nth % 3 and _WORDS[context[at]] != ".")
            quoted = context[at - _QUOTED : at] if answerable else draw(_QUOTED)
            questions.append(np.concatenate([draw(rng.poisson(8)), quoted]))
            answers = (Gold(_WORDS[context[at]], at * _STRIDE),) * answerable
            examples.append(Example(f"{number}-{nth}", _spelled(questions[-1]), text, answers))
            labels.append([(at + 1) * answerable] * 2)
    paragraph = np.arange(paragraphs).repeat(_QUESTIONS_A_PARAGRAPH)
    tokens = _tokens(contexts), _tokens(questions)
    corpus = Corpus(_WORDS, describe_words(_WORDS), *tokens, paragraph, np.array(labels))
    return Split(Dataset(Path(name), f"made-up-{name}-{paragraphs}", examples), corpus, [])


def _spelled(words: np.ndarray) -> str:
    return " ".join(_WORDS[word].ljust(_STRIDE - 1) for word in words)


def _tokens(texts: list[np.ndarray]) -> Tokens:
    starts = np.concatenate([np.arange(len(text), dtype=np.int32) for text in texts]) * _STRIDE
    words = np.concatenate(texts)
    offsets = np.stack([starts, starts + np.array([*map(len, _WORDS)], np.int32)[words]], 1)
    return Tokens(words, offsets, np.cumsum([0, *map(len, texts)]))
