"""Word vectors rounded to small integers, for an export that is easy to send."""

import json

import numpy as np

from squadxl.data.vectors.table import WordVectors, pack_table, pack_words

# Steps to a standard deviation: from about seven bits a number, once packed, down to two.
_FINENESS = np.geomspace(32, 1, 71)
_SAMPLE_ROWS, _BLOCK_ROWS = 2_000, 20_000


def round_vectors(vectors: WordVectors, common_words: list[str], budget: int) -> WordVectors:
    """Centred vectors that save to about `budget` bytes at most.

    Common words get eight bits a number, and the others as many as fit. Where not even two would,
    the table's last rows go, which in GloVe's and fastText's files are the rarest words.
    """
    if not vectors.rows:
        return vectors
    forms = [form for word in common_words for form in (word, word.capitalize(), word.upper())]
    common = np.isin(np.arange(len(vectors.table)), vectors.rows_of(forms))
    rest = np.flatnonzero(~common)
    spelling = len(pack_words(json.dumps(vectors.rows).encode())) / len(common)
    room = budget - common.sum() * (vectors.width + spelling)
    sample = vectors.table[:: len(common) // _SAMPLE_ROWS + 1] - vectors.center
    for fineness in _FINENESS:
        row_bytes = spelling + len(pack_table(_round(sample, fineness).tobytes())) / len(sample)
        if row_bytes * len(rest) <= room:
            break
    kept = np.union1d(np.flatnonzero(common), rest[: max(int(room / row_bytes), 0)])
    blocks = [
        _round(vectors.table[rows] - vectors.center, np.where(common[rows, None], np.inf, fineness))
        for rows in np.array_split(kept, len(kept) // _BLOCK_ROWS + 1)
    ]
    moved = {old: new for new, old in enumerate(kept.tolist())}
    rows = {word: moved[row] for word, row in vectors.rows.items() if row in moved}
    return WordVectors(rows, np.concatenate(blocks)).centered_on(np.zeros(vectors.width))


def _round(table: np.ndarray, fineness: float | np.ndarray) -> np.ndarray:
    """No step is stored, since a vector is scaled to length one when it is looked up."""
    deviation = np.sqrt(np.square(table).mean(1, keepdims=True))
    step = np.maximum(deviation / fineness, np.abs(table).max(1, keepdims=True) / 127)
    return np.rint(table / step.clip(min=1e-30)).astype(np.int8)
