"""From a file's bytes to its text, however it was packed or encoded."""

import gzip
import hashlib
import io
import json
import zlib
from pathlib import Path

from squadxl.data.readers.limits import FILE_SIZE
from squadxl.errors import SquadxlError, first_line

MEGABYTE = 1 << 20
_GZIP = b"\x1f\x8b"
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive, a workbook or a checkpoint. Give the questions as JSON or CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV",
    b"BZh9": "packed with bzip2. Unpack it, or use gzip",
    b"\xfd7zXZ": "packed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it, or use gzip",
    b"version https://git-lfs": "a Git LFS pointer, not the data. Run `git lfs pull`",
}


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is gzipped."""
    limit = FILE_SIZE.value * MEGABYTE
    try:
        if path.stat().st_size > limit:
            raise FILE_SIZE.refusal(str(path))
        chunks, size = [], 0
        with path.open("rb") as file:  # in steps, since a pipe has no size to check
            while chunk := file.read(64 * MEGABYTE):
                if (size := size + len(chunk)) > limit:
                    raise FILE_SIZE.refusal(str(path))
                chunks.append(chunk)
    except OSError as error:
        raise SquadxlError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    content = b"".join(chunks)
    content = _unpack(content, path, limit) if content.startswith(_GZIP) else content
    for magic, what in _OTHER_FORMATS.items():
        if content.startswith(magic):
            raise SquadxlError(f"{path}, line 1: this is {what}.")
    return content


def is_saved_dataset(path: Path) -> bool:
    """Whether it is a folder from Hugging Face's `save_to_disk`, of one split or of several."""
    return any((path / name).is_file() for name in ("dataset_info.json", "dataset_dict.json"))


def is_data(path: Path) -> bool:
    """Whether questions could be read from it."""
    return path.is_file() or is_saved_dataset(path)


def read_shards(path: Path) -> list[bytes]:
    """The content of a file, or of each Arrow file of a saved dataset."""
    if not is_saved_dataset(path):
        return [read_bytes(path)]
    if splits := sorted(str(state.parent) for state in path.glob("*/state.json")):
        raise SquadxlError(f"{path} holds several splits. Give one: {', '.join(splits)}.")
    try:
        listed = json.loads((path / "state.json").read_bytes())["_data_files"]
        files = [path / Path(each["filename"]).name for each in listed]
    except (OSError, ValueError, LookupError, TypeError):
        files = []
    if not files:
        raise SquadxlError(
            f"{path} has no state.json that lists its Arrow files. Give one of those files, or "
            "save the dataset again with save_to_disk."
        )
    if sum(file.stat().st_size for file in files if file.exists()) > FILE_SIZE.value * MEGABYTE:
        raise FILE_SIZE.refusal(str(path))
    return [read_bytes(file) for file in files]


def content_digest(*shards: bytes) -> str:
    """Of what `read_bytes` gives, so that packing a file again does not change it."""
    return hashlib.sha256(b"".join(shards)).hexdigest()


def source_digest(path: Path) -> str:
    """The `sha256` that `read_dataset` gives a file or a saved dataset, without parsing it."""
    return content_digest(*read_shards(path))


def decode(content: bytes, path: Path) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise SquadxlError(
            f"{path}, line {line}: the byte {error.object[error.start]:#04x} is not valid "
            f"{error.encoding.upper()}. Save the file as UTF-8."
        ) from error


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def _unpack(content: bytes, path: Path, limit: int) -> bytes:
    try:
        # Measured before it is kept, so that a bomb costs no memory.
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
            while file.read(MEGABYTE):
                if file.tell() > limit:
                    raise FILE_SIZE.refusal(f"{path}, once unpacked,")
            file.seek(0)
            return file.read()
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise SquadxlError(
            f"{path}: the gzip data is cut off or damaged ({first_line(error)}). Fetch it again."
        ) from error
