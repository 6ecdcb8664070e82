"""Text without questions, for augmentation to draw on."""

import re
from collections.abc import Iterable
from pathlib import Path

from squadxl.data.examples import Dataset, Example, contexts_of
from squadxl.data.readers.decoding import content_digest, decode, read_bytes
from squadxl.data.readers.reading import naming_file, read_dataset
from squadxl.data.text.duplicates import near_duplicates
from squadxl.data.text.sentences import ends_with_sentence
from squadxl.errors import SquadxlError, log


def read_paragraphs(path: Path) -> Dataset:
    """A text file's paragraphs, or the contexts of a file of questions. Each has no question."""
    if {".txt", ".md"} & set(path.suffixes):
        with naming_file(path):
            content = read_bytes(path)
            text = decode(content, path).strip()
        texts, digest = _split(text), content_digest(content)
    else:
        dataset = read_dataset(path)
        texts, digest = [example.context for example in dataset.examples], dataset.sha256
    paragraphs = filter(None, dict.fromkeys(map(str.strip, texts)))
    return Dataset(path, digest, [Example(str(n), "", t, ()) for n, t in enumerate(paragraphs)])


def without_scored(unlabelled: Dataset, scored: Iterable[Dataset]) -> Dataset:
    """Training on a dev or test paragraph would raise its scores."""
    held_out = contexts_of(example for each in scored for example in each.examples)
    leaked = {text for text, _ in near_duplicates(contexts_of(unlabelled.examples), held_out)}
    kept = [example for example in unlabelled.examples if example.context not in leaked]
    if left_out := len(unlabelled.examples) - len(kept):
        log.info(
            f"{left_out:,} paragraphs of data.unlabelled are in dev or a test set, and left out."
        )
    if not kept:
        raise SquadxlError(f"data.unlabelled={unlabelled.path} has no paragraph to use. Add text.")
    return Dataset(unlabelled.path, unlabelled.sha256, kept)


def _split(text: str) -> list[str]:
    """At blank lines, and at line ends too unless the lines were wrapped."""
    blocks = re.split(r"\n\s*\n", text)
    paragraphs: list[str] = []
    for block in blocks:
        lines = block.splitlines()
        whole_lines = sum(map(ends_with_sentence, lines[:-1]))
        wrapped = len(blocks) > 1 and 2 * whole_lines < len(lines) - 1
        paragraphs += [block] if wrapped else lines
    return paragraphs
