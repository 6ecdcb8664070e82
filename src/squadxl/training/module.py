"""The LightningModule. It is handed a model and an objective, and adds the update and scores."""

import math
import time
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.optim.lr_scheduler import ReduceLROnPlateau

from squadxl.errors import SquadxlError
from squadxl.inference.evaluation import Evaluation
from squadxl.inference.predictor import Prediction
from squadxl.layers.embedding import set_progress
from squadxl.runtime.distributed import all_gather
from squadxl.runtime.hardware import without_tf32
from squadxl.training.datamodule import SquadDataModule
from squadxl.training.dataset import TrainBatch
from squadxl.training.loss import TrainingLoss
from squadxl.training.optim import build_optimizer, build_scheduler, freeze
from squadxl.training.progress import Progress
from squadxl.training.settings import Settings

SCORE_TAGS = {
    "F1": "f1",
    "EM": "exact",
    "AvNA": "AvNA",
    "NLL": "nll",
    "forced_F1": "forced_f1",
    "best_F1": "best_f1",
    "HasAns_F1": "HasAns_f1",
    "HasAns_EM": "HasAns_exact",
    "abstain_rate": "abstain_rate",
    "ECE": "ece",
}


class ReaderModule(LightningModule):
    """`model` is trained. `averaged` is its moving average, which is scored and stored."""

    def __init__(
        self,
        model: nn.Module,
        averaged: nn.Module,
        objective: nn.Module,
        settings: Settings,
        data: SquadDataModule,
    ) -> None:
        super().__init__()
        self.model, self.objective, self.settings, self.data = model, objective, settings, data
        self._averaged = (averaged,)  # not a submodule, which DDP and the optimiser would see
        if callable(setup := getattr(objective, "setup", None)):
            setup(data.inputs)
        freeze(model, objective, settings.optim)
        self.loss = TrainingLoss(model, objective, augmented=bool(data.inputs.augmentations))
        if settings.trainer.compile:
            # A CUDA graph writes each pass's gradients over the last one's.
            self.loss.compile(data.reader.device, settings.trainer.accumulate_grad_batches == 1)

        self.progress = Progress()
        self.validation: Evaluation  # the latest
        self.scores: dict[str, Evaluation] = {}  # of the best weights in fp32, by split
        self._predictions: dict[str, dict[int, Prediction]] = {}
        self._update: dict[str, Any] = {}  # what is logged of the latest one
        self._validating_in_fp32 = False
        self._clock = time.monotonic()
        self._speed_since = (self._clock, 0)
        self._plateau: tuple[ReduceLROnPlateau, str] | None = None

    @property
    def averaged(self) -> nn.Module:
        return self._averaged[0]

    def configure_optimizers(self) -> Any:
        optim, dataset = self.settings.optim, self.data.dataset
        optimizer = build_optimizer(self.model, optim, self.trainer.precision, self.objective)
        scheduler = build_scheduler(optimizer, optim, dataset.updates)
        if isinstance(scheduler["scheduler"], ReduceLROnPlateau):
            self._plateau = scheduler["scheduler"], scheduler["monitor"]
        return {"optimizer": optimizer, "lr_scheduler": scheduler}

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        if self._plateau is None:  # that one steps at each validation
            scheduler.step()

    def on_train_start(self) -> None:
        self._clock = time.monotonic()
        self._speed_since = (self._clock, self.progress.examples)
        if self.progress.validations:  # for callbacks that look before the next validation
            scores = _tagged(self.progress.validations[-1], "dev")
            self.trainer.callback_metrics.update({k: torch.tensor(v) for k, v in scores.items()})

    def training_step(self, batch: TrainBatch) -> Tensor:
        done = self.global_step / self.data.dataset.updates
        set_progress(self.model, done)
        self._update["examples"] = batch.update_examples
        return self.loss(batch, done)

    def configure_gradient_clipping(
        self,
        optimizer: torch.optim.Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        """Lightning's own drops the norm, which is logged."""
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        norm = self._update["grad_norm"] = _total_norm(gradients)
        if gradient_clip_val and gradient_clip_algorithm == "value":
            nn.utils.clip_grad_value_(weights, gradient_clip_val)
        elif gradient_clip_val:
            torch._foreach_mul_(gradients, (gradient_clip_val / (norm + 1e-6)).clamp(max=1))

    def optimizer_step(self, *arguments: Any, **keywords: Any) -> None:
        self._update["lr"] = self.trainer.optimizers[0].param_groups[0]["lr"]
        super().optimizer_step(*arguments, **keywords)
        self.progress.updates += 1
        self.progress.examples += self._update["examples"]

    def on_train_batch_end(self, outputs: Any, batch: TrainBatch, batch_idx: int) -> None:
        if self.global_step == self.data.dataset.updates:
            self.trainer.should_stop = True  # which makes Lightning log and validate
        updated = (batch_idx + 1) % self.trainer.accumulate_grad_batches == 0
        due = self.global_step % self.settings.trainer.log_every_n_steps == 0
        if updated and (due or self.trainer.should_stop):
            self._log_training()

    def on_train_epoch_end(self) -> None:
        self.log("step", float(self.progress.examples))

    def on_validation_epoch_start(self) -> None:
        # The last validation is in fp32, like all reported scores: squadxl evaluate repeats them.
        self._validating_in_fp32 = self.trainer.should_stop or self.trainer.precision == "32-true"

    def validation_step(self, batch: np.ndarray) -> None:
        self._predict("dev", batch, in_fp32=self._validating_in_fp32)

    def on_validation_epoch_end(self) -> None:
        self.validation = evaluation = self._evaluate("dev")
        if self.trainer.sanity_checking:
            return
        progress = self.progress
        self.count_time()
        self._speed_since = (self._clock, progress.examples)
        if not progress.validation_is_missing:  # a stop while gradients were accumulating
            return
        place = {key: getattr(progress, key) for key in ("updates", "examples", "seconds")}
        progress.validations.append(place | evaluation.metrics)
        if progress.best is progress.validations[-1]:
            whole = len(evaluation.examples) == len(self.data.predictor("dev").examples)
            self.scores = {"dev": evaluation} if whole and self._validating_in_fp32 else {}
        if self._plateau is not None:
            scheduler, monitor = self._plateau
            scores = self.trainer.callback_metrics | _tagged(evaluation.metrics, "dev")
            if monitor not in scores:
                raise SquadxlError(f"optim.scheduler.monitor must be one of {', '.join(scores)}.")
            scheduler.step(scores[monitor])

    def unscored_splits(self) -> list[str]:
        return [name for name in self.data.inputs.splits if name not in ("train", *self.scores)]

    def test_step(self, batch: np.ndarray, batch_idx: int, dataloader_idx: int = 0) -> None:
        self._predict(self.unscored_splits()[dataloader_idx], batch, in_fp32=True)

    def on_test_epoch_end(self) -> None:
        self.scores |= {split: self._evaluate(split) for split in self.unscored_splits()}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.collect_terms()  # raises before a diverged model can replace a good one
        self.count_time()
        checkpoint["averaged"] = self.averaged.state_dict()
        checkpoint["progress"] = asdict(self.progress)
        checkpoint["should_stop"] = self.trainer.should_stop

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.averaged.load_state_dict(checkpoint["averaged"])
        self.progress = Progress(**checkpoint["progress"])
        self.trainer.should_stop = checkpoint["should_stop"]

    def count_time(self) -> None:
        before, self._clock = self._clock, time.monotonic()
        self.progress.seconds += self._clock - before

    def collect_terms(self) -> None:
        """Add every rank's terms to the progress, and stop if training has diverged."""
        terms = self.progress.terms
        for sums in all_gather(self.loss.take_sums()):
            for name, (total, count) in sums.items():
                earlier_total, earlier_count = terms.get(name, (0.0, 0))
                terms[name] = [earlier_total + total, earlier_count + count]
        size = _total_norm(list(self.model.parameters()))
        if not math.isfinite(float(size) + terms.get("loss", [0.0])[0]):
            raise SquadxlError(
                f"The loss turned NaN or infinite by update {self.progress.updates}. Any earlier "
                f"checkpoint is kept. {self._remedy_for_nan()}"
            )

    def _remedy_for_nan(self) -> str:
        lr = self.model.fitting_lr if self.settings.optim.lr == "auto" else self.settings.optim.lr
        remedy = f"Start a new run with optim.lr below {lr}"
        if self.trainer.precision != "32-true":
            remedy += ", or with trainer.precision=32-true"
        if not self.settings.objective.target.startswith("squadxl."):
            remedy += ". First check that your objective masks the -inf at padding"
        return f"{remedy}."

    def _log_training(self) -> None:
        self.collect_terms()
        progress, now, (since, examples) = self.progress, time.monotonic(), self._speed_since
        values = {name: total / count for name, (total, count) in progress.terms.items()}
        values |= {name: self._update[name] for name in ("lr", "grad_norm")}
        values["examples_per_second"] = (progress.examples - examples) / (now - since)
        self.log_dict({f"train/{name}": value for name, value in values.items()})
        self.log("step", float(progress.examples))  # so that batch sizes compare on one axis
        progress.terms, self._speed_since = {}, (now, progress.examples)

    def _predict(self, split: str, questions: np.ndarray, *, in_fp32: bool) -> None:
        with ExitStack() as stack:
            if in_fp32:
                stack.enter_context(torch.autocast(self.device.type, enabled=False))
                stack.enter_context(without_tf32(self.device.type))
            found = self.data.predictor(split).predict([questions] if len(questions) else [])
        self._predictions.setdefault(split, {}).update(found)

    def _evaluate(self, split: str) -> Evaluation:
        """Gathers every rank's predictions, scores them once, and logs the scores."""
        shares = all_gather(self._predictions.pop(split, {}))
        found = sorted(item for share in shares for item in share.items())
        examples = self.data.predictor(split).examples
        evaluation = Evaluation(
            [examples[index] for index, _ in found],
            {number: prediction for number, (_, prediction) in enumerate(found)},
            self.settings.data.language,
        )
        if not (self.trainer.testing and split == "dev"):  # its curve has this point already
            self.log_dict(_tagged(evaluation.metrics, split))
            self.log("step", float(self.progress.examples))
        return evaluation


@torch.no_grad()
def _total_norm(tensors: list[Tensor]) -> Tensor:
    return torch.stack(torch._foreach_norm(tensors)).norm()


def _tagged(metrics: dict[str, Any], split: str) -> dict[str, float]:
    found = {f"{split}/{tag}": metrics.get(key) for tag, key in SCORE_TAGS.items()}
    return {tag: value for tag, value in found.items() if value is not None}
