"""The one LightningModule. It is handed a model, and adds the loss and the update."""

import math
import random
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from squadxl.errors import SquadxlError
from squadxl.scoring.spans import log_probabilities, span_nll
from squadxl.training.averaging import WeightAverage
from squadxl.training.datamodule import Step
from squadxl.training.optimizers import learning_rate, make_optimizer
from squadxl.training.progress import Progress
from squadxl.training.settings import OptimSettings
from squadxl.training.world import World


def seed_all(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.manual_seed(seed)


class ReaderModule(LightningModule):
    """`model` must be on its device already."""

    def __init__(
        self, model: nn.Module, optim: OptimSettings, updates: int, precision: str, world: World
    ) -> None:
        super().__init__()
        self.model, self.optim, self.updates, self.world = model, optim, updates, world
        self.optimizer = make_optimizer(model, optim, precision)
        self.average = WeightAverage(model, optim.average_decay)
        self.progress = Progress()
        # These stay on the device until they are asked for, so that no step waits for a GPU.
        self.gradient_norm = torch.zeros(())
        self._nll_and_count = torch.zeros(2, device=next(model.parameters()).device)
        self._update_examples = 0
        self._scaler_state: dict[str, Any] = {}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.optimizer

    def on_train_start(self) -> None:
        if self._scaler_state:
            self.trainer.precision_plugin.load_state_dict(self._scaler_state)

    def training_step(self, step: Step) -> Tensor:
        # Each step has its own seed, so a resumed run draws what the unbroken one would.
        seed_all(step.seed)
        nll = span_nll(
            log_probabilities(self.model(step.batch), step.batch.context.mask), step.labels
        )
        real = step.weights > 0
        self._nll_and_count += torch.stack([(nll.detach() * real).sum(), real.sum()])
        self._update_examples = step.update_examples
        return (nll * step.weights).sum()

    def configure_gradient_clipping(
        self,
        optimizer: torch.optim.Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        weights = list(self.model.parameters())
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        self.gradient_norm = nn.utils.get_total_norm(gradients, foreach=True)
        if gradient_clip_val:
            nn.utils.clip_grads_with_norm_(weights, gradient_clip_val, self.gradient_norm, True)

    def optimizer_step(self, *arguments: Any, **keywords: Any) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate(self.optim, self.progress.updates, self.updates)
        super().optimizer_step(*arguments, **keywords)
        self.average.update(self.model, self.progress.updates)
        self.progress.updates += 1
        self.progress.examples += self._update_examples

    def collect_loss(self) -> None:
        """Add every rank's loss to the progress, and stop if training has diverged."""
        norm = nn.utils.get_total_norm(list(self.model.parameters()), foreach=True)
        nll, count, size = self.world.add_up([*self._nll_and_count.tolist(), float(norm)])
        self._nll_and_count.zero_()
        if not math.isfinite(nll + size):
            raise SquadxlError(
                f"The loss turned NaN or infinite by update {self.progress.updates}. The last good "
                f"checkpoint is kept. Start a new run with optim.lr below {self.optim.lr}, or with "
                "trainer.precision=32-true."
            )
        self.progress.nll_sum += nll
        self.progress.nll_count += count

    def training_state(self) -> dict[str, Any]:
        return {
            "weights": self.model.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "scaler": self.trainer.precision_plugin.state_dict(),
            "progress": asdict(self.progress),
        }

    def restore(self, state: dict[str, Any], averaged: dict[str, Tensor]) -> None:
        self.model.load_state_dict(state["weights"])
        self.average.model.load_state_dict(averaged)
        # The groups' own settings follow this machine and this config.
        groups = self.optimizer.state_dict()["param_groups"]
        self.optimizer.load_state_dict({**state["optimizer"], "param_groups": groups})
        self._scaler_state = state["scaler"]
        self.progress = Progress(**state["progress"])
