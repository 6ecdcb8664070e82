"""Reading word vectors from a spaCy model, a text file or word2vec's binary file."""

import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from pathlib import Path
from typing import IO, Any

import numpy as np
from tqdm import tqdm

from squadxl.data.vectors.table import PACKED_FILES, PLAIN_FILES, WordVectors
from squadxl.errors import SquadxlError, first_line, quote
from squadxl.files.atomic import file_digest
from squadxl.files.cache import cached_folder

_HEADER = re.compile(rb"(\d+) ([1-9]\d*)\n")
_NOT_TEXT = re.compile(rb"[\x00-\x08\x80-\xff]")
_FASTTEXT_MODEL = b"\xba\x16\x4f\x2f"


def read_vectors(path: Path, cache_dir: Path) -> WordVectors:
    """`path` is a spaCy model at either level, an export, or a file, plain or compressed."""
    if not path.exists():
        raise SquadxlError(
            f"There are no word vectors at {path}. Give a spaCy model's folder or a text file."
        )
    if path.is_file():
        cached = cached_folder(
            cache_dir,
            "vectors",
            file_digest(path),
            lambda folder: _read_file(path).save(folder),
            WordVectors.load,
        )
        return WordVectors(cached.rows, cached.table, *cached.places, path)
    if (path / PLAIN_FILES[0]).exists() or (path / PACKED_FILES[0]).exists():
        return WordVectors.load(path)
    for pattern in ("vocab/vectors", "*/vocab/vectors", "*/*/vocab/vectors"):
        if found := sorted(path.glob(pattern)):
            return _read_spacy(found[-1].parent)
    raise SquadxlError(
        f"{path} holds no spaCy model with vectors (no vocab/vectors in it). "
        "Give the folder of one, such as en_core_web_lg, or a text file."
    )


def _read_spacy(vocab: Path) -> WordVectors:
    import srsly
    from spacy.strings import get_string_id
    from spacy.symbols import IDS

    try:
        table = np.load(vocab / "vectors", mmap_mode="r", allow_pickle=False)
        key_rows = srsly.read_msgpack(vocab / "key2row")
        # Words that are also spaCy's symbols, such as "number", are missing from its list.
        strings = [*json.loads((vocab / "strings.json").read_bytes()), *IDS]
        rows = {word: key_rows[key] for word in strings if (key := get_string_id(word)) in key_rows}
    except (OSError, ValueError, EOFError, TypeError) as error:
        raise SquadxlError(
            f"The spaCy model in {vocab.parent} is damaged ({first_line(error)}). Fetch it again."
        ) from error
    if not rows:
        raise SquadxlError(
            f"{vocab.parent} has no word vectors. Use a model such as en_core_web_lg."
        )
    return WordVectors(rows, table, vocab.parent)


def _read_file(path: Path) -> WordVectors:
    with _unpacked(path) as file:
        start = file.read(1 << 16)
        file.seek(0)
        if start.startswith(_FASTTEXT_MODEL):
            raise SquadxlError(f"{path} is a binary fastText model. Give its .vec text file.")
        if _is_word2vec_binary(start):
            return _read_binary(file, path)
        return _read_text(io.TextIOWrapper(file, json.detect_encoding(start), "replace"), path)


def _is_word2vec_binary(start: bytes) -> bool:
    """Its header is the text format's, so the first vector tells them apart."""
    if (header := _HEADER.match(start)) is None:
        return False
    width, rest = int(header[2]), start[header.end() :].lstrip()
    is_text = _parse(rest.partition(b"\n")[0].split(), width) is not None
    return not is_text and bool(_NOT_TEXT.search(rest.partition(b" ")[2][: 4 * width]))


def _read_binary(file: IO[bytes], path: Path) -> WordVectors:
    count, width = map(int, file.readline().split())
    rows: dict[str, int] = {}
    numbers = bytearray()
    for row in tqdm(range(count), "Reading vectors", unit=" words", delay=2):
        word = b"".join(takewhile(b" ".__ne__, iter(lambda: file.read(1), b"")))
        vector = file.read(4 * width)
        if len(vector) < 4 * width:
            raise SquadxlError(f"{path} holds {row} vectors, not {count}. Fetch the file again.")
        rows.setdefault(word.lstrip(b"\n").decode(errors="replace"), row)
        numbers += vector
    table = np.frombuffer(numbers, "<f4").reshape(count, width)
    if file.read(16).strip() or not np.isfinite(table).all():
        raise SquadxlError(
            f"{path} looks like word2vec's binary format, but does not hold {count} vectors of "
            f"{width} finite numbers. Fetch it again, or save it as text."
        )
    return WordVectors(rows, table)


def _read_text(lines: IO[str], path: Path) -> WordVectors:
    rows: dict[str, int] = {}
    numbers = bytearray()
    width = promised = count = 0
    for number, line in enumerate(tqdm(lines, "Reading vectors", unit=" words", delay=2), 1):
        fields = line.rstrip("\r\n \t").replace("\t", " ").split(" ")
        if fields == [""]:
            continue
        if not width and len(fields) == 2 and all(map(str.isdecimal, fields)):
            promised, width = map(int, fields)  # word2vec's and fastText's header
            continue
        width = width or _count_numbers(fields)
        vector = _parse(fields, width)
        if vector is None and "\0" in line:
            raise SquadxlError(
                f"{path}, line {number}: this is binary, and not word2vec's format. Save it as "
                "text, a word and its numbers on each line; gensim has save_word2vec_format."
            )
        if vector is None:
            raise SquadxlError(
                f"{path}, line {number}: expected a word and {width or 'its'} finite numbers, "
                f"but found {quote(line)}. If a download was cut short, fetch the file again."
            )
        # Counted from the right, because GloVe has keys with spaces, such as ". . .".
        rows.setdefault(" ".join(fields[:-width]), count)
        numbers += vector.tobytes()
        count += 1
    if count < max(promised, 1):
        raise SquadxlError(
            f"{path} holds {count} vectors, not {promised or 'one a line'}. Fetch the file again."
        )
    return WordVectors(rows, np.frombuffer(numbers, np.float32).reshape(count, width))


def _parse(fields: list[str] | list[bytes], width: int) -> np.ndarray | None:
    if not 0 < width < len(fields):
        return None
    try:
        vector = np.array(fields[-width:], np.float32)
    except ValueError:
        return None
    return vector if np.isfinite(vector).all() else None


def _count_numbers(fields: list[str]) -> int:
    count = 0
    while _parse(fields, count + 1) is not None:
        count += 1
    return count


@contextmanager
def _unpacked(path: Path) -> Iterator[IO[bytes]]:
    try:
        with ExitStack() as stack:
            raw: Any = stack.enter_context(path.open("rb"))
            magic = raw.read(4)
            raw.seek(0)
            if magic.startswith(b"\x1f\x8b"):
                raw = stack.enter_context(gzip.open(path))
            elif magic == b"PK\x03\x04":
                archive = stack.enter_context(zipfile.ZipFile(path))
                if len(names := archive.namelist()) != 1:
                    raise SquadxlError(f"{path} holds {len(names)} files. Unpack the one you want.")
                raw = stack.enter_context(archive.open(names[0]))
            yield raw
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, RuntimeError) as error:
        raise SquadxlError(f"{path} is damaged ({first_line(error)}). Fetch it again.") from error
