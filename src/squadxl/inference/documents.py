"""Reading the files and folders of `squadxl predict --context-file`."""

import os
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from squadxl.data.readers.decoding import decode, read_bytes
from squadxl.errors import SquadxlError

_MOST_NULS = 0.1  # as a share of the characters: text taken from a PDF has a few


def read_documents(paths: Iterable[Path]) -> dict[str, str]:
    """Each file's text by its path. A file that is reached twice keeps its first name.

    Args:
        paths: Files, and folders. A folder stands for all files under it that are neither hidden
            nor blank.
    """
    found: dict[str, tuple[str, str]] = {}
    for path in paths:
        if path.is_dir():
            texts = {file: text for file in _files_under(path) if (text := _read(file)).strip()}
            if not texts:
                raise SquadxlError(f"{path} holds no text. Hidden and empty files do not count.")
        else:
            texts = {path: _read(path)}
        for file, text in texts.items():
            found.setdefault(os.path.realpath(file), (str(file), text))
    return dict(found.values())


def _files_under(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():  # a link could lead in a circle
            yield from _files_under(path)


def _read(path: Path) -> str:
    refusal = f"{path} is not a text file. Convert it to UTF-8 text, or leave it out."
    if path.is_file() and zipfile.is_zipfile(path):  # as a .docx is
        raise SquadxlError(refusal)
    content = read_bytes(path)
    if content.startswith(b"%PDF-"):
        raise SquadxlError(refusal)
    try:
        text = decode(content, path)
    except SquadxlError as error:
        if b"\0" in content:
            raise SquadxlError(refusal) from error
        raise  # text in another encoding, for which the line is worth knowing
    if text.count("\0") > _MOST_NULS * len(text):
        raise SquadxlError(refusal)
    return text
