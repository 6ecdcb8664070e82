"""Writes that leave the whole file or the earlier one, never a part."""

import errno
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from squadxl.errors import SquadxlError

_PARTIAL = ".partial"


@contextmanager
def atomic_file(path: Path) -> Iterator[IO[bytes]]:
    with _staged(path) as partial, partial.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Fill a new folder, which takes its name only once it is whole."""
    with _staged(path) as partial:
        partial.mkdir()
        yield partial


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode("utf-8", "backslashreplace"))


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def remove_partial_files(folder: Path) -> None:
    """Clear what a killed writer left. The caller must be the folder's only writer."""
    for path in folder.glob(f".{'[0-9a-f]' * 32}{_PARTIAL}"):
        _remove(path)


@contextmanager
def explain_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        cause = "the disk is full" if full else error.strerror or error
        remedy = "Free some space" if full else "Choose a place that you can write to"
        raise SquadxlError(
            f"Cannot write {path}: {cause}. Earlier files are kept. "
            f"{remedy} and run the command again."
        ) from error


@contextmanager
def _staged(path: Path) -> Iterator[Path]:
    partial = path.parent / f".{uuid.uuid4().hex}{_PARTIAL}"
    with explain_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            _remove(partial)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
