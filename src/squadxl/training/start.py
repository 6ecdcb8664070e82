"""What a run's model begins from: random weights, a pretrained encoder's, or those of a base."""

from pathlib import Path

from torch import nn

from squadxl.inference.hub import check_encoder_name
from squadxl.inference.loading import open_checkpoint
from squadxl.models.hugging_face import read_encoder, read_weights
from squadxl.runs.checkpoint import Checkpoint
from squadxl.runs.model_config import ModelConfig
from squadxl.training.settings import Settings


def open_base(settings: Settings) -> Checkpoint | None:
    """`init_from`, if the run has one."""
    if settings.init_from is None:
        return None
    trusted = [*settings.trust, *settings.architecture.foreign_classes]
    return open_checkpoint(settings.init_from, trusted)


def architecture_of(settings: Settings, last: Path | None = None) -> ModelConfig:
    """With a pretrained encoder's files. Those of a base, or of the run's `last`, need no hub."""
    architecture = settings.architecture
    if not architecture.is_pretrained:
        return architecture
    name, revision = architecture.encoder_name
    stored = Checkpoint.load(last) if last and last.exists() else open_base(settings)
    encoder = stored and stored.metadata.architecture.encoder
    if not encoder or encoder.name != name:
        check_encoder_name(name)
        encoder = read_encoder(name, revision)
    return architecture.model_copy(update={"encoder": encoder})


def load_first_weights(model: nn.Module, settings: Settings, base: Checkpoint | None) -> None:
    if base is not None:
        base.load_weights(model, settings.init_from)
    elif settings.architecture.is_pretrained:
        weights, _ = read_weights(*settings.architecture.encoder_name)
        model.get_submodule("network").load_state_dict(weights)
