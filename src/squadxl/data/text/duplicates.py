"""Telling that two texts say the same, so that what is scored can be kept from training.

A text is a set of shingles: its runs of five words, whatever their case and punctuation.
"""

import base64
import re
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from squadxl.data.examples import Example
from squadxl.data.text.cleaning import INVISIBLE_CHARACTER
from squadxl.data.text.languages import UNSPACED_CHARACTER

_SHINGLE_WORDS = 5
_LEAST_CONTAINMENT = 1 / 3  # changing one word in six leaves about this share of the shingles
_SKETCH_SIZE = 200_000  # hashes: all those of 1,700 paragraphs, and a tenth of SQuAD's
_WORD = re.compile(r"[^\W_]+")


def near_duplicates(texts: Sequence[str], others: Sequence[str]) -> set[tuple[str, str]]:
    """The pairs of a text and another in which either holds a third of the other's shingles."""
    distinct = list(dict.fromkeys([*texts, *others]))
    number = {text: row for row, text in enumerate(distinct)}
    matrix = _incidence(distinct)
    ours, theirs = (matrix[[number[text] for text in side]] for side in (texts, others))
    rows, columns = _overlapping(ours, theirs)
    return {(texts[row], others[column]) for row, column in zip(rows, columns, strict=True)}


def duplicate_groups(texts: Sequence[str]) -> list[list[str]]:
    """The texts, with those that near-duplicates link in one group. Their order is kept."""
    from scipy.sparse import coo_array, csgraph

    matrix = _incidence(texts)
    rows, columns = _overlapping(matrix, matrix)
    links = coo_array((np.ones(len(rows)), (rows, columns)), shape=(len(texts),) * 2)
    groups = defaultdict(list)
    for text, group in zip(texts, csgraph.connected_components(links)[1], strict=True):
        groups[group].append(text)
    return list(groups.values())


def shared_questions(train: Sequence[Example], scored: Sequence[Example]) -> list[tuple[int, int]]:
    """The pairs of indices at which `train` and `scored` have the same question.

    On contexts that only resemble each other the answer must agree too, since letters written
    from one form are different examples.
    """
    asked = defaultdict(list)
    for index, example in enumerate(scored):
        asked[_words(example.question)].append(index)
    candidates = [index for index, each in enumerate(train) if _words(each.question) in asked]
    if not candidates:
        return []
    similar = defaultdict(list)
    for ours, theirs in near_duplicates(
        list({train[index].context for index in candidates}),
        list({example.context for example in scored}),
    ):
        similar[ours].append(theirs)
    places = defaultdict(list)
    for question, indices in asked.items():
        for index in indices:
            places[question, scored[index].context].append(index)
    return [
        (index, other)
        for index in candidates
        for context in similar[train[index].context]
        for other in places[_words(train[index].question), context]
        if context == train[index].context or _answers(train[index]) & _answers(scored[other])
    ]


def sketch(texts: Sequence[str]) -> str:
    """What `in_sketches` knows these texts by: the hash of each, and the lowest shingles."""
    words = list(map(_words, texts))
    whole, hashes = (
        np.sort(list(map(_whole_hash, words))),
        np.sort(np.concatenate(_shingles(words))),
    )
    lowest = hashes[np.diff(hashes, prepend=-1) > 0][:_SKETCH_SIZE]
    return " ".join(
        base64.b64encode(each.astype("<u4").tobytes()).decode() for each in (whole, lowest)
    )


def in_sketches(texts: Sequence[str], sketches: Sequence[str]) -> set[str]:
    """Those of the texts that were sketched, or of which a quarter was."""
    if not sketches:
        return set()
    found, words = set(), list(map(_words, texts))
    described = list(zip(texts, map(_whole_hash, words), _shingles(words), strict=True))
    for packed in sketches:
        whole, lowest = (np.frombuffer(base64.b64decode(each), "<u4") for each in packed.split(" "))
        highest = lowest[-1] if len(lowest) == _SKETCH_SIZE else np.iinfo(np.uint32).max
        known_texts, known = set(whole.tolist()), set(lowest.tolist())
        for text, own_hash, shingles in described:
            sample = shingles[shingles <= highest].tolist()
            is_near = len(known.intersection(sample)) >= max(len(sample) / 4, 1)
            if is_near or own_hash in known_texts:
                found.add(text)
    return found


def _words(text: str) -> tuple[str, ...]:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", INVISIBLE_CHARACTER.sub("", text))
        text = UNSPACED_CHARACTER.sub(r" \g<0> ", text)
    return tuple(_WORD.findall(text.casefold()))


def _answers(example: Example) -> set[tuple[str, ...]]:
    return set(map(_words, example.golds or [""]))


def _shingles(texts: Sequence[tuple[str, ...]]) -> list[np.ndarray]:
    """Each text's sorted hashes, without boilerplate: a footer does not make duplicates."""
    hashed = list(map(_hashes, texts))
    values, counts = np.unique(np.concatenate(hashed), return_counts=True)
    boilerplate = values[counts > np.clip(len(texts) / 5, 10, 200)]
    if not len(boilerplate):
        return hashed
    last = len(boilerplate) - 1
    return [
        each[boilerplate[boilerplate.searchsorted(each).clip(max=last)] != each] for each in hashed
    ]


def _hashes(words: tuple[str, ...]) -> np.ndarray:
    """The whole text counts as a shingle too, so that even the shortest has one."""
    codes = np.fromiter(map(zlib.crc32, map(str.encode, words)), np.uint32)
    count = max(len(codes) - _SHINGLE_WORDS + 1, 0)
    hashes = np.zeros(count, np.uint32)
    for place in range(_SHINGLE_WORDS):
        hashes = (hashes ^ codes[place : place + count]) * np.uint32(0x9E3779B1)
    return np.unique(np.append(hashes, np.uint32(_whole_hash(words))))


def _whole_hash(words: tuple[str, ...]) -> int:
    return zlib.crc32(" ".join(words).encode())


def _incidence(texts: Sequence[str]) -> Any:
    """A sparse matrix with a row for each text and a column for each shingle."""
    from scipy.sparse import csr_array  # slow to import

    shingles = _shingles(list(map(_words, texts)))
    values, columns = np.unique(np.concatenate(shingles), return_inverse=True)
    starts = np.cumsum([0, *map(len, shingles)])
    return csr_array((np.ones(len(columns), np.int32), columns, starts), (len(texts), len(values)))


def _overlapping(ours: Any, theirs: Any) -> tuple[np.ndarray, np.ndarray]:
    shared = (ours @ theirs.T).tocoo()
    shorter = np.minimum(ours.sum(1)[shared.row], theirs.sum(1)[shared.col])
    near = shared.data >= _LEAST_CONTAINMENT * shorter
    return shared.row[near], shared.col[near]
