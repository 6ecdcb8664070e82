"""The guard that every command's output passes: it replaces no input, and nobody else's file."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from squadxl.errors import SquadxlError
from squadxl.files.atomic import explain_write_errors, file_digest, write_text

# In each output folder: a line for each file that a command wrote there.
_LEDGER = ".squadxl-outputs"


@contextmanager
def guarded(command: str, outputs: Sequence[Path], inputs: Iterable[Path | None]) -> Iterator[None]:
    """Let `command` write `outputs` inside the block, or refuse before any work is done.

    A file is replaced only if the same command wrote it, and nobody has changed it since.
    """
    refuse_inputs(outputs, inputs)
    refuse_existing(path for path in outputs if not _is_recorded(command, path))
    before = list(map(_version, outputs))
    try:
        yield
    finally:
        for path, version in zip(outputs, before, strict=True):
            if _version(path) not in (None, version):
                with explain_write_errors(path), path.with_name(_LEDGER).open("a") as ledger:
                    ledger.write(_entry(command, path))


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    present = [path for path in inputs if path is not None and path.exists()]
    for output in outputs:
        if output.exists() and any(map(output.samefile, present)):
            raise SquadxlError(f"{output} is an input of this command. Write somewhere else.")


def refuse_existing(outputs: Iterable[Path]) -> None:
    for output in outputs:
        if output.is_dir():
            raise SquadxlError(f"{output} is a folder, and is in the way. Write somewhere else.")
        if output.exists():
            raise SquadxlError(
                f"This would overwrite {output}, which this command did not write, or which has "
                "been changed since. Write somewhere else, or move it away."
            )


def write_once(path: Path, text: str) -> None:
    """For a file that always gets the same content, and that several jobs may write at once."""
    if not path.exists():
        write_text(path, text)
    elif not path.is_file() or path.read_bytes() != text.encode():
        refuse_existing([path])


def _version(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.is_file() else None


def _is_recorded(command: str, path: Path) -> bool:
    if not (path.is_file() and (ledger := path.with_name(_LEDGER)).is_file()):
        return False
    return _entry(command, path).encode() in ledger.read_bytes()


def _entry(command: str, path: Path) -> str:
    return f"{file_digest(path)} {command} {path.name!a}\n"
