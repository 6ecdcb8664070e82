"""Callbacks that measure or disturb the real training loop, for the self-test and benchmarks."""

import os
import signal
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer

from squadxl.launch.api import fit


class _Measured(BaseException):
    """Ends a run before its validation, and carries the measurement out."""


def measure(overrides: Sequence[str], probe: type["Probe"], **settings: object) -> Any:
    """Train with these overrides until the probe has its result."""
    node = {"_target_": f"{probe.__module__}.{probe.__name__}", **settings}
    added = [f"+callbacks.probe.{key}={value}" for key, value in node.items()]
    endless = ["trainer.max_steps=100000", "trainer.val_check_interval=100000"]
    with tempfile.TemporaryDirectory() as folder:
        quiet = ["trainer.enable_progress_bar=false", f"hydra.run.dir='{folder}'"]
        try:
            fit([*endless, *overrides, *added, *quiet])
        except _Measured as measured:
            return measured.args[0]
    raise AssertionError("The run ended before it was measured.")


class Probe(Callback):
    def finish(self, result: object) -> None:
        raise _Measured(result)


class Stopwatch(Probe):
    """Examples a second at the data's mean length, after a warm-up.

    A batch holds one length, so a few batches can be far from the mean: it counts tokens. But
    augmentation changes the lengths, so there it counts examples.
    """

    def __init__(self, seconds: float, warmup_updates: int, warmup_seconds: float = 0.0) -> None:
        self.seconds, self.warmup = seconds, (warmup_updates, warmup_seconds)
        self._tokens: int | None = None
        self._examples = 0

    def on_train_start(self, *_: Any) -> None:
        self._began = time.perf_counter()

    def on_train_batch_end(
        self, trainer: Trainer, module: Any, _: Any, batch: Any, index: int
    ) -> None:
        elapsed = time.perf_counter() - self._began
        if self._tokens is None:
            if self.is_warm(trainer.global_step, elapsed):
                self._tokens, self._began = 0, _clock(module.device)
            return
        self._tokens += int(batch.batch.context.lengths.sum())
        self._examples += len(batch.weights)
        if elapsed >= self.seconds:
            dataset, window = module.data.dataset, module.settings.data.max_context_tokens
            mean = dataset.corpus.context_lengths[dataset.examples].clip(max=window).mean()
            examples = self._examples if dataset.augmenter else self._tokens / mean
            self.report(examples / (_clock(module.device) - self._began), module)

    def is_warm(self, updates: int, seconds: float) -> bool:
        return updates >= self.warmup[0] and seconds >= self.warmup[1]

    def report(self, rate: float, module: Any) -> None:
        self.finish(rate)


class SharedStopwatch(Stopwatch):
    """Starts when all of several jobs are warm. Each says so with a file in `folder`."""

    def __init__(self, folder: str, jobs: int, seconds: float, warmup_updates: int) -> None:
        super().__init__(seconds, warmup_updates)
        self.folder, self.jobs = Path(folder), jobs

    def is_warm(self, updates: int, seconds: float) -> bool:
        if super().is_warm(updates, seconds):
            (self.folder / str(os.getpid())).touch()
        return len(list(self.folder.iterdir())) >= self.jobs


class Losses(Probe):
    """The loss of each of the first updates."""

    def __init__(self, updates: int) -> None:
        self.updates, self.losses = updates, list[float]()

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, *_: Any) -> None:
        self.losses.append(float(outputs["loss"]))
        if len(self.losses) == self.updates:
            self.finish(self.losses)


class ForbidWaiting(Probe):
    """Makes it an error to wait for the GPU in updates 3 to 6, none of which is logged."""

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        torch.cuda.set_sync_debug_mode("error" if 2 <= trainer.global_step < 6 else "default")
        if trainer.global_step == 6:
            self.finish(None)

    def on_exception(self, *_: Any) -> None:
        torch.cuda.set_sync_debug_mode("default")


class Interrupt(Callback):
    """Ctrl-C after one update, which a resumed run does not pass again."""

    def __init__(self, update: int) -> None:
        self.update = update

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step == self.update:
            signal.raise_signal(signal.SIGINT)


def _clock(device: torch.device) -> float:
    torch.get_device_module(device.type).synchronize(device)
    return time.perf_counter()
