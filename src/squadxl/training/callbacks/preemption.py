"""Saving and stopping at SIGTERM or Ctrl-C. Lightning would exit with 0 and save nothing."""

from typing import Any

from pytorch_lightning import Trainer, callbacks

from squadxl.runtime.distributed import all_gather, all_reduce
from squadxl.runtime.stopping import STOP, Stopped
from squadxl.training.callbacks.checkpoint import BestAndLast


class Preemption(callbacks.Checkpoint):
    """All ranks stop together: after an update, or after any batch of a validation or a test.

    Those two have nothing to save, since resuming does them again.
    """

    def __init__(self, checkpoints: BestAndLast) -> None:
        self.checkpoints = checkpoints

    def on_train_start(self, *_: Any) -> None:
        _hold_signals()

    def on_train_batch_start(self, trainer: Trainer, module: Any, batch: Any, index: int) -> None:
        if index % trainer.accumulate_grad_batches == 0:
            self._stop_if_asked(trainer)

    def on_validation_start(self, *_: Any) -> None:
        _hold_signals()

    def on_validation_batch_start(self, trainer: Trainer, *_: Any) -> None:
        self._stop_if_asked(trainer)

    def on_test_start(self, *_: Any) -> None:
        _hold_signals()

    def on_test_batch_start(self, trainer: Trainer, *_: Any) -> None:
        self._stop_if_asked(trainer)

    def _stop_if_asked(self, trainer: Trainer) -> None:
        if all_reduce([STOP.number])[0]:
            self.checkpoints.save_new_updates(trainer)
            raise Stopped(max(all_gather(STOP.number)))


def _hold_signals() -> None:
    STOP.take_signals()
    STOP.defer()
