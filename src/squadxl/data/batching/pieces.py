"""A batch in a pretrained encoder's word pieces, and the way back from pieces to our tokens."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from squadxl.batch import Spelled
from squadxl.data.batching.segment_plans import ROW_MULTIPLE
from squadxl.data.batching.windows import plan_windows
from squadxl.errors import SquadxlError

PADDING, SPECIAL, QUESTION, CONTEXT = range(4)  # what a column holds


class Rows(NamedTuple):
    """One row a window, as in [CLS] question [SEP] context [SEP]. Each is [rows, columns]."""

    ids: np.ndarray
    token_types: np.ndarray
    kinds: np.ndarray


class Links(NamedTuple):
    """Each pair of a context token and a piece that overlaps it. Each is [pairs]."""

    example: np.ndarray
    token: np.ndarray
    row: np.ndarray
    column: np.ndarray
    starts_earlier: np.ndarray  # the piece also covers the token before
    ends_later: np.ndarray  # or the one after


class PieceTokenizer:
    """Cuts its own windows: some versions of `tokenizers` lose theirs.

    Args:
        definition: The content of a tokenizer.json.
    """

    def __init__(self, definition: str) -> None:
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_str(definition)
        self._tokenizer.no_truncation()  # some files have these built in
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True  # a "[SEP]" in a document is text
        pair = self._tokenizer.encode("a", "b")
        sides = pair.sequence_ids
        if not (sides and sides[0] is None and 0 in sides and 1 in sides[sides.index(0) :]):
            raise SquadxlError(
                "This tokenizer does not put a token such as [CLS] before a pair of texts. "
                "Choose an encoder like BERT or RoBERTa."
            )
        (first, stop), (second, end) = (
            (sides.index(side), len(sides) - sides[::-1].index(side)) for side in (0, 1)
        )
        template = np.array([pair.ids, pair.type_ids, [SPECIAL] * len(sides)])
        self._specials = template[:, :first], template[:, stop:second], template[:, end:]
        self._token_types = {QUESTION: pair.type_ids[first], CONTEXT: pair.type_ids[second]}

    def __deepcopy__(self, memo: object) -> Self:
        return self  # a copy would forget encode_special_tokens

    def encode(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """The pieces' ids, and their characters as [pieces, 2]."""
        found = self._tokenizer.encode(text, add_special_tokens=False)
        return np.array(found.ids, int), np.array(found.offsets, int).reshape(-1, 2)

    def windows(
        self, questions: Sequence[Spelled], contexts: Sequence[Spelled], window: int
    ) -> tuple[Rows, Links]:
        """Rows of at most `window` pieces that hold every piece of every text.

        A context's windows overlap by a third, and a piece is linked where it is most central. A
        question of over half a row is cut in parts, each of which is read with every window.
        """
        before, between, after = self._specials
        room = window - sum(each.shape[1] for each in self._specials)
        rows: list[np.ndarray] = []
        links = []
        for example, (question, context) in enumerate(zip(questions, contexts, strict=True)):
            asked, _ = self.encode(question.text)
            ids, offsets = self.encode(context.text)
            token, piece, starts_earlier, ends_later = _overlaps(context.offsets, offsets)
            fits = len(asked) + len(ids) <= room
            parts = 1 if fits else max(math.ceil(len(asked) / (room // 2)), 1)
            for part in np.array_split(asked, parts):
                prefix = np.hstack([before, self._columns(part, QUESTION), between])
                size = room - len(part)
                starts, nearest = plan_windows(len(ids), size, size - size // 3)
                row = len(rows) + nearest[piece]
                column = prefix.shape[1] + piece - starts[nearest[piece]]
                links.append([token * 0 + example, token, row, column, starts_earlier, ends_later])
                for start in starts:
                    text = self._columns(ids[start : start + size], CONTEXT)
                    rows.append(np.hstack([prefix, text, after]))
        return _pad(rows, window), Links(*map(np.concatenate, zip(*links, strict=True)))

    def _columns(self, ids: np.ndarray, kind: int) -> np.ndarray:
        return np.stack([ids, np.full_like(ids, self._token_types[kind]), np.full_like(ids, kind)])


def _overlaps(tokens: np.ndarray, pieces: np.ndarray) -> tuple[np.ndarray, ...]:
    """From the characters of both: each pair's token and piece, and the two flags of `Links`."""
    first = pieces[:, 1].searchsorted(tokens[:, 0], side="right")
    counts = (pieces[:, 0].searchsorted(tokens[:, 1]) - first).clip(min=0)
    token = np.repeat(np.arange(len(tokens)), counts)
    piece = np.arange(len(token)) + (first + counts - counts.cumsum())[token]
    earlier_end, later_start = np.r_[0, tokens[:-1, 1]], np.r_[tokens[1:, 0], np.inf]
    return (
        token,
        piece,
        pieces[piece, 0] < earlier_end[token],
        pieces[piece, 1] > later_start[token],
    )


def _pad(rows: list[np.ndarray], window: int) -> Rows:
    longest = max(row.shape[1] for row in rows)
    padded = np.zeros((3, len(rows), min(longest + -longest % ROW_MULTIPLE, window)), np.int64)
    for number, row in enumerate(rows):
        padded[:, number, : row.shape[1]] = row
    return Rows(*padded)
