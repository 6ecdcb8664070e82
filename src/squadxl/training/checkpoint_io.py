"""Lightning's checkpoints in squadxl's format, so that `Reader` opens any that a callback saves."""

from collections import Counter, OrderedDict
from enum import Enum
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import torch
from omegaconf import OmegaConf
from pytorch_lightning.plugins import CheckpointIO

from squadxl.errors import SquadxlError
from squadxl.runs.checkpoint import Checkpoint, CheckpointMetadata
from squadxl.runs.formats import damaged
from squadxl.runs.migrations import migrate_training_state
from squadxl.runtime.distributed import broadcast, is_global_zero
from squadxl.training.datamodule import SquadDataModule

_SCALER = "MixedPrecision"  # Lightning's key for fp16's loss scale
_STAGES = ("ready", "started", "processed", "completed")
_REBUILT = ("state_dict", "averaged", "progress", "optimizer_states", "loops", _SCALER)


class SquadxlCheckpointIO(CheckpointIO):
    def __init__(self, data: SquadDataModule) -> None:
        self.data = data

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        training = None
        if "optimizer_states" in checkpoint:
            state = checkpoint["state_dict"]
            rest = {key: value for key, value in checkpoint.items() if key not in _REBUILT}
            training = {
                "weights": _under("model.", state),
                "objective": _under("objective.", state),
                "optimizer": _plain(checkpoint["optimizer_states"][0], "the optimiser"),
                "scaler": checkpoint.get(_SCALER, {}),
                "progress": checkpoint["progress"],
                "lightning": _plain(rest, "checkpoint"),
            }
        metadata = metadata_at(self.data, checkpoint["progress"])
        Checkpoint(metadata, checkpoint["averaged"], training).save(Path(path))

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        """Only rank 0 sees the run folder."""
        stored = broadcast(Checkpoint.load(Path(path)) if is_global_zero() else None)
        if stored is None or stored.training is None:
            raise damaged(Path(path), "it holds no optimiser state to resume from")
        training = migrate_training_state(stored.training, self.data.dataset.updates_per_epoch)
        lightning = _restored(training["lightning"])
        weights = {f"model.{name}": value for name, value in training["weights"].items()}
        weights |= {f"objective.{name}": value for name, value in training["objective"].items()}
        return lightning | {
            "state_dict": weights,
            "averaged": stored.weights,
            "progress": training["progress"],
            "optimizer_states": [_restored(training["optimizer"])],
            "loops": {"fit_loop": self._fit_loop(training["progress"], lightning["epoch"])},
            **({_SCALER: training["scaler"]} if training["scaler"] else {}),
        }

    def remove_checkpoint(self, path: Any) -> None:
        Path(path).unlink(missing_ok=True)

    def _fit_loop(self, progress: dict[str, Any], epoch: int) -> dict[str, Any]:
        """The counters of Lightning's loop, for a place between two updates.

        They are worked out and not stored: Lightning's own replay a batch or skip a validation,
        depending on the hook that saved them, and would tie a run to one accumulation count.
        """
        dataset, updates = self.data.dataset, progress["updates"]
        in_epoch = updates - epoch * dataset.updates_per_epoch
        due = updates % self.data.validation_interval == 0
        validated = any(each["updates"] == updates for each in progress["validations"])
        pending = int(due and updates > 0 and not validated)

        def counts(total: int, current: int, stages: tuple[str, ...] = _STAGES) -> dict[str, Any]:
            return {
                "total": dict.fromkeys(stages, total),
                "current": dict.fromkeys(stages, current),
            }

        begun = {"ready": epoch + 1, "started": epoch + 1, "processed": epoch, "completed": epoch}
        batches = counts(updates * dataset.per_update, in_epoch * dataset.per_update)
        validation: dict[str, Any] = counts(0, 0) | {"is_last_batch": False}
        validation["total"] |= {"ready": pending, "started": pending}  # "broken off": it runs first
        steps = counts(updates, in_epoch, ("ready", "completed"))
        zeroings = counts(updates, in_epoch, ("ready", "started", "completed"))
        return {
            "state_dict": {},
            "epoch_progress": {"total": begun, "current": dict(begun)},
            # Lightning adds one as it passes the place of a validation.
            "epoch_loop.state_dict": {"_batches_that_stepped": updates - due},
            "epoch_loop.batch_progress": batches | {"is_last_batch": False},
            "epoch_loop.scheduler_progress": steps,
            "epoch_loop.automatic_optimization.state_dict": {},
            "epoch_loop.automatic_optimization.optim_progress": {
                "optimizer": {"step": steps, "zero_grad": zeroings}
            },
            "epoch_loop.val_loop.state_dict": {},
            "epoch_loop.val_loop.batch_progress": validation,
        }


def metadata_at(data: SquadDataModule, progress: dict[str, Any]) -> CheckpointMetadata:
    """The tuned threshold is known only if these very weights were validated."""
    fresh = [each for each in progress["validations"] if each["updates"] == progress["updates"]]
    threshold = fresh[0]["best_f1_thresh"] if fresh else None
    return data.inputs.metadata.model_copy(update={"tuned_threshold": threshold})


def _under(prefix: str, state: dict[str, Any]) -> dict[str, Any]:
    return {key.removeprefix(prefix): v for key, v in state.items() if key.startswith(prefix)}


def _plain(value: Any, where: str) -> Any:
    """Only what loads without running code. Paths and arrays are tagged, to come back as such."""
    if OmegaConf.is_config(value):
        value = OmegaConf.to_container(value, resolve=True)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, PurePath):
        return {"__path__": str(value)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return {"__array__": torch.from_numpy(value.copy())}
    if isinstance(value, dict):
        kind = type(value) if type(value) in (Counter, OrderedDict) else dict
        return kind({_plain(k, where): _plain(v, f"{where}[{k!r}]") for k, v in value.items()})
    if type(value) in (list, tuple, set):
        return type(value)(_plain(each, where) for each in value)
    if isinstance(value, torch.Tensor) or type(value) in (bool, int, float, str, type(None)):
        return value
    raise SquadxlError(
        f"{where} holds a {type(value).__name__}, which could not be loaded safely. "
        "Have its state_dict return tensors, arrays, numbers, strings, lists and dicts."
    )


def _restored(value: Any) -> Any:
    if isinstance(value, dict):
        if value.keys() == {"__path__"}:
            return Path(value["__path__"])
        if value.keys() == {"__array__"}:
            return value["__array__"].numpy()
        return type(value)({key: _restored(each) for key, each in value.items()})
    return type(value)(map(_restored, value)) if type(value) in (list, tuple) else value
