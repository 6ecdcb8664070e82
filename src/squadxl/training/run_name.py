"""The `name` of a run whose command gives none."""

from omegaconf import OmegaConf


def register_default_name() -> None:
    """Call it in each process that resolves the config: a launcher's workers start without it."""
    OmegaConf.register_new_resolver("squadxl.default_name", _default_name, replace=True)


def _default_name(model: str, init_from: object) -> str:
    # A fine-tuned run's model is in its checkpoint, whatever option the model group has.
    return model if init_from is None else "finetuned"
