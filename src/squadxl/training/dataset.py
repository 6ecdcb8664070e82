"""A run's training batches. Each is a function of its number, so resuming needs no state."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from squadxl.batch import NULL_SLOT, Batch, send
from squadxl.data.batching.collator import Collator
from squadxl.data.batching.order import batch_sizes, count_batches, epoch_batches, length_keys
from squadxl.data.batching.strings import Spellings
from squadxl.data.corpus import Corpus
from squadxl.objectives import SYNTHETIC, Labels
from squadxl.runtime.distributed import global_rank, world_size
from squadxl.runtime.prefetch import Prefetcher
from squadxl.training.augmenter import Augmented, Augmenter
from squadxl.training.inputs import Inputs
from squadxl.training.settings import Settings

_EPOCHS_TO_FIT_SHAPES, _AUGMENTED_BATCHES_TO_FIT_SHAPES = 3, 1000


@dataclass(frozen=True)
class TrainBatch:
    """One rank's part of one forward pass."""

    weights: Tensor  # of each example in the loss
    labels: Labels
    batch: Batch  # until it reaches the device, the collator's arrays
    seed: int
    is_filler: bool  # a rank that has no example reads one, at weight 0
    update_examples: int  # over all ranks and accumulated batches


class _Choice(NamedTuple):
    """The training examples of one rank's batch."""

    examples: np.ndarray
    epoch: int
    is_filler: bool
    update_examples: int


@dataclass(frozen=True)
class _Reading:
    """What a rank reads for one batch. Augmented texts have a collator of their own."""

    collator: Collator
    rows: np.ndarray  # in the collator's corpus
    offsets: np.ndarray
    window: int
    examples: np.ndarray  # in the training data
    synthetic: np.ndarray
    is_filler: bool
    update_examples: int


class TrainDataset(Dataset[TrainBatch]):
    """Batch n of the run, counted over all epochs, for this rank."""

    def __init__(self, settings: Settings, inputs: Inputs, model: nn.Module) -> None:
        self.settings, self.examples, trainer = settings, inputs.trained_on, settings.trainer
        self.rank, self.ranks = global_rank(), world_size()
        self.corpus = inputs.splits["train"].corpus
        self.collator = Collator(self.corpus, inputs.vocabulary, inputs.vectors, model)
        stages = inputs.augmentations
        self.augmenter = Augmenter(stages, inputs, settings.seed) if stages else None
        self.per_update, data = trainer.accumulate_grad_batches, settings.data
        grown = max((stage.context_tokens for stage in stages), default=0)
        lengths = self.corpus.context_lengths[self.examples].clip(grown, data.max_context_tokens)
        update_size = data.batch_size * self.per_update
        self.update_sizes = batch_sizes(lengths, update_size, data.tokens_per_example)
        whole = count_batches(self.update_sizes)
        limited = trainer.overfit_batches or trainer.limit_train_batches or 1.0
        self.updates_per_epoch = min(as_count(limited, whole), whole)
        steps = max(int(trainer.fast_dev_run) or trainer.max_steps or 0, 0)
        self.updates = steps or trainer.max_epochs * self.updates_per_epoch
        self._augmented: Callable[[int], Augmented | None] = self._augment
        self._orders: dict[int, list[np.ndarray]] = {}
        if trainer.compile:
            known = min(len(self), _EPOCHS_TO_FIT_SHAPES * self.batches_per_epoch)
            sample = range(known)
            if self.augmenter is not None:  # the sizes change along the run, and cost more to find
                sample = range(0, len(self), len(self) // _AUGMENTED_BATCHES_TO_FIT_SHAPES + 1)
            self.collator.fit_shapes(
                read.collator.sizes(read.rows, read.offsets, read.window)
                for read in map(self._read, sample)
            )

    @property
    def batches_per_epoch(self) -> int:
        return self.updates_per_epoch * self.per_update

    def __len__(self) -> int:
        return self.updates * self.per_update

    def __getitem__(self, index: int) -> TrainBatch:
        read = self._read(index)
        is_filler, in_update = read.is_filler, read.update_examples
        slots = read.collator.corpus.labels[read.rows] - read.offsets[:, None]
        slots[(slots[:, 0] < 1) | (slots[:, 1] > read.window)] = NULL_SLOT
        # Lightning averages over ranks and accumulated batches. This makes the result the mean over
        # the update's examples, however unevenly they divide.
        scale = 0.0 if is_filler else self.per_update * self.ranks / in_update
        weights = np.where(slots[:, 0] == 0, self.settings.objective.unanswerable_weight, 1) * scale
        seeds = np.random.SeedSequence([self.settings.seed, self.rank, index])
        host: Any = read.collator.collate(read.rows, read.offsets, read.window)
        origins = np.where(read.synthetic, SYNTHETIC, read.examples)
        start, end, examples, offsets = torch.from_numpy(
            np.stack([*slots.T, origins, read.offsets])
        )
        words = Spellings(read.collator.corpus.words, host.indices.words)
        return TrainBatch(
            weights=torch.from_numpy(weights).float(),
            labels=Labels(start, end, examples, offsets, words),
            batch=host,
            seed=int(seeds.generate_state(1)[0]),
            is_filler=is_filler,
            update_examples=in_update,
        )

    def to_device(self, step: TrainBatch, device: torch.device) -> TrainBatch:
        start, end = (send(side, device) for side in step.labels[:2])
        host: Any = step.batch
        return replace(
            step,
            weights=send(step.weights, device),
            labels=step.labels._replace(start=start, end=end),
            batch=self.collator.to_device(host, device),
        )

    @contextmanager
    def prefetching(self, workers: int) -> Iterator[None]:
        """Meanwhile, this many processes augment the batches that come next."""
        workers = workers if self.augmenter else 0
        self._augmented = ahead = Prefetcher(self._augment, len(self), workers)
        try:
            yield
        finally:
            self._augmented = self._augment
            ahead.close()

    def _choose(self, index: int) -> _Choice:
        update, part = divmod(index, self.per_update)
        epoch, position = divmod(update, self.updates_per_epoch)
        epoch = 0 if self.settings.trainer.overfit_batches else epoch
        whole = self.examples[self._order(epoch)[position]]
        mine = whole[part * self.ranks + self.rank :: self.per_update * self.ranks]
        return _Choice(mine if len(mine) else whole[:1], epoch, not len(mine), len(whole))

    def _augment(self, index: int) -> Augmented | None:
        if self.augmenter is None:
            return None
        examples, epoch, *_ = self._choose(index)
        return self.augmenter(examples, epoch, index // self.per_update / self.updates)

    def _read(self, index: int) -> _Reading:
        examples, epoch, is_filler, update_examples = self._choose(index)
        collator, rows, synthetic = self.collator, examples, np.zeros(len(examples), bool)
        if made := self._augmented(index):
            collator = collator.with_corpus(made.as_corpus(self.corpus), made.new_lexicon)
            rows, synthetic = np.arange(len(examples)), made.synthetic
        window = self.settings.data.max_context_tokens
        negatives = self.settings.data.negatives
        offsets = _window_starts(collator.corpus, rows, examples, epoch, window, negatives)
        return _Reading(
            collator, rows, offsets, window, examples, synthetic, is_filler, update_examples
        )

    def _order(self, epoch: int) -> list[np.ndarray]:
        if epoch not in self._orders:
            keys = length_keys(self.corpus.context_lengths, self.corpus.question_lengths)
            order = epoch_batches(keys[self.examples], self.update_sizes, self.settings.seed, epoch)
            self._orders = {epoch: order}
        return self._orders[epoch]


def _window_starts(
    corpus: Corpus,
    rows: np.ndarray,
    examples: np.ndarray,
    epoch: int,
    window: int,
    negatives: float,
) -> np.ndarray:
    """Where to start reading. A long context gives another window each epoch.

    The window holds the answer, except that a share `negatives` lie wholly before or after it.
    """
    spare = (corpus.context_lengths[rows] - window).clip(min=0)
    first, last = corpus.labels[rows].T
    # Irrational steps spread one example's windows evenly over the epochs.
    spread = ((examples + 1) * math.sqrt(2) + epoch * math.sqrt(3)) % 1
    is_negative = ((examples + 1) * math.sqrt(5) + epoch * math.sqrt(7)) % 1 < negatives

    earliest = (last - window).clip(min=0)
    latest = np.where(first > 0, np.minimum(first - 1, spare), spare)
    holding = earliest + (spread * (latest - earliest + 1)).astype(int)

    before, after = (first - window).clip(min=0), (spare - last + 1).clip(min=0)  # how many
    chosen = (spread * (before + after)).astype(int)
    missing = np.where(chosen < before, chosen, chosen - before + last)
    return np.where(is_negative & (first > 0) & (before + after > 0), missing, holding)


def as_count(asked: float, whole: int) -> int:
    """As in Lightning, an int is a count and a float is a share."""
    return asked if isinstance(asked, int) else math.ceil(asked * whole)
