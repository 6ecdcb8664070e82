"""Weight decay that was tuned for Muon or AdamW would drown the gradients as an L2 penalty."""

from collections.abc import Collection, Mapping
from typing import Any

from omegaconf import DictConfig


def if_decoupled(weight_decay: float, *, _parent_: DictConfig) -> float:
    """The resolver that a preset's value goes through."""
    return weight_decay if _decouples(_parent_) else 0.0


def drop_stored_decay(
    stored: Mapping[str, Any], optim: dict[str, Any], overridden: Collection[str]
) -> None:
    """The same rule for a run's stored value, when a command changes its optimiser."""
    if _decouples(stored) and not _decouples(optim) and "optim.weight_decay" not in overridden:
        optim["weight_decay"] = 0.0


def _decouples(optim: Mapping[str, Any]) -> bool:
    own = optim.get("optimizer")
    name = (isinstance(own, Mapping) and own.get("_target_")) or optim.get("algorithm")
    return str(name).lower().endswith(("muon", "adamw"))
