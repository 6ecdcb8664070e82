"""When best.ckpt and last.ckpt are written.

Lightning's ModelCheckpoint cannot do this: it saves before an update is logged, has no tie-break,
and leaves last.ckpt stale beside a monitor.
"""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytorch_lightning import Trainer, callbacks

from squadxl.runs.checkpoint import Checkpoint
from squadxl.runs.folder import RunFolder
from squadxl.runtime.distributed import all_reduce, broadcast, is_global_zero
from squadxl.training.checkpoint_io import metadata_at
from squadxl.training.module import ReaderModule


class BestAndLast(callbacks.Checkpoint):
    """Lightning calls a `Checkpoint` after the other callbacks, so their state is up to date.

    last.ckpt is written only where an update is wholly done: before the next, and around a
    validation.
    """

    def __init__(self, run: RunFolder, minutes: float) -> None:
        self.run, self.minutes = run, minutes
        self._saved_at, self._saved_updates = time.monotonic(), 0

    def resume_path(self) -> Path | None:
        return self.run.last if broadcast(self.run.last.exists()) else None

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self._saved_at, self._saved_updates = time.monotonic(), trainer.global_step

    def on_train_batch_start(self, trainer: Trainer, module: Any, batch: Any, index: int) -> None:
        if index % trainer.accumulate_grad_batches == 0:
            overdue = time.monotonic() - self._saved_at >= 60 * self.minutes
            if all_reduce([overdue and trainer.is_global_zero])[0]:
                self.save_new_updates(trainer)

    def on_validation_start(self, trainer: Trainer, module: Any) -> None:
        self.save_new_updates(trainer)

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.sanity_checking:
            return
        progress = module.progress
        if trainer.is_global_zero and progress.best is progress.validations[-1]:
            metadata = metadata_at(module.data, vars(progress))
            Checkpoint(metadata, module.averaged.state_dict()).save(self.run.best)
        if trainer.state.fn == "fit":  # outside it Lightning has no optimiser to save
            self._save_last(trainer)

    def save_new_updates(self, trainer: Trainer) -> None:
        if trainer.state.fn == "fit" and trainer.global_step > self._saved_updates:
            self._save_last(trainer)

    def load_best(self, module: ReaderModule) -> None:
        best = broadcast(Checkpoint.load(self.run.best) if is_global_zero() else None)
        assert best is not None
        best.load_weights(module.averaged, self.run.best)

    def finish_best(self, module: ReaderModule) -> None:
        """Store the threshold of the reported scores, which a validation's may miss by rounding."""
        if is_global_zero():
            best = Checkpoint.load(self.run.best)
            update = {"tuned_threshold": module.scores["dev"].metrics["best_f1_thresh"]}
            replace(best, metadata=best.metadata.model_copy(update=update)).save(self.run.best)
            self.run.update_record(weights=best.weights_digest)

    def _save_last(self, trainer: Trainer) -> None:
        trainer.save_checkpoint(self.run.last, weights_only=False)
        self._saved_at, self._saved_updates = time.monotonic(), trainer.global_step
