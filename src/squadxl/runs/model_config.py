"""A model as a config describes it, and building it without running a stranger's code."""

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel, ConfigDict
from torch import nn

from squadxl import layers, models
from squadxl.errors import SquadxlError, quote
from squadxl.factory import Factory, targets_in
from squadxl.models.hugging_face import EncoderFiles
from squadxl.ranges import Size
from squadxl.runs.recipe import PIECES_ONLY, PRETRAINED

_PIECES = "squadxl.layers.PieceEmbedding"
_OURS = {
    f"{package.__name__}.{name}"
    for package in (layers, models)
    for name in package.__all__
    if issubclass(getattr(package, name), nn.Module)
}


class ModelConfig(BaseModel):
    """All of a config that answering depends on."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    model: dict[str, Any]
    embedding: dict[str, Any]
    dropout: dict[str, Any]
    max_context_tokens: Size
    max_question_tokens: Size
    max_answer_tokens: Size
    language: str = "en"
    encoder: EncoderFiles | None = None  # of a pretrained model

    @property
    def is_pretrained(self) -> bool:
        return self.model.get("_target_") == PRETRAINED

    @property
    def encoder_name(self) -> tuple[str, str | None]:
        """A pretrained model's `model.name` and `model.revision`."""
        name, revision = self.model.get("name"), self.model.get("revision")
        if not (name and isinstance(name, str)):
            raise SquadxlError(
                f"model.name={quote(name)} is not allowed: give a name on the hub, or a folder."
            )
        return name, None if revision is None else str(revision)

    @property
    def foreign_classes(self) -> list[str]:
        named = targets_in([self.model, self.embedding, self.dropout])
        return sorted({name for name in named if name not in _OURS})

    def require_trust(self, trusted: Collection[str], where: object) -> None:
        # Checked by name before any import, because importing is running.
        if unknown := [name for name in self.foreign_classes if name not in trusted]:
            flags = " ".join(f"--trust {name}" for name in unknown)
            raise SquadxlError(
                f"{where} is built from code outside squadxl, which opening it would run. "
                f"If you trust that code, pass {flags} (in Python or a config: trust={unknown})."
            )

    def build(self, vector_width: int) -> nn.Module:
        dropout = Factory(self.dropout, "dropout")()
        if self.is_pretrained != (self.embedding.get("_target_") == _PIECES):
            raise SquadxlError(PIECES_ONLY)
        if self.is_pretrained:
            # Never by its name, so that a stored file cannot choose what is downloaded.
            node = {k: v for k, v in self.model.items() if k not in ("name", "revision")}
            pieces = Factory(self.embedding, "embedding")(dropout=dropout)
            return Factory(node, "model")(embedding=pieces, encoder=self.encoder)
        # The embedding takes the model's width, so that is the key to name if it is wrong.
        shared = self.embedding.get("width") == self.model.get("width")
        try:
            embedding = Factory(self.embedding, "embedding")(
                dropout=dropout, vector_width=vector_width
            )
        except SquadxlError as error:
            message = str(error).replace("embedding.width", "model.width") if shared else str(error)
            raise SquadxlError(message) from error
        model = Factory(self.model, "model")(embedding=embedding)
        if not isinstance(model, nn.Module):
            raise SquadxlError("model._target_ must name a subclass of torch.nn.Module.")
        return model
