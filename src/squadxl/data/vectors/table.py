"""Frozen word vectors."""

import gzip
import hashlib
import io
import json
import zlib
from collections.abc import Iterable, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from squadxl.errors import SquadxlError, first_line

PLAIN_FILES = ("vector_rows.json", "vectors.npy")
PACKED_FILES = ("vector_rows.json.gz", "vectors.npy.gz")  # for a table rounded to integers
_FIRST_ROWS = 20_000


class Fingerprints(NamedTuple):
    whole: str  # of every word and number, whatever the order of the rows
    sampled: str  # of 1,000 rows


class WordVectors:
    """A table of vectors and the row of each word. An empty table makes every vector random."""

    def __init__(self, rows: dict[str, int], table: np.ndarray, *places: Path) -> None:
        """`places` say where all of it can be read again, the quickest first."""
        self.rows, self.table, self.places = rows, table, places
        self.width: int = table.shape[1]

    @classmethod
    def random(cls, width: int) -> "WordVectors":
        return cls({}, np.zeros((0, width), np.float32))

    @classmethod
    def load(cls, folder: Path) -> "WordVectors":
        """Read the two files that a cache or an export holds."""
        try:
            if (folder / PACKED_FILES[0]).exists():
                words, numbers = (gzip.decompress((folder / n).read_bytes()) for n in PACKED_FILES)
                table = np.load(io.BytesIO(numbers), allow_pickle=False)
            else:
                words = (folder / PLAIN_FILES[0]).read_bytes()
                table = np.load(folder / PLAIN_FILES[1], mmap_mode="r", allow_pickle=False)
            rows = json.loads(words)
            if table.ndim != 2 or max(rows.values(), default=-1) >= len(table):
                raise ValueError("the words and the table do not fit")
        except (OSError, ValueError, EOFError, TypeError, AttributeError, zlib.error) as error:
            raise SquadxlError(
                f"The word vectors in {folder} are damaged ({first_line(error)}). Copy them again."
            ) from error
        return cls(rows, table, folder)

    def save(self, folder: Path) -> None:
        words = json.dumps(self.rows).encode()
        if self.is_rounded:
            np.save(numbers := io.BytesIO(), self.table)
            (folder / PACKED_FILES[0]).write_bytes(pack_words(words))
            (folder / PACKED_FILES[1]).write_bytes(pack_table(numbers.getvalue()))
        else:
            (folder / PLAIN_FILES[0]).write_bytes(words)
            np.save(folder / PLAIN_FILES[1], self.table)

    @property
    def is_rounded(self) -> bool:
        return self.table.dtype == np.int8

    @cached_property
    def fingerprints(self) -> Fingerprints:
        # A CRC for each word and its row, sorted: several times quicker than hashing in word order.
        table = np.ascontiguousarray(self.table)
        row_sums = np.fromiter(map(zlib.crc32, table), "<u8", len(table))
        spelled = (word.encode(errors="surrogatepass") for word in self.rows)
        word_sums = np.fromiter(map(zlib.crc32, spelled), "<u8", len(self.rows))
        pairs = np.sort(word_sums << 32 | row_sums[np.fromiter(self.rows.values(), int)])
        sample = table[:: len(table) // 1000 + 1].astype("<f4")
        return Fingerprints(
            whole=_hash(f"{self.width}", pairs),
            sampled=_hash(f"{len(self.rows)} {table.shape}", sample),
        )

    @cached_property
    def center(self) -> np.ndarray:
        """What `look_up` subtracts. Until `centered_on` sets it, the mean of the first rows."""
        first = self.table[:_FIRST_ROWS]
        return (first.sum(0, dtype=np.float64) / max(len(first), 1)).astype(np.float32)

    def centered_on(self, center: Sequence[float] | np.ndarray) -> "WordVectors":
        other = copy(self)
        other.center = np.asarray(center, np.float32)
        return other

    def mean_of(self, words: list[str], counts: np.ndarray) -> np.ndarray:
        """The mean vector of a text with these words, over its tokens that have one."""
        rows = self.rows_of(words)
        used = (rows >= 0) & (counts > 0)
        total = np.einsum("w,wd->d", counts[used], self.table[rows[used]], dtype=np.float64)
        return total / max(counts[used].sum(), 1)

    def look_up(self, words: list[str]) -> np.ndarray:
        """Vectors centred and scaled to length one.

        A word without a vector gets one drawn from its spelling, so it still equals itself.
        """
        rows = self.rows_of(words)
        known = rows >= 0
        vectors = np.empty((len(words), self.width), np.float32)
        vectors[known] = self.table[rows[known]] - self.center
        noise = b"".join(
            hashlib.shake_128(words[index].lower().encode()).digest(self.width)
            for index in np.flatnonzero(~known)
        )
        vectors[~known] = np.frombuffer(noise, np.uint8).reshape(-1, self.width) - np.float32(127.5)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
        return vectors

    def rows_of(self, words: list[str]) -> np.ndarray:
        """-1 for a word without a vector."""
        return np.array(
            [-1 if key is None else self.rows[key] for key in map(self._key, words)], int
        )

    def subset(self, words: Iterable[str]) -> "WordVectors":
        """Stands in for the whole where only these words are looked up."""
        keys = sorted({key for key in map(self._key, words) if key is not None})
        kept: dict[int, int] = {}  # several keys may share a row
        rows = {key: kept.setdefault(self.rows[key], len(kept)) for key in keys}
        part = WordVectors(rows, self.table[list(kept)], *self.places)
        part.fingerprints, part.center = self.fingerprints, self.center
        return part

    def _key(self, word: str) -> str | None:
        if word in self.rows:
            return word
        forms = (word.lower(), word.capitalize(), word.upper())
        return next((form for form in forms if form in self.rows), None)


def pack_words(content: bytes) -> bytes:
    return gzip.compress(content, 6, mtime=0)


def pack_table(content: bytes) -> bytes:
    """As gzip, without its search for repeats: numbers have none, and it costs size and time."""
    packer = zlib.compressobj(wbits=16 + zlib.MAX_WBITS, strategy=zlib.Z_HUFFMAN_ONLY)
    return packer.compress(content) + packer.flush()


def _hash(sizes: str, numbers: np.ndarray) -> str:
    return hashlib.sha256(sizes.encode() + numbers.tobytes()).hexdigest()[:20]
