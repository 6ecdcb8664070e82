"""Calling an objective: checking what it returns, weighing the examples, and summing its terms."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from squadxl.batch import Batch, send
from squadxl.errors import SquadxlError
from squadxl.objectives import (
    FGM,
    Distillation,
    Labels,
    LabelSmoothing,
    RDrop,
    SpanLoss,
    log_probabilities,
    span_nll,
)
from squadxl.runtime.compiling import compile_step
from squadxl.training.dataset import TrainBatch

_ONE_PASS = (SpanLoss, LabelSmoothing)
_GIVE_NLL = (*_ONE_PASS, RDrop, FGM, Distillation)


class TrainingLoss:
    def __init__(self, model: nn.Module, objective: nn.Module, augmented: bool = False) -> None:
        self.model, self.objective, self.augmented = model, objective, augmented
        self._takes_progress = "progress" in inspect.signature(objective.forward).parameters
        self._compiled: Callable[..., Any] | None = None
        # Sums stay on the device until they are asked for, so that no update waits for a GPU.
        self._sums: dict[str, Tensor] = {}
        self._counts: dict[str, int] = {}

    def compile(self, device: torch.device, cuda_graphs: bool) -> None:
        if type(self.objective) not in _ONE_PASS:
            raise SquadxlError(
                "trainer.compile=true takes objective=span or label_smoothing. Other objectives "
                "may hook into the model or run it twice, which a compiled graph would miss."
            )

        def terms(batch: Batch, start: Tensor, end: Tensor) -> Any:
            return self.objective(self.model, batch, Labels(start, end, start, start))

        self._compiled = compile_step(terms, device, cuda_graphs=cuda_graphs)

    def __call__(self, step: TrainBatch, progress: float) -> Tensor:
        terms, size = self._terms(step, progress), len(step.weights)
        loss = terms.get("loss")
        if not isinstance(loss, Tensor) or loss.shape != (size,):
            found = f"shape {list(loss.shape)}" if isinstance(loss, Tensor) else "no tensor"
            raise SquadxlError(
                f"The objective must return a loss for each example, of shape [{size}] here, alone "
                f'or as "loss" in a dict. It gave {found}. Leave the averaging to the trainer.'
            )
        if not step.is_filler:
            for name, value in terms.items():
                self._add(name, torch.as_tensor(value).detach().float().mean() * size, size)
            if self.augmented:
                self._add_by_origin(loss.detach().float(), step.labels.synthetic)
        return (loss * step.weights).sum()

    def _add(self, name: str, total: Tensor, count: int) -> None:
        self._sums[name] = self._sums[name] + total if name in self._sums else total
        self._counts[name] = self._counts.get(name, 0) + count

    def _add_by_origin(self, loss: Tensor, synthetic: Tensor) -> None:
        self._add("synthetic_share", synthetic.sum(), len(synthetic))
        for name, chosen in (("real_loss", ~synthetic), ("synthetic_loss", synthetic)):
            if count := int(chosen.sum()):
                self._add(name, (loss * send(chosen, loss.device)).sum(), count)

    def take_sums(self) -> dict[str, list[float]]:
        """Each term's sum and count of examples on this rank, since the last call."""
        taken = {name: [float(total), self._counts[name]] for name, total in self._sums.items()}
        self._sums, self._counts = {}, {}
        return taken

    def _terms(self, step: TrainBatch, progress: float) -> dict[str, Any]:
        batch, labels = step.batch, step.labels
        if self._compiled is not None:
            return dict(self._compiled(batch, labels.start, labels.end))
        extras = {"progress": progress} if self._takes_progress else {}
        if type(self.objective) in _GIVE_NLL:
            return dict(self.objective(self.model, batch, labels, **extras))

        # The NLL is logged under any objective, from its first pass over the batch.
        outputs = []

        def keep(model: nn.Module, arguments: tuple[Any, ...], output: Any) -> None:
            if arguments and arguments[0] is batch:
                outputs.append(output)

        with self.model.register_forward_hook(keep):
            returned = self.objective(self.model, batch, labels, **extras)
        terms = dict(returned) if isinstance(returned, dict) else {"loss": returned}
        if outputs and "NLL" not in terms:
            with torch.no_grad():
                terms["NLL"] = span_nll(log_probabilities(outputs[0], batch.context.mask), labels)
        return terms
