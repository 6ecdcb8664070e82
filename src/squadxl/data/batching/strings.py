"""A batch's texts as strings, for models that have a tokenizer of their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from squadxl.batch import Spelled
from squadxl.data.text.tokens import Tokens


@dataclass(frozen=True)
class Strings(Sequence[Spelled]):
    """Each is spelled out when it is asked for, so other models pay nothing."""

    tokens: Tokens
    words: list[str]
    firsts: np.ndarray  # each text's first token, among `tokens`
    lengths: np.ndarray

    def __len__(self) -> int:
        return len(self.firsts)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[each] for each in range(len(self))[row]]
        place = slice(self.firsts[row], self.firsts[row] + self.lengths[row])
        spellings = [self.words[word] for word in self.tokens.words[place].tolist()]
        source = self.tokens.offsets[place]
        spaces = np.zeros(len(source), int)
        spaces[1:] = source[1:, 0] > source[:-1, 1]
        sizes = np.fromiter(map(len, spellings), int, len(spellings))
        ends = (sizes + spaces).cumsum()
        text = "".join(" " * space + word for space, word in zip(spaces, spellings, strict=True))
        return Spelled(text, np.stack([ends - sizes, ends], 1))


@dataclass(frozen=True)
class Spellings(Sequence[str]):
    """The words at some rows of a corpus's list, looked up when they are asked for."""

    words: list[str]
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return [self.words[row] for row in self.rows[place]]
        return self.words[self.rows[place]]
