"""A resolved config, typed and checked before any slow work. Defaults live in conf/."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WrapValidator

from squadxl.errors import SquadxlError
from squadxl.ranges import Count, NonNegative, Positive, Rate, Size, explain_range_error
from squadxl.runs.blueprint import Blueprint


def _expects(what: str) -> WrapValidator:
    """One plain demand, where pydantic would list a fault for each member of a union."""

    def validate(value: object, handler: Any) -> object:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"should be {what}") from None

    return WrapValidator(validate)


_Share = Annotated[float, Field(gt=0, le=1, strict=True)]
_Text = Annotated[str, BeforeValidator(str)]
_Path = Annotated[Path, BeforeValidator(lambda value: Path(str(value)).expanduser())]
_PRECISION_NAMES = {"32": "32-true", "bf16": "bf16-mixed", "16": "16-mixed"}


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class DataSettings(_Section):
    source: Literal["squad", "squad_full_dev", "demo"]
    train: _Path | None
    dev: _Path | None
    test: _Path | None
    dir: _Path
    cache_dir: _Path
    fraction: _Share
    batch_size: Size
    max_context_tokens: Size
    max_question_tokens: Size

    @property
    def files(self) -> dict[str, Path]:
        """Those that the user gave."""
        named = {"train": self.train, "dev": self.dev, "test": self.test}
        return {name: path for name, path in named.items() if path is not None}


class VectorSettings(_Section):
    kind: Literal["spacy", "glove", "random", "inherited"]
    path: _Path | None
    width: Size = 300  # a guess at a file's, until it is read


class OptimSettings(_Section):
    algorithm: Literal["muon", "adamw", "adadelta"]
    lr: Positive
    betas: tuple[Rate, Rate] | None = None
    weight_decay: NonNegative
    warmup: Annotated[Count | Rate, _expects("a count of updates, or a share of the run below 1")]
    schedule: Literal["linear", "cosine", "constant"]
    average_decay: Rate
    unanswerable_weight: Positive
    split_gates: bool = False


class TrainerSettings(_Section):
    accelerator: Literal["auto", "cpu", "cuda", "gpu"]
    devices: Annotated[
        Size | Literal["auto", -1] | Annotated[list[Count], Field(min_length=1)],
        _expects("a count of devices, a list of GPU numbers, or auto"),
    ]
    num_nodes: Size
    strategy: Literal["auto", "ddp", "ddp_find_unused_parameters_true"]
    precision: Annotated[
        Literal["auto", "32-true", "bf16-mixed", "16-mixed"],
        BeforeValidator(lambda value: _PRECISION_NAMES.get(str(value), value)),
    ]
    max_epochs: Size
    max_steps: Annotated[Size | Literal[-1] | None, _expects("a count of updates, or null")]
    accumulate_grad_batches: Size
    gradient_clip_val: NonNegative | None
    val_check_interval: Annotated[
        Size | _Share | None, _expects("a count of updates, a share of an epoch, or null")
    ]
    log_every_n_steps: Size
    checkpoint_minutes: NonNegative
    enable_progress_bar: bool
    deterministic: bool


class Settings(_Section):
    name: _Text
    seed: Annotated[Count, Field(lt=2**63)]
    init_from: _Path | None
    trust: list[str]
    max_answer_tokens: Size
    model: dict[str, Any]
    embedding: dict[str, Any]
    dropout: dict[str, Any]
    data: DataSettings
    vectors: VectorSettings
    optim: OptimSettings
    trainer: TrainerSettings

    @classmethod
    def parse(cls, config: dict[str, Any]) -> "Settings":
        try:
            settings = cls.model_validate(config)
        except ValidationError as error:
            raise explain_range_error(error) from None
        if settings.vectors.kind == "inherited" and settings.init_from is None:
            raise SquadxlError("vectors.kind=inherited needs init_from. Choose with vectors=.")
        data = settings.data
        if data.source != "demo" and (data.train is None) != (data.dev is None):
            given, missing = ("train", "dev") if data.train else ("dev", "train")
            raise SquadxlError(
                f"data.{given} is set but data.{missing} is not. "
                "Give both files, or neither to use SQuAD."
            )
        return settings

    @property
    def blueprint(self) -> Blueprint:
        return Blueprint(
            model=self.model,
            embedding=self.embedding,
            dropout=self.dropout,
            max_context_tokens=self.data.max_context_tokens,
            max_question_tokens=self.data.max_question_tokens,
            max_answer_tokens=self.max_answer_tokens,
        )
