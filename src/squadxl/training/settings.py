"""A resolved config, typed and checked before any slow work.

Defaults live in conf/. A default here is for a key that a user's own file may lack.
"""

import inspect
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError
from pytorch_lightning import Trainer
from torch import nn

from squadxl.augment.pipeline import Stage
from squadxl.data.lengths import LEAST_ANSWER_LIMIT
from squadxl.data.settings import DataSettings, VectorSettings
from squadxl.errors import SquadxlError
from squadxl.factory import Factory
from squadxl.ranges import (
    Chance,
    Count,
    NonNegative,
    Positive,
    Rate,
    Section,
    Share,
    Size,
    UserPath,
    expects,
    explain_range_error,
)
from squadxl.runs.model_config import ModelConfig
from squadxl.runs.recipe import DISTILLATION, SPAN_LOSS
from squadxl.runtime.placement import Placement, place

_Text = Annotated[str, BeforeValidator(str)]
_Nodes = Annotated[dict[str, Any], BeforeValidator(lambda nodes: nodes or {})]
_Batches = Annotated[Size | Share | None, expects("a count of updates, or a share of an epoch")]
_PRECISION_NAMES = {"32": "32-true", "bf16": "bf16-mixed", "16": "16-mixed"}
_REFUSED = {
    "logger": "choose with logger=",
    "callbacks": "add one with callbacks= or +callbacks.NAME._target_=",
    "default_root_dir": "a run's files stay together; name the folder with hydra.run.dir",
    "enable_checkpointing": "resuming and the scores need last.ckpt and best.ckpt",
    "barebones": "it would switch off the checkpoints that the scores come from",
    "plugins": "they would replace the checkpoint format or the precision; use trainer.precision",
    "model_registry": "Lightning's registry cannot read squadxl's checkpoints",
    "use_distributed_sampler": "ranks share out each batch themselves, so that none is repeated",
    "reload_dataloaders_every_n_epochs": "the batches are a function of the seed and the update",
    "limit_test_batches": "reported scores cover every question",
}


class ObjectiveSettings(Section):
    """The other keys are the arguments of the class."""

    model_config = ConfigDict(extra="allow")

    target: Annotated[str, Field(alias="_target_")] = SPAN_LOSS
    unanswerable_weight: Positive = 1.5

    @property
    def teachers(self) -> list[Path]:
        given = (self.model_extra or {}).get("teachers") if self.target == DISTILLATION else None
        return [Path(str(each)).expanduser() for each in given] if isinstance(given, list) else []

    def build(self) -> nn.Module:
        built = Factory({"_target_": self.target, **(self.model_extra or {})}, "objective")()
        if not isinstance(built, nn.Module):
            raise SquadxlError("objective._target_ must name a subclass of torch.nn.Module.")
        return built


class AugmentSettings(Section):
    """The other keys are `_target_` and the arguments of its class."""

    model_config = ConfigDict(extra="allow")

    share: Chance = 0.5
    schedule: Literal["constant", "fade"] = "constant"
    start: Rate = 0.0
    until: Share = 1.0

    def build(self, name: str) -> Stage:
        key = f"augment.{name}"
        if self.start >= self.until:
            raise SquadxlError(f"{key}.start must be below {key}.until, or it would never act.")
        factory = Factory(self.model_extra, key)
        if inspect.isclass(factory.target):
            built = factory()
        else:
            built = partial(factory.target, **factory.settings)
            try:
                inspect.signature(factory.target).bind("example", "rng", **factory.settings)
            except TypeError as error:
                raise SquadxlError(
                    f"{key}._target_ cannot be called as f(example, rng, **settings): {error}."
                ) from None
        if not callable(built):
            raise SquadxlError(f"{key}._target_ must have a method __call__(self, example, rng).")
        return Stage(name, built, self.share, self.schedule, self.start, self.until)


def _by_name(nodes: object) -> object:
    """One augmentation may stand without a name, and null takes one out."""
    if not isinstance(nodes, dict):
        return nodes or {}
    named = {"own": nodes} if "_target_" in nodes else nodes
    return {name: node for name, node in named.items() if node is not None}


class OptimSettings(Section):
    algorithm: Literal["muon", "adamw", "adadelta"]
    lr: Annotated[Positive | Literal["auto"], expects("above 0, or auto")]
    betas: tuple[Rate, Rate] | None = None
    weight_decay: NonNegative
    warmup: Annotated[Count | Rate, expects("a count of updates, or a share of the run below 1")]
    schedule: Literal["linear", "cosine", "constant"]
    average_decay: Rate
    split_gates: bool = False
    optimizer: _Nodes = Field(default_factory=dict)
    scheduler: _Nodes = Field(default_factory=dict)
    lr_scale: dict[str, NonNegative] = Field(default_factory=dict)


class TrainerSettings(Section):
    """The other keys go to Lightning's Trainer as they are."""

    model_config = ConfigDict(extra="allow")

    accelerator: Literal["auto", "cpu", "cuda", "gpu"]
    devices: Annotated[
        Size | Literal["auto", -1] | Annotated[list[Count], Field(min_length=1)],
        expects("a count of devices, a list of GPU numbers, or auto"),
    ]
    jobs_per_gpu: Size = 1
    num_nodes: Size
    strategy: Annotated[
        Literal["auto", "ddp", "ddp_find_unused_parameters_true"],
        expects("auto, ddp or ddp_find_unused_parameters_true: each rank needs the whole model"),
    ]
    precision: Annotated[
        Literal["auto", "32-true", "bf16-mixed", "16-mixed"],
        BeforeValidator(lambda value: _PRECISION_NAMES.get(str(value), value)),
    ]
    max_epochs: Size
    max_steps: Annotated[Size | Literal[-1] | None, expects("a count of updates, or null")]
    accumulate_grad_batches: Size
    gradient_clip_val: NonNegative | None
    val_check_interval: _Batches
    log_every_n_steps: Size
    checkpoint_minutes: NonNegative
    enable_progress_bar: bool
    deterministic: bool | Literal["warn"]
    compile: bool = False
    check_val_every_n_epoch: Size | None = None
    limit_train_batches: _Batches = None
    overfit_batches: _Batches = None
    limit_val_batches: Annotated[
        Size | Share | None, expects("above 0, since dev chooses the checkpoint")
    ] = None
    fast_dev_run: bool | Count = False

    def check(self) -> None:
        for key in self.model_extra or {}:
            if key in _REFUSED:
                raise SquadxlError(f"trainer.{key} cannot be set: {_REFUSED[key]}.")
            if key not in inspect.signature(Trainer).parameters:
                raise SquadxlError(
                    f"trainer.{key} is not a setting, nor an argument of Lightning's Trainer. "
                    "Remove it."
                )
        if self.check_val_every_n_epoch and self.val_check_interval:
            raise SquadxlError(
                "trainer.check_val_every_n_epoch and trainer.val_check_interval both say when to "
                "validate. Set one of them to null."
            )

    def place(self, indices: list[int] | None = None) -> Placement:
        """`indices` are the devices that a sweep or a launcher has given this job."""
        placement = place(self.accelerator, self.devices, self.num_nodes, self.precision, indices)
        alone_on_a_gpu = placement.device_type == "cuda" and self.devices == placement.ranks == 1
        if self.jobs_per_gpu > 1 and not alone_on_a_gpu:
            raise SquadxlError(
                f"trainer.jobs_per_gpu={self.jobs_per_gpu} is for jobs with one GPU each, as under "
                "trainer=gpu. On a CPU, give hydra/launcher=joblib in its place."
            )
        return placement


class Settings(Section):
    name: _Text
    seed: Annotated[Count, Field(lt=2**63)]
    init_from: UserPath | None
    trust: list[str]
    max_answer_tokens: Annotated[Size | Literal["auto"], expects("a count of tokens, or auto")]
    model: dict[str, Any]
    embedding: dict[str, Any]
    dropout: dict[str, Any]
    data: DataSettings
    vectors: VectorSettings
    optim: OptimSettings
    trainer: TrainerSettings
    objective: ObjectiveSettings = ObjectiveSettings()
    augment: Annotated[dict[str, AugmentSettings], BeforeValidator(_by_name)] = Field(
        default_factory=dict
    )
    callbacks: _Nodes = Field(default_factory=dict)
    logger: _Nodes = Field(
        default_factory=lambda: {"tensorboard": {"_target_": "squadxl.loggers.TensorBoardLogger"}}
    )

    @classmethod
    def parse(cls, config: dict[str, Any]) -> "Settings":
        try:
            settings = cls.model_validate(config)
        except ValidationError as error:
            raise explain_range_error(error) from None
        if settings.vectors.kind == "inherited" and settings.init_from is None:
            raise SquadxlError("vectors.kind=inherited needs init_from. Choose with vectors=.")
        settings.data.check()
        settings.trainer.check()
        return settings

    @property
    def input_files(self) -> list[Path | None]:
        data = [path for paths in self.data.files.values() for path in paths]
        return [
            *data,
            self.data.bundle,
            self.vectors.path,
            self.init_from,
            *self.objective.teachers,
        ]

    def build_augmentations(self) -> list[Stage]:
        if self.data.unlabelled and not self.augment:
            raise SquadxlError("Only an augmentation reads data.unlabelled. Add augment=cloze.")
        stages = [node.build(name) for name, node in self.augment.items()]
        for stage in stages:
            if stage.context_tokens > self.data.max_context_tokens:
                raise SquadxlError(
                    f"augment.{stage.name} makes contexts of {stage.context_tokens} tokens, which "
                    "would be cut again. Raise data.max_context_tokens to that, or ask for fewer, "
                    "as with augment.document.tokens."
                )
        return stages

    @property
    def architecture(self) -> ModelConfig:
        """An automatic answer limit is at its least here. `Inputs` has the fitted one."""
        limit = self.max_answer_tokens
        return ModelConfig(
            model=self.model,
            embedding=self.embedding,
            dropout=self.dropout,
            max_context_tokens=self.data.max_context_tokens,
            max_question_tokens=self.data.max_question_tokens,
            max_answer_tokens=LEAST_ANSWER_LIMIT if limit == "auto" else limit,
            language=self.data.language,
        )
