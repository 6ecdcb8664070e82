"""Saying at the start that a run on a CPU will be long."""

import time
from typing import Any

from pytorch_lightning import Callback, Trainer

from squadxl.errors import log

_LONG_SECONDS, _SECONDS_TO_JUDGE = 3600, 15
_COLD_UPDATES = 2  # these compile kernels and fill caches


class Forecast(Callback):
    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self._warm_at = trainer.global_step + _COLD_UPDATES
        self._since: float | None = None
        self._is_done = module.device.type != "cpu" or not trainer.is_global_zero

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        timed = trainer.global_step - self._warm_at
        if self._is_done or timed < 0:
            return
        if self._since is None:
            self._since = time.monotonic()
        elif timed and (seconds := time.monotonic() - self._since) >= _SECONDS_TO_JUDGE:
            self._is_done = True
            left = (trainer.max_steps - trainer.global_step) * seconds / timed
            if left > _LONG_SECONDS:
                log.info(
                    f"This run will take about {left / 3600:.1f} hours on this CPU. "
                    "experiment=speedrun trains a good reader in minutes."
                )

    def on_validation_start(self, trainer: Trainer, *_: Any) -> None:
        self._warm_at, self._since = trainer.global_step + 1, None  # it is not an update's time
