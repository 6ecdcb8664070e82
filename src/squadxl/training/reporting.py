"""Telling the user how training goes: the progress bar and the training curves."""

import sys
import time

from tqdm import tqdm

from squadxl.training.curves import Curves
from squadxl.training.module import ReaderModule

_SECONDS_BETWEEN_LINES = 30  # where stderr is a log file


class Reporter:
    def __init__(self, module: ReaderModule, curves: Curves, show_bar: bool) -> None:
        self.module, self.curves = module, curves
        self.bar = tqdm(
            desc="Training",
            total=module.updates,
            initial=module.progress.updates,
            unit="update",
            smoothing=0,
            dynamic_ncols=True,
            mininterval=0.2 if sys.stderr.isatty() else _SECONDS_BETWEEN_LINES,
            maxinterval=_SECONDS_BETWEEN_LINES,
            disable=not show_bar,
        )
        self._shown: dict[str, str] = {}
        self.restart_clock()

    def restart_clock(self) -> None:
        self._since, self._examples = time.perf_counter(), self.module.progress.examples

    def log_training(self, nll: float) -> None:
        examples = self.module.progress.examples
        speed = (examples - self._examples) / (time.perf_counter() - self._since)
        scalars: dict[str, float | None] = {
            "train/NLL": nll,
            "train/lr": self.module.optimizer.param_groups[0]["lr"],
            "train/grad_norm": float(self.module.gradient_norm),
            "train/examples_per_second": speed,
        }
        self.curves.add_scalars(scalars, examples)
        self.show(NLL=f"{nll:.2f}")
        self.restart_clock()

    def show(self, **figures: str) -> None:
        self._shown |= figures
        self.bar.set_postfix(self._shown, refresh=False)

    def close(self) -> None:
        self.bar.close()
