"""A trained model on disk: tensors and plain containers, so that loading it runs no code."""

import hashlib
import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten
from typing import Annotated, Any

import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from torch import Tensor, nn

from squadxl.data.vectors.table import WordVectors
from squadxl.errors import SquadxlError, first_line
from squadxl.files.atomic import write_bytes
from squadxl.ranges import Size
from squadxl.runs.formats import check_stamp, damaged, stamp
from squadxl.runs.model_config import ModelConfig

NO_VECTORS = WordVectors.random(1)  # what a pretrained model has


class VectorsUsed(BaseModel):
    """Frozen vectors are large, so a checkpoint only says which they were."""

    width: Size
    fingerprint: str  # reports group runs by it
    places: list[str]  # where they lay in training; none for random vectors
    checksum: str | None = None  # of every word and number
    center: list[float] | None = None  # None leaves them their own

    @classmethod
    def of(cls, vectors: WordVectors) -> "VectorsUsed":
        """For vectors that lie nowhere else."""
        whole, center = vectors.fingerprints.whole, vectors.center.tolist()
        return cls(width=vectors.width, fingerprint=whole, checksum=whole, center=center, places=[])

    def matches(self, vectors: WordVectors) -> bool:
        found = vectors.fingerprints
        return self.fingerprint in found and self.checksum in (None, found.whole)


class CheckpointMetadata(BaseModel):
    """All that answering needs, other than weights and vectors."""

    model_config = ConfigDict(populate_by_name=True)

    architecture: Annotated[ModelConfig, Field(alias="blueprint")]  # its key on disk
    vocabulary: list[str]
    vectors: VectorsUsed
    tuned_threshold: float | None = None  # best for F1 on dev; used only when asked for
    training_config: dict[str, Any] = {}  # optim and objective, for fine-tuning
    training_text: list[str] = []  # sketches of it, which keep it out of a later run's dev set
    read_unspaced: bool = False  # it was trained on a script without spaces, whatever its language


@dataclass(frozen=True)
class Checkpoint:
    metadata: CheckpointMetadata
    weights: dict[str, Tensor]  # averaged
    training: dict[str, Any] | None = None  # what resuming needs; only last.ckpt has it

    def save(self, path: Path) -> None:
        stored = {"card": self.metadata.model_dump(by_alias=True), "weights": self.weights}
        # Through memory, because torch turns a full disk into an error that does not say so.
        buffer = io.BytesIO()
        torch.save({**stamp("checkpoint"), **stored, "training": self.training}, buffer)
        write_bytes(path, buffer.getvalue())

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        stored = check_stamp(_read(path), "checkpoint", path)
        weights = stored.get("weights")
        if not isinstance(weights, dict):
            raise damaged(path, "it has no weights")
        metadata = parse_metadata(stored.get("card"), path)
        return cls(metadata, weights, stored.get("training"))

    @property
    def weights_digest(self) -> str:
        """Equal for a run, its best checkpoint and its export."""
        digest = hashlib.sha256()
        for name, tensor in sorted(self.weights.items()):
            digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
            digest.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().tobytes())
        return digest.hexdigest()

    def load_weights(self, model: nn.Module, where: object) -> nn.Module:
        try:
            model.load_state_dict(self.weights)
        except RuntimeError as error:
            detail = shorten(str(error).strip().splitlines()[-1], 200, placeholder=" ...")
            raise SquadxlError(
                f"The weights in {where} do not fit the model ({detail}). "
                "Use the code and the model settings that they were trained with: init_from has "
                "those, unless the command gives model= or a model's key."
            ) from error
        return model


def parse_metadata(stored: object, path: Path) -> CheckpointMetadata:
    try:
        return CheckpointMetadata.model_validate(stored)
    except ValidationError as error:
        fault = error.errors()[0]
        raise damaged(path, f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from error


def _read(path: Path) -> object:
    try:
        with zipfile.ZipFile(path) as archive:  # torch does not check the sums that it writes
            if archive.testzip() is not None:
                raise zipfile.BadZipFile("a checksum is wrong")
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged file can fail in any of the unpickler's ways
        foreign = "Weights only load failed" in str(error)
        cause = "it holds objects other than tensors" if foreign else first_line(error)
        raise SquadxlError(
            f"{path} is damaged, or is not a squadxl checkpoint ({cause}). "
            "Give a run folder, or copy the file again."
        ) from error
