"""The optimiser, its parameter groups and the learning-rate schedule."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from squadxl.errors import SquadxlError, first_few
from squadxl.factory import Factory
from squadxl.ops.muon import Matrix, Rule, muon_update
from squadxl.runtime.hardware import DTYPES
from squadxl.training.callbacks.monitoring import mode_of
from squadxl.training.settings import OptimSettings

_THINNEST_MATRIX = 16
_LSTM_GATES = 4
_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315), 5  # coefficients and steps
_KINDS = ("matrices", "others", "gates")  # in the order that checkpoints number them


class Muon(torch.optim.AdamW):
    """Muon (Jordan et al. 2024) for groups marked `orthogonalize`, and AdamW for the others.

    One optimiser for both keeps Lightning's clipping and accumulation. Unlike torch.optim.Muon it
    works on all matrices of a shape at once, and in fp32 where bf16 would be emulated. Updates are
    scaled to AdamW's size, so both share one learning rate. In a group with `blocks`, each weight
    is a stack of that many matrices.
    """

    def __init__(
        self, groups: list[dict[str, Any]], *, dtype: torch.dtype, lr: float, **adamw: Any
    ) -> None:
        super().__init__(groups, lr=lr, **adamw)
        self.dtype = dtype

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            if group.get("orthogonalize"):
                self._step_matrices(group)
        super().step()
        return loss

    @torch.no_grad()
    def _step_matrices(self, group: dict[str, Any]) -> None:
        matrices: list[Matrix] = []
        for weight in group["params"]:
            if weight.grad is None:
                continue
            if not (state := self.state[weight]):
                # AdamW expects a step count in every state that it loads.
                state.update(momentum=torch.zeros_like(weight), step=torch.zeros(()))
            whole = Matrix(weight, state["momentum"], weight.grad)
            if blocks := group.get("blocks"):
                matrices += map(Matrix, *(each.chunk(blocks) for each in whole))
            else:
                matrices.append(whole)
            weight.grad = None  # so that AdamW passes over it
        decay = 1 - group["lr"] * group["weight_decay"]
        muon_update(
            matrices, Rule(_MOMENTUM, decay, 0.2 * group["lr"], *_NEWTON_SCHULZ, self.dtype)
        )


class WarmupSchedule(LRScheduler):
    """A linear warm-up, then `optim.schedule`. Its only state is the number of updates."""

    def __init__(self, optimizer: Optimizer, total_steps: int, warmup: float, shape: str) -> None:
        self.shape, self.updates = shape, total_steps
        self.warmup = round(warmup * total_steps) if warmup < 1 else warmup
        super().__init__(optimizer)

    def get_lr(self) -> list[float | Tensor]:
        update = self.last_epoch
        if update < self.warmup:
            return [lr * (update + 1) / self.warmup for lr in self.base_lrs]
        done = (update - self.warmup) / max(self.updates - self.warmup, 1)
        shapes = {"linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2, "constant": 1}
        return [lr * shapes[self.shape] for lr in self.base_lrs]

    def state_dict(self) -> dict[str, Any]:
        return {"last_epoch": self.last_epoch}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.last_epoch = state_dict["last_epoch"]
        for group, lr in zip(self.optimizer.param_groups, self.get_lr(), strict=True):
            group["lr"] = lr


def build_optimizer(
    model: nn.Module, optim: OptimSettings, precision: str, objective: nn.Module | None = None
) -> Optimizer:
    lr = getattr(model, "fitting_lr", None) if optim.lr == "auto" else optim.lr
    if lr is None:
        raise SquadxlError("optim.lr=auto is for model=pretrained. Give a number.")
    node = optim.optimizer if _is_given(optim.optimizer) else _algorithm_node(optim, precision)
    factory = Factory(node, "optim.optimizer").offer(lr=lr)
    lr = factory.settings.get("lr", lr)
    decay = factory.settings.get("weight_decay", optim.weight_decay)
    optimizer = factory(_groups(model, objective, optim, lr, decay))
    if not isinstance(optimizer, Optimizer):
        raise SquadxlError("optim.optimizer._target_ must name a torch.optim.Optimizer.")
    if precision == "16-mixed" and optimizer.defaults.get("fused"):
        raise SquadxlError("A fused optimiser cannot clip fp16's gradients. Set fused=false.")
    optimizer.register_load_state_dict_pre_hook(_keep_this_machines_settings)
    return optimizer


def build_scheduler(optimizer: Optimizer, optim: OptimSettings, updates: int) -> dict[str, Any]:
    """In the form that Lightning takes."""
    node = dict(optim.scheduler)
    if not _is_given(node):  # optim.warmup and optim.schedule are short for this
        node = {
            "_target_": f"{__name__}.WarmupSchedule",
            "warmup": optim.warmup,
            "shape": optim.schedule,
        }
    interval, monitor = node.pop("interval", "step"), node.pop("monitor", "dev/NLL")
    if interval not in ("step", "epoch"):
        raise SquadxlError(
            f"optim.scheduler.interval={interval} is not allowed: give step or epoch."
        )
    factory = Factory(node, "optim.scheduler")
    if interval == "step":
        factory.offer(total_steps=updates, T_max=updates, num_training_steps=updates)
    factory.offer(max_lr=[group["lr"] for group in optimizer.param_groups])
    if isinstance(peak := factory.settings.get("max_lr"), int | float):
        factory.settings["max_lr"] = [peak * group["lr_scale"] for group in optimizer.param_groups]
    if ReduceLROnPlateau in getattr(factory.target, "__mro__", ()):
        factory.offer(mode=mode_of("optim.scheduler", str(monitor), node.get("mode")))
    scheduler = factory(optimizer)
    if not isinstance(scheduler, LRScheduler):
        raise SquadxlError("optim.scheduler._target_ must name a torch LRScheduler.")
    return {"scheduler": scheduler, "interval": interval, "monitor": monitor, "strict": False}


def refuse_unused_overrides(
    optim: OptimSettings, optimizer: Optimizer, scheduler: LRScheduler, overridden: Collection[str]
) -> None:
    """Refuse a key that the command sets and that cannot act. A preset's values may go unused."""
    unused: dict[str, str] = {}
    if _is_given(optim.optimizer):
        unused["algorithm"] = "optim.optimizer replaces it"
        unused["betas"] = "optim.optimizer takes its own, as +optim.optimizer.betas"
        for key in ("lr", "weight_decay"):
            if optim.optimizer.get(key) is not None:
                unused[key] = f"optim.optimizer.{key} replaces it"
        if "weight_decay" not in optimizer.defaults and optim.weight_decay:
            unused["weight_decay"] = f"{type(optimizer).__name__} has no weight decay"
    elif optim.algorithm == "adadelta" and optim.betas:
        unused["betas"] = "Adadelta has no betas"
    if optim.split_gates and not isinstance(optimizer, Muon):
        unused["split_gates"] = "the optimiser is not Muon"
    elif optim.split_gates and not any("blocks" in group for group in optimizer.param_groups):
        unused["split_gates"] = "the model has no LSTM matrix for Muon"
    if _is_given(optim.scheduler):
        unused["warmup"] = unused["schedule"] = "optim.scheduler replaces it"
        if optim.scheduler.get("max_lr") is not None and "max_lr" in optimizer.param_groups[0]:
            unused["lr"] = "optim.scheduler.max_lr replaces it"
        if isinstance(scheduler, ReduceLROnPlateau):
            unused["scheduler.interval"] = "ReduceLROnPlateau steps at each validation"
        else:
            unused["scheduler.monitor"] = "only ReduceLROnPlateau watches a metric"
    for key, reason in unused.items():
        if f"optim.{key}" in overridden:
            raise SquadxlError(f"optim.{key} would do nothing: {reason}. Leave it out.")


def freeze(model: nn.Module, objective: nn.Module, optim: OptimSettings) -> None:
    """A rate of 0 is not enough: a scheduler's floor would raise it."""
    for name, weight in _named_parameters(model, objective).items():
        if _lr_scale(name, optim) == 0:
            weight.requires_grad_(False)


def _named_parameters(model: nn.Module, objective: nn.Module | None) -> dict[str, nn.Parameter]:
    own = objective.named_parameters("objective") if objective is not None else ()
    return dict([*model.named_parameters(), *own])


def _lr_scale(name: str, optim: OptimSettings) -> float:
    return next((s for pattern, s in optim.lr_scale.items() if fnmatchcase(name, pattern)), 1.0)


def _check_lr_scale(named: dict[str, nn.Parameter], optim: OptimSettings) -> None:
    unclaimed = set(named)
    for pattern in optim.lr_scale:
        matched = {name for name in named if fnmatchcase(name, pattern)}
        if not matched:
            tops = dict.fromkeys(f"{name.partition('.')[0]}.*" for name in named)
            raise SquadxlError(
                f"optim.lr_scale: {pattern} matches no parameter. Try {first_few(tops, 10)}."
            )
        if not matched & unclaimed:
            raise SquadxlError(
                f"optim.lr_scale: {pattern} would do nothing, as earlier patterns match all its "
                "parameters. Put it before them."
            )
        unclaimed -= matched
    if optim.lr_scale and not any(_lr_scale(name, optim) for name in named):
        raise SquadxlError(
            "optim.lr_scale freezes every parameter. Name those to train first, as in "
            "'+optim.lr_scale={point.*:1,*:0}'. To only score a model, use squadxl evaluate."
        )


def _is_given(node: dict[str, Any]) -> bool:
    return any(value is not None for value in node.values())


def _algorithm_node(optim: OptimSettings, precision: str) -> dict[str, Any]:
    """The `optim.optimizer` that `optim.algorithm` is short for."""
    if optim.algorithm == "adadelta":
        return {"_target_": "torch.optim.Adadelta"}
    # A fused optimiser takes gradients that fp16's loss scale is still in, which clipping cannot.
    adamw: dict[str, Any] = {"fused": None if precision == "16-mixed" else True}
    if optim.betas is not None:
        adamw["betas"] = optim.betas
    if optim.algorithm == "adamw":
        return {"_target_": "torch.optim.AdamW", **adamw}
    dtype = DTYPES["32-true" if precision == "16-mixed" else precision]
    return {"_target_": f"{__name__}.Muon", "dtype": dtype, **adamw}


def _groups(
    model: nn.Module, objective: nn.Module | None, optim: OptimSettings, lr: float, decay: float
) -> list[dict[str, Any]]:
    """By rate and by kind of weight. Those at the plain rate come first, as that one is logged."""
    named = _named_parameters(model, objective)
    modules = [*model.modules(), *(objective.modules() if objective is not None else ())]
    _check_lr_scale(named, optim)
    tables = {id(each.weight) for each in modules if isinstance(each, nn.Embedding)}
    lstms = [each for each in modules if isinstance(each, nn.LSTM) and not each.proj_size]
    gated = {id(weight) for lstm in lstms for weight in lstm.parameters() if optim.split_gates}
    members: dict[tuple[float, str], list[Tensor]] = defaultdict(list)
    for name, weight in named.items():
        scale = _lr_scale(name, optim)
        if weight.ndim != 2 or min(weight.shape) < _THINNEST_MATRIX or id(weight) in tables:
            members[scale, "others"].append(weight)
        else:
            members[scale, "gates" if id(weight) in gated else "matrices"].append(weight)
    matrices = {"weight_decay": decay, "orthogonalize": True}
    options = {
        "matrices": matrices,
        "others": {"weight_decay": 0.0},
        "gates": matrices | {"blocks": _LSTM_GATES},
    }
    order = sorted(members, key=lambda key: (key[0] != 1, -key[0], _KINDS.index(key[1])))
    return [
        {"params": members[key], "lr": lr * key[0], "lr_scale": key[0], **options[key[1]]}
        for key in order
    ]


def _keep_this_machines_settings(optimizer: Optimizer, stored: dict[str, Any]) -> dict[str, Any]:
    present = optimizer.state_dict()["param_groups"]
    groups = [
        saved | {key: group[key] for key in ("fused", "foreach") if key in group}
        for saved, group in zip(stored.get("param_groups") or present, present, strict=True)
    ]
    return {**stored, "param_groups": groups}
