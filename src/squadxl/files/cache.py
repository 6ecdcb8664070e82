"""Work that is done once, however many jobs ask for it at the same time."""

import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from squadxl.errors import log
from squadxl.files.atomic import atomic_folder, explain_write_errors

_Loaded = TypeVar("_Loaded")
_SUMS = "checksums.json"


def default_cache_dir() -> Path:
    return Path(os.environ.get("SQUADXL_CACHE", "data/cache"))


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


@contextmanager
def file_lock(path: Path) -> Iterator[None]:
    """Wait for any other process that is making `path`."""
    lock = FileLock(path.with_name(f".{path.name}.lock"))
    with explain_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def cached_folder(
    cache_dir: Path,
    kind: str,
    key: object,
    make: Callable[[Path], None],
    load: Callable[[Path], _Loaded],
) -> _Loaded:
    folder = cache_dir / f"{kind}-{digest(key)}"
    if not _is_whole(folder):
        with file_lock(folder):
            if not _is_whole(folder):
                if (folder / _SUMS).exists():
                    log.info(f"{folder} is damaged; making it again.")
                shutil.rmtree(folder, ignore_errors=True)
                with atomic_folder(folder) as partial:
                    make(partial)
                    (partial / _SUMS).write_bytes(_sums(partial))
    return load(folder)


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / _SUMS).read_bytes() == _sums(folder)
    except OSError:
        return False


def _sums(folder: Path) -> bytes:
    """CRCs, since every job reads them, and a table of vectors can take gigabytes."""
    sums = {}
    for path in sorted(folder.glob("[!.]*")):
        if path.name != _SUMS:
            with path.open("rb") as file:
                sums[path.name] = 0
                while chunk := file.read(1 << 20):
                    sums[path.name] = zlib.crc32(chunk, sums[path.name])
    return json.dumps(sums).encode()
