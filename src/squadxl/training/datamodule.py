"""The stream of training batches, which can start at any update and be shared among ranks."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from squadxl.batch import Batch
from squadxl.data.batching import Batcher
from squadxl.data.order import training_batches
from squadxl.training.inputs import Inputs
from squadxl.training.settings import Settings
from squadxl.training.world import World

_GPU_LOADER_WORKERS = 3


@dataclass(frozen=True)
class Step:
    """One rank's part of one forward pass."""

    batch: Batch
    labels: Tensor  # [batch, 2]: the start and end slots
    weights: Tensor  # of each example in the loss; 0 for a filler
    seed: int
    update_examples: int  # over all ranks and accumulated batches

    def to(self, device: torch.device) -> "Step":
        labels, weights = (t.to(device, non_blocking=True) for t in (self.labels, self.weights))
        return replace(self, batch=self.batch.to(device), labels=labels, weights=weights)

    def pin_memory(self) -> "Step":
        labels, weights = self.labels.pin_memory(), self.weights.pin_memory()
        return replace(self, batch=self.batch.pin_memory(), labels=labels, weights=weights)


class Steps(Dataset[Step]):
    """Step n of the run: a function of n, the seed and the rank, with no state to save."""

    def __init__(self, settings: Settings, inputs: Inputs, world: World) -> None:
        self.settings, self.world, self.examples = settings, world, inputs.trained_on
        corpus, limit = inputs.splits["train"].corpus, settings.data.max_question_tokens
        self.batcher = Batcher(corpus, inputs.vocabulary, inputs.vectors, limit)
        self.per_update = settings.trainer.accumulate_grad_batches
        self.update_size = settings.data.batch_size * self.per_update
        self.updates_per_epoch = math.ceil(len(self.examples) / self.update_size)
        asked = settings.trainer.max_steps
        self.updates = (
            asked if asked and asked > 0 else settings.trainer.max_epochs * self.updates_per_epoch
        )
        self._orders: dict[int, list[np.ndarray]] = {}

    def __len__(self) -> int:
        return self.updates * self.per_update

    def __getitem__(self, index: int) -> Step:
        update, part = divmod(index, self.per_update)
        epoch, position = divmod(update, self.updates_per_epoch)
        whole = self.examples[self._order(epoch)[position]]
        parts = self.per_update * self.world.size
        mine = whole[part * self.world.size + self.world.rank :: parts]
        # Lightning averages over ranks and accumulated batches. This makes the result the mean over
        # the update's examples, however unevenly they divide. A rank with none reads a filler.
        scale = parts / len(whole) if len(mine) else 0.0
        mine = mine if len(mine) else whole[:1]

        labels = self.batcher.corpus.labels[mine]
        skip = self._crop(mine, labels, epoch)
        weights = np.where(labels[:, 0] == 0, self.settings.optim.unanswerable_weight, 1) * scale
        seeds = np.random.SeedSequence([self.settings.seed, self.world.rank, index])
        return Step(
            batch=self.batcher(mine, skip, self.settings.data.max_context_tokens),
            labels=torch.from_numpy((labels - skip[:, None]).clip(min=0)),
            weights=torch.from_numpy(weights).float(),
            seed=int(seeds.generate_state(1)[0]),
            update_examples=len(whole),
        )

    def _order(self, epoch: int) -> list[np.ndarray]:
        if epoch not in self._orders:
            lengths = self.batcher.length_keys[self.examples]
            order = training_batches(lengths, self.update_size, self.settings.seed, epoch)
            self._orders = {epoch: order}
        return self._orders[epoch]

    def _crop(self, examples: np.ndarray, labels: np.ndarray, epoch: int) -> np.ndarray:
        """Where to start reading: a long context gives another window on its answer each epoch."""
        window = self.settings.data.max_context_tokens
        spare = (self.batcher.context_lengths[examples] - window).clip(min=0)
        first, last = labels.T
        earliest = (last - window).clip(min=0)
        latest = np.where(first > 0, np.minimum(first - 1, spare), spare)
        spread = ((examples + 1) * math.sqrt(2) + epoch * math.sqrt(3)) % 1
        return earliest + (spread * (latest - earliest + 1)).astype(int)


class ReadingData(LightningDataModule):
    """The rest of the run as one Lightning epoch, since Lightning cannot resume inside one."""

    def __init__(self, steps: Steps, first_update: int, device: torch.device) -> None:
        super().__init__()
        self.steps, self.first_update, self.on_gpu = steps, first_update, device.type == "cuda"

    def train_dataloader(self) -> DataLoader[Step]:
        return DataLoader(
            self.steps,
            batch_size=None,
            sampler=range(self.first_update * self.steps.per_update, len(self.steps)),
            num_workers=_GPU_LOADER_WORKERS if self.on_gpu else 0,
            pin_memory=self.on_gpu,
        )

    def transfer_batch_to_device(self, batch: Step, device: torch.device, index: int) -> Step:
        return batch.to(device)
