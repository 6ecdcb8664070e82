"""The LightningDataModule: which batches each rank trains on, validates on and tests on."""

import math
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningDataModule, Trainer
from torch import nn
from torch.utils.data import DataLoader, Sampler

from squadxl.inference.predictor import Predictor, TrainedModel
from squadxl.runtime.distributed import global_rank, world_size
from squadxl.training.dataset import TrainBatch, TrainDataset, as_count
from squadxl.training.inputs import Inputs
from squadxl.training.settings import Settings

_LEAST_VALIDATIONS = 4


class _RestOfEpoch(Sampler[int]):
    def __init__(self, dataset: TrainDataset, trainer: Trainer) -> None:
        self.dataset, self.trainer = dataset, trainer

    def __len__(self) -> int:
        return self.dataset.batches_per_epoch

    def __iter__(self) -> Iterator[int]:
        first = self.trainer.global_step * self.dataset.per_update
        yield from range(first, (self.trainer.current_epoch + 1) * len(self))


class SquadDataModule(LightningDataModule):
    """A validation or test batch is an array of question numbers, which a Predictor reads."""

    def __init__(
        self, settings: Settings, inputs: Inputs, model: nn.Module, averaged: nn.Module
    ) -> None:
        """Training batches are planned for `model`. Predictors read with `averaged`."""
        super().__init__()
        self.settings, self.inputs = settings, inputs
        self.dataset = TrainDataset(settings, inputs, model)
        self.reader = TrainedModel(
            averaged, inputs.metadata.architecture, inputs.vocabulary, inputs.vectors
        )
        self._predictors: dict[str, Predictor] = {}

    @property
    def validation_interval(self) -> int:
        """In updates. By default: four times a run, and at least once an epoch."""
        trainer, epoch = self.settings.trainer, self.dataset.updates_per_epoch
        if trainer.check_val_every_n_epoch:
            return trainer.check_val_every_n_epoch * epoch
        if trainer.val_check_interval is None:
            return min(math.ceil(self.dataset.updates / _LEAST_VALIDATIONS), epoch)
        return as_count(trainer.val_check_interval, epoch)

    def predictor(self, split: str) -> Predictor:
        if split not in self._predictors:
            dataset, corpus, _ = self.inputs.splits[split]
            self._predictors[split] = Predictor([self.reader], dataset.examples, corpus)
        return self._predictors[split]

    def train_dataloader(self) -> DataLoader[TrainBatch]:
        # No workers of its own: `prefetching` has some that a signal may kill.
        assert self.trainer is not None
        return DataLoader(self.dataset, None, sampler=_RestOfEpoch(self.dataset, self.trainer))

    def val_dataloader(self) -> DataLoader[np.ndarray]:
        batches, trainer = self.predictor("dev").batches(), self.settings.trainer
        limit = int(trainer.fast_dev_run) or trainer.limit_val_batches or 1.0
        count = min(as_count(limit, len(batches)), len(batches))
        # They are sorted by length, so a few are taken evenly.
        return _shard([batches[n * len(batches) // count] for n in range(count)])

    def split_dataloader(self, split: str) -> DataLoader[np.ndarray]:
        return _shard(self.predictor(split).batches())

    def on_before_batch_transfer(self, batch: Any, index: int) -> Any:
        if isinstance(batch, TrainBatch):
            seed_all(batch.seed, self.reader.device)  # so that resuming changes no draw
        return batch

    def transfer_batch_to_device(self, batch: Any, device: torch.device, index: int) -> Any:
        return self.dataset.to_device(batch, device) if isinstance(batch, TrainBatch) else batch


def seed_all(seed: int, device: torch.device) -> None:
    """Not by torch.manual_seed, which takes 0.7 ms to note a stack for each unused back end."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.init()
        torch.cuda.default_generators[device.index].manual_seed(seed)


def _shard(batches: list[np.ndarray]) -> DataLoader[np.ndarray]:
    """Whole batches are dealt out, so not even rounding depends on the number of ranks.

    Ranks are evened out with empty batches, where Lightning's sampler would repeat questions.
    """
    filled = batches + [np.empty(0, int)] * (-len(batches) % world_size())
    mine: Any = filled[global_rank() :: world_size()]
    return DataLoader(mine, None, collate_fn=np.asarray)
