"""A model as one folder that needs nothing else: weights, settings, vocabulary and vectors."""

from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save

from squadxl.data.vectors.rounding import round_vectors
from squadxl.data.vectors.table import PACKED_FILES, PLAIN_FILES, WordVectors
from squadxl.errors import SquadxlError, first_line
from squadxl.files.atomic import atomic_folder, file_digest, write_bytes, write_json
from squadxl.runs.checkpoint import Checkpoint, VectorsUsed, parse_metadata
from squadxl.runs.folder import EXPORT_CONFIG
from squadxl.runs.formats import check_stamp, damaged, read_json, stamp

_VOCABULARY, _WEIGHTS = "vocabulary.json", "model.safetensors"
_COMPACT_BYTES, _LEAST_VECTOR_BYTES = 47_000_000, 15_000_000  # estimates err by a few percent


def write_export(
    checkpoint: Checkpoint, vectors: WordVectors, path: Path, *, compact: bool = False
) -> None:
    """`compact` rounds the vectors, so that the folder takes under 50 MB if the weights allow."""
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise SquadxlError(f"{path} exists already. Export to a new folder.")
    if compact and checkpoint.metadata.architecture.is_pretrained:
        raise SquadxlError("A pretrained model has no word vectors to round. Leave out compact.")
    metadata = checkpoint.metadata.model_dump(by_alias=True)
    metadata["vectors"]["places"] = []  # paths on this machine mean nothing on another
    # Cloned, because safetensors refuses tied weights.
    weights = {name: tensor.contiguous().clone() for name, tensor in checkpoint.weights.items()}
    with atomic_folder(path) as folder:
        write_bytes(folder / _WEIGHTS, save(weights))
        write_json(folder / _VOCABULARY, metadata.pop("vocabulary"))
        if compact and vectors.rows and not vectors.is_rounded:
            if (center := checkpoint.metadata.vectors.center) is not None:
                vectors = vectors.centered_on(center)
            left = _COMPACT_BYTES - sum(file.stat().st_size for file in folder.iterdir())
            vectors = round_vectors(
                vectors, checkpoint.metadata.vocabulary, max(left, _LEAST_VECTOR_BYTES)
            )
            metadata["vectors"] = VectorsUsed.of(vectors).model_dump()
        vectors.save(folder)
        metadata["compact"] = vectors.is_rounded
        sums = {name: file_digest(folder / name) for name in _checked(metadata)}
        write_json(folder / EXPORT_CONFIG, {**stamp("export"), **metadata, "sha256": sums})


def read_export(path: Path) -> Checkpoint:
    stored = check_stamp(read_json(path / EXPORT_CONFIG), "export", path / EXPORT_CONFIG)
    sums = stored.get("sha256")
    for name in _checked(stored):
        if not (path / name).is_file():
            raise damaged(path, f"{name} is missing")
        if not isinstance(sums, dict) or file_digest(path / name) != sums.get(name):
            raise damaged(path / name, "its checksum is wrong")
    metadata = parse_metadata(
        {**stored, "vocabulary": read_json(path / _VOCABULARY)},
        path / EXPORT_CONFIG,
    )
    metadata.vectors.places = [str(path.absolute())]
    try:
        return Checkpoint(metadata, load_file(path / _WEIGHTS))
    except SafetensorError as error:
        raise damaged(path / _WEIGHTS, first_line(error)) from error


def _checked(config: dict[str, Any]) -> tuple[str, ...]:
    return _VOCABULARY, _WEIGHTS, *(PACKED_FILES if config.get("compact") else PLAIN_FILES)
