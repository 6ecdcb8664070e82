"""From the files that a config names to its train, dev and test sets."""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from squadxl.data.corpus import Corpus
from squadxl.data.demo import demo_files
from squadxl.data.examples import Dataset, Problem, contexts_of
from squadxl.data.readers.decoding import content_digest, is_data, source_digest
from squadxl.data.readers.reading import read_dataset, read_datasets
from squadxl.data.readers.unlabelled import read_paragraphs, without_scored
from squadxl.data.settings import UNLABELLED, DataSettings
from squadxl.data.squad import published_test_file, squad_files
from squadxl.data.text.duplicates import duplicate_groups, in_sketches
from squadxl.data.writers import squad_json
from squadxl.errors import SquadxlError, log
from squadxl.files.guard import write_once


class Split(NamedTuple):
    dataset: Dataset
    corpus: Corpus
    problems: list[Problem]


def read_splits(data: DataSettings, seen: Sequence[str] = ()) -> dict[str, Dataset]:
    """Keyed "train", "dev", and perhaps "test", "tests/NAME" and "unlabelled".

    `seen` are sketches of the text that the run's base and teachers were trained on.
    """
    given = data.files
    for name, paths in given.items():
        for path in paths:
            if not is_data(path):
                key = name.replace("/", ".")
                join = ", or join several texts into one .txt file" * (name == UNLABELLED)
                raise SquadxlError(f"data.{key}={path} is not a file. Check the path{join}.")
    labelled = {name: paths for name, paths in given.items() if name != UNLABELLED}
    files = [path for paths in labelled.values() for path in paths]
    read = dict(zip(files, read_datasets(files, data.columns), strict=True))
    splits = {
        name: _join([read[path].require_labels() for path in paths])
        for name, paths in labelled.items()
    }
    if data.holds_out:
        splits["train"], splits["dev"] = _hold_out(splits["train"], data, seen)
    for name, path in _published_files(data).items():
        if name not in splits:
            splits[name] = read_dataset(path).require_labels()
    if data.unlabelled:
        scored = [dataset for name, dataset in splits.items() if name != "train"]
        splits[UNLABELLED] = without_scored(read_paragraphs(data.unlabelled), scored)
    return {"train": splits["train"], "dev": splits["dev"]} | splits


def file_digests(data: DataSettings) -> dict[str, str]:
    """The `sha256` that `read_splits` would give each split whose own files are at hand."""
    digests = {
        name: _joint_digest(list(map(source_digest, paths)))
        for name, paths in data.files.items()
        if all(map(is_data, paths))
    }
    if data.holds_out and "train" in digests:
        digests["train"] = _rest_digest(digests["train"], data.holdout)
    return digests


def _published_files(data: DataSettings) -> dict[str, Path]:
    files = {
        f"tests/{name}": published_test_file(name, data.dir)
        for name, path in (data.tests or {}).items()
        if path is None
    }
    if data.train:
        return files
    if data.source == "demo":
        return demo_files(data.dir) | files
    return squad_files(data.dir, split_dev=data.source == "squad") | files


def _join(parts: list[Dataset]) -> Dataset:
    """Where files share an id, as those without ids do, every id gains its file's number."""
    if len(parts) == 1:
        return parts[0]
    ids = Counter(example.id for part in parts for example in part.examples)
    clash = max(ids.values()) > 1
    examples, problems = [], []
    for number, part in enumerate(parts, 1):
        prefix = f"{number}:" if clash else ""
        examples += [each._replace(id=prefix + each.id) for each in part.examples]
        problems += [
            each._replace(id=each.id and prefix + each.id, place=f"{part.path}, {each.place}")
            for each in part.problems
        ]
    return Dataset(parts[0].path, _joint_digest([p.sha256 for p in parts]), examples, problems)


def _hold_out(whole: Dataset, data: DataSettings, seen: Sequence[str]) -> tuple[Dataset, Dataset]:
    contexts = contexts_of(whole.examples)
    held = _draw(contexts, data.holdout, seen)
    # A file of its own, so that reports, squadxl evaluate and other systems can read it.
    text = squad_json([example for example in whole.examples if example.context in held])
    path = data.dir / f"holdout-{content_digest(text.encode())[:12]}.json"
    write_once(path, text)
    dev, digest = read_dataset(path), _rest_digest(whole.sha256, data.holdout)
    log.info(
        f"There is no data.dev, so {len(held):,} of {len(contexts):,} paragraphs "
        f"({len(dev.examples):,} questions) are held out as dev, whatever the seed: {path}"
    )
    ids = {example.id for example in dev.examples}
    rest = [example for example in whole.examples if example.context not in held]
    return (
        Dataset(whole.path, digest, rest, [p for p in whole.problems if p.id not in ids]),
        Dataset(path, dev.sha256, dev.examples, [p for p in whole.problems if p.id in ids]),
    )


def _draw(contexts: list[str], share: float, seen: Sequence[str]) -> set[str]:
    """By their hash, so that neither the seed nor their order moves one."""
    wanted = math.ceil(round(share * len(contexts), 6))
    groups = duplicate_groups(sorted(contexts, key=_hash))
    if wanted == len(contexts) or len(groups) == 1:
        raise SquadxlError(
            f"data.train has {len(groups)} paragraph(s), counting near-duplicates as one, so "
            f"data.holdout={share} leaves none to train on. Give data.dev, more paragraphs or a "
            "smaller share."
        )
    known = in_sketches(contexts, seen)
    if not (unseen := [group for group in groups if known.isdisjoint(group)]):
        raise SquadxlError(
            "init_from or a teacher was trained on every paragraph of data.train, so none can be "
            "held out. Give data.dev, such as that run's own."
        )
    # New text is not held out for being new: it is what fine-tuning is for.
    drawn = [group for group in _first(groups, wanted) if known.isdisjoint(group)]
    least = math.ceil(round(share * sum(map(len, unseen)), 6))
    if sum(map(len, drawn)) < least:
        drawn = _first(unseen, least)
    return {context for group in drawn for context in group}


def _first(groups: list[list[str]], wanted: int) -> list[list[str]]:
    """The first groups that hold `wanted` paragraphs. A larger one is taken only if all are."""
    fitting = [group for group in groups if len(group) <= wanted] or [min(groups, key=len)]
    sizes = accumulate(map(len, fitting), initial=0)
    taken = [group for group, before in zip(fitting, sizes, strict=False) if before < wanted]
    return taken[:-1] if 1 < len(taken) == len(groups) else taken  # one is left to train on


def _joint_digest(digests: list[str]) -> str:
    return digests[0] if len(digests) == 1 else _hash(digests)


def _rest_digest(whole: str, holdout: float) -> str:
    return _hash([whole, "minus", holdout])


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
