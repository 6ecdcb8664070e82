"""Everything that a run reads, in one file that needs no spaCy, network or cache.

It is a zip archive of JSON and raw arrays, so each member has a checksum and none can run code.
"""

import json
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from squadxl.data.corpus import Corpus
from squadxl.data.examples import Dataset, Example, Gold, Problem
from squadxl.data.splits import Split
from squadxl.data.text.lexicon import Lexicon
from squadxl.data.text.tokens import Tokens
from squadxl.data.vectors.table import Fingerprints, WordVectors
from squadxl.errors import SquadxlError, first_few, first_line
from squadxl.files.atomic import atomic_file
from squadxl.runs.formats import check_stamp, stamp
from squadxl.runtime.gc_pause import gc_paused

PINNED_KEYS = ("data.source", "data.holdout", "data.columns", "data.language", "vectors.kind")
_NESTED: dict[str, Any] = {"lexicon": Lexicon, "contexts": Tokens, "questions": Tokens}


@dataclass(frozen=True)
class Bundle:
    splits: dict[str, Split]
    vectors: WordVectors
    # The config's values of PINNED_KEYS, which a run from the bundle takes over.
    settings: dict[str, Any] = field(default_factory=dict)
    # Whose vectors it holds: the text's words, also those that augmentation writes, or all.
    coverage: Literal["text", "augmented", "all"] = "augmented"

    def words(self, extra: Iterable[str] = ()) -> set[str]:
        """Those whose vectors are kept. Augmentation also looks words up in lower case."""
        words = {word for split in self.splits.values() for word in split.corpus.words}
        return words | set(map(str.lower, words)) | set(extra)

    def save(self, path: Path, extra_words: Iterable[str] = ()) -> None:
        kept = self.vectors.rows if self.coverage == "all" else self.words(extra_words)
        vectors = self.vectors.subset(kept)
        header = {
            **stamp("bundle"),
            "settings": self.settings,
            "splits": {
                name: {"path": str(split.dataset.path.absolute()), "sha256": split.dataset.sha256}
                for name, split in self.splits.items()
            },
            "vectors": {
                "words": self.coverage,
                "places": [str(place.absolute()) for place in vectors.places],
                "fingerprints": vectors.fingerprints,
                "center": vectors.center.tolist(),
            },
        }
        with atomic_file(path) as file, zipfile.ZipFile(file, "w") as archive:
            members = _Members(archive)
            members.write_json("bundle", header)
            members.write_json("vectors/rows", vectors.rows)
            members.write_array("vectors/table", vectors.table)
            for name, split in self.splits.items():
                _write_split(members, name, split)

    @classmethod
    def load(cls, path: Path, tests: Collection[str] | None = None) -> "Bundle":
        """`tests` names the test sets to read; None is all of them."""
        with _opened(path) as (members, header), gc_paused():
            stored = header["splits"]
            held = [name.removeprefix("tests/") for name in stored if name.startswith("tests/")]
            if missing := [name for name in tests or () if name not in held]:
                raise SquadxlError(
                    f"{path} has no test set {first_few(missing)}. It has: "
                    f"{', '.join(held) or 'none'}. Add it with squadxl prepare."
                )
            unwanted = {f"tests/{name}" for name in held if tests is not None and name not in tests}
            splits = {
                name: _read_split(members, name, Path(file["path"]), file["sha256"])
                for name, file in stored.items()
                if name not in unwanted
            }
            whole = header["vectors"]
            rows, table = members.read_json("vectors/rows"), members.read_array("vectors/table")
            vectors = WordVectors(rows, table, *map(Path, whole["places"]))
            vectors.fingerprints = Fingerprints(*whole["fingerprints"])
            vectors = vectors.centered_on(whole["center"])
            return cls(splits, vectors, header["settings"], whole["words"])


def read_header(path: Path) -> dict[str, Any]:
    """Its "settings", and under "splits" each one's "path" and "sha256"."""
    with _opened(path) as (_, header):
        return header


class _Members:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive

    def write_json(self, name: str, value: object) -> None:
        self._write(f"{name}.json", json.dumps(value, separators=(",", ":")).encode())

    def read_json(self, name: str) -> Any:
        return json.loads(self.archive.read(f"{name}.json"))

    def write_array(self, name: str, array: np.ndarray) -> None:
        """A member for each byte of the type: exponents and high bytes pack well on their own."""
        self.write_json(name, {"dtype": array.dtype.str, "shape": array.shape})
        planes = np.ascontiguousarray(array).reshape(-1, 1).view(np.uint8).T
        for number, plane in enumerate(planes):
            self._write(f"{name}.{number}", plane.tobytes())

    def read_array(self, name: str) -> np.ndarray:
        layout = self.read_json(name)
        if (dtype := np.dtype(layout["dtype"])).kind not in "biuf":
            raise ValueError(f"{name} does not hold numbers")
        planes = [self.archive.read(f"{name}.{number}") for number in range(dtype.itemsize)]
        joined = np.stack([np.frombuffer(plane, np.uint8) for plane in planes], 1)
        return joined.view(dtype).reshape(layout["shape"])

    def _write(self, name: str, content: bytes) -> None:
        # The low bytes of floats are noise: packed, they are no smaller and slower to read.
        sample = content[: 1 << 20]
        packs = len(zlib.compress(sample)) < 0.98 * len(sample)
        method = zipfile.ZIP_DEFLATED if packs else zipfile.ZIP_STORED
        self.archive.writestr(zipfile.ZipInfo(name), content, method)  # no date, so no two differ


@contextmanager
def _opened(path: Path) -> Iterator[tuple[_Members, dict[str, Any]]]:
    if not path.is_file():
        raise SquadxlError(f"data.bundle={path} is not a file. Write one with squadxl prepare.")
    try:
        with zipfile.ZipFile(path) as archive:
            members = _Members(archive)
            header = members.read_json("bundle")
            yield members, check_stamp(header, "bundle", path)
    except (SquadxlError, MemoryError):
        raise
    except Exception as error:  # a damaged archive can fail in any of zipfile's and zlib's ways
        raise SquadxlError(
            f"{path} is damaged, or is not a squadxl bundle ({first_line(error)}). "
            "Copy it again, or write it with squadxl prepare."
        ) from error


def _write_split(members: _Members, name: str, split: Split) -> None:
    examples, corpus = split.dataset.examples, split.corpus
    contexts = dict(zip(corpus.paragraph.tolist(), (e.context for e in examples), strict=True))
    texts = {
        "ids": [example.id for example in examples],
        "questions": [example.question for example in examples],
        "contexts": [contexts[number] for number in range(len(contexts))],
        "answers": [example.answers for example in examples],
        "titles": [example.title for example in examples],
        "problems": split.dataset.problems,
        "words": corpus.words,
    }
    members.write_json(f"{name}/texts", texts)
    members.write_array(f"{name}/paragraph", corpus.paragraph)
    members.write_array(f"{name}/labels", corpus.labels)
    for part in _NESTED:
        for key, array in getattr(corpus, part)._asdict().items():
            if key == "offsets":  # as gaps and lengths, which are small
                array = np.diff(array.ravel(), prepend=array.dtype.type(0))
            members.write_array(f"{name}/{part}/{key}", array)


def _read_split(members: _Members, name: str, path: Path, sha256: str) -> Split:
    def nested(part: str, key: str) -> np.ndarray:
        array = members.read_array(f"{name}/{part}/{key}")
        return array.cumsum(dtype=array.dtype).reshape(-1, 2) if key == "offsets" else array

    texts = members.read_json(f"{name}/texts")
    corpus = Corpus(
        words=texts["words"],
        paragraph=members.read_array(f"{name}/paragraph"),
        labels=members.read_array(f"{name}/labels"),
        **{part: kind(*(nested(part, f) for f in kind._fields)) for part, kind in _NESTED.items()},
    )
    contexts = map(texts["contexts"].__getitem__, corpus.paragraph.tolist())
    answers = (tuple(map(Gold._make, golds)) for golds in texts["answers"])
    columns = (texts["ids"], texts["questions"], contexts, answers, texts["titles"])
    examples = list(map(Example._make, zip(*columns, strict=True)))
    problems = list(map(Problem._make, texts["problems"]))
    return Split(Dataset(path, sha256, examples, problems), corpus, list(problems))
