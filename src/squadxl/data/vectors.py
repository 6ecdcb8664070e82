"""Frozen word vectors."""

import hashlib
import json
from functools import cached_property
from pathlib import Path

import numpy as np

from squadxl.errors import SquadxlError, first_line

TABLE_FILE, ROWS_FILE = "vectors.npy", "vector_rows.json"
_CENTRING_ROWS = 20_000  # vector files list the commonest words first


class WordVectors:
    """A table of vectors and the row of each word. An empty table makes every vector random."""

    def __init__(self, rows: dict[str, int], table: np.ndarray, source: Path | None = None) -> None:
        self.rows, self.table, self.source = rows, table, source
        self.width: int = table.shape[1]

    @classmethod
    def random(cls, width: int) -> "WordVectors":
        return cls({}, np.zeros((0, width), np.float32))

    @classmethod
    def load(cls, folder: Path) -> "WordVectors":
        """Read the two files that a cache or an export holds."""
        try:
            rows = json.loads((folder / ROWS_FILE).read_bytes())
            table = np.load(folder / TABLE_FILE, mmap_mode="r", allow_pickle=False)
            if table.ndim != 2 or max(rows.values(), default=-1) >= len(table):
                raise ValueError("the words and the table do not fit")
        except (OSError, ValueError, EOFError, TypeError, AttributeError) as error:
            raise SquadxlError(
                f"The word vectors in {folder} are damaged ({first_line(error)}). Copy them again."
            ) from error
        return cls(rows, table, folder)

    def save(self, folder: Path) -> None:
        (folder / ROWS_FILE).write_text(json.dumps(self.rows))
        np.save(folder / TABLE_FILE, self.table)

    @cached_property
    def fingerprint(self) -> str:
        """Tells one set of vectors from another without reading all of either."""
        sample = self.table[:: len(self.table) // 1000 + 1].astype("<f4")
        sizes = f"{len(self.rows)} {self.table.shape}".encode()
        return hashlib.sha256(sizes + sample.tobytes()).hexdigest()[:20]

    def look_up(self, words: list[str]) -> np.ndarray:
        """Vectors centred and scaled to length one.

        A word without a vector gets one drawn from its spelling, so it still equals itself.
        """
        rows = np.array([self._row(word) for word in words])
        known = rows >= 0
        vectors = np.empty((len(words), self.width), np.float32)
        vectors[known] = self.table[rows[known]] - self._centre
        noise = b"".join(
            hashlib.shake_128(words[index].lower().encode()).digest(self.width)
            for index in np.flatnonzero(~known)
        )
        vectors[~known] = np.frombuffer(noise, np.uint8).reshape(-1, self.width) - np.float32(127.5)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
        return vectors

    @cached_property
    def _centre(self) -> np.ndarray:
        common = self.table[:_CENTRING_ROWS]
        return (common.sum(0, dtype=np.float64) / max(len(common), 1)).astype(np.float32)

    def _row(self, word: str) -> int:
        forms = (word, word.lower(), word.capitalize(), word.upper())
        return next((self.rows[form] for form in forms if form in self.rows), -1)
