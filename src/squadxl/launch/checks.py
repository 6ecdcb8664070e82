"""Refusing a bad config before any slow work. Each setting acts, or is refused."""

from collections.abc import Callable
from typing import NamedTuple

from squadxl.errors import SquadxlError
from squadxl.files.guard import refuse_inputs
from squadxl.launch.config import Job
from squadxl.loggers import logger_factories
from squadxl.runs.recipe import NO_DROPOUT, drops_nothing, flatten, is_under
from squadxl.training.callbacks.monitoring import require_logged
from squadxl.training.optim import build_optimizer, build_scheduler, refuse_unused_overrides
from squadxl.training.settings import Settings
from squadxl.training.start import architecture_of
from squadxl.training.trainer import build_callbacks, quiet_lightning

_FROM_SCRATCH_LR = 1e-3  # and above


def check(job: Job, settings: Settings) -> None:
    """Builds each part of the run once, without its data."""
    refuse_inputs(job.run.own_files(), settings.input_files)
    refuse_idle_keys(job, settings)
    _refuse_idle_rdrop(settings)
    if settings.architecture.is_pretrained:
        _check_pretrained(job, settings)
    require_logged(settings.callbacks, settings.optim.scheduler, settings.objective.target)
    with quiet_lightning():
        model = architecture_of(settings, job.run.last).build(settings.vectors.width)
        optimizer = build_optimizer(model, settings.optim, "32-true", settings.objective.build())
        scheduler = build_scheduler(optimizer, settings.optim, updates=1000)["scheduler"]
        refuse_unused_overrides(settings.optim, optimizer, scheduler, job.overridden)
        build_callbacks(settings.callbacks, job.run)
        settings.build_augmentations()
    logger_factories(settings.logger)


def _check_pretrained(job: Job, settings: Settings) -> None:
    if settings.trainer.compile:
        raise SquadxlError(
            "trainer.compile=true does not take model=pretrained, whose rows of word pieces have "
            "no fixed shapes. Leave it out."
        )
    lr = settings.optim.lr
    is_meant = "optim.lr" in job.overridden or job.repeats or job.choices["optim"] == "inherited"
    if lr != "auto" and lr >= _FROM_SCRATCH_LR and not is_meant:
        groups = [f"{g}={job.choices[g]}" for g in ("experiment", "optim") if g in job.overridden]
        raise SquadxlError(
            f"{' '.join(groups) or 'This config'} has optim.lr={lr}, a rate for training from "
            "scratch that would undo the pretraining. Leave that out, or add optim.lr=auto or a "
            "rate of your own."
        )


class _Idle(NamedTuple):
    """Keys that do nothing in some configs."""

    keys: tuple[str, ...]
    when: Callable[[Settings], bool]
    reason: str
    # A command that names one of these has switched the keys off itself, as a grid does.
    unless: tuple[str, ...] = ()


_IDLE = (
    _Idle(
        ("dropout.p", "dropout.side", "dropout.schedule"),
        lambda s: s.dropout.get("_target_") == NO_DROPOUT,
        "this config has dropout=none. Choose a kind too, such as dropout=discrete",
        unless=("dropout",),
    ),
    _Idle(
        ("trainer.max_epochs",),
        lambda s: s.trainer.max_steps not in (None, -1),
        "this config sets trainer.max_steps. Change that, or set it to null",
        unless=("trainer.max_steps",),
    ),
    _Idle(
        ("embedding.common_words", "embedding.similar"),
        lambda s: s.embedding.get("match_features") is False,
        "this config has no match features. Add embedding=rich",
        unless=("embedding", "embedding.match_features"),
    ),
    _Idle(
        ("model.memory_length",),
        lambda s: s.model.get("segment_length", 1) is None and bool(s.model["memory_length"]),
        "this model reads a context in one piece. Set model.segment_length too",
        unless=("model.segment_length",),
    ),
    _Idle(
        ("data.workers",),
        lambda s: not (s.augment or s.init_from) and s.data.workers not in (0, "auto"),
        "only augmentation is done ahead, and this config has none. Leave it out",
        unless=("augment",),
    ),
    _Idle(
        ("data.holdout",),
        lambda s: not (s.data.holds_out or s.data.bundle),
        "it is for a data.train without a data.dev. Leave it out",
    ),
    _Idle(
        ("data.columns",),
        lambda s: not (s.data.files or s.data.bundle),
        "it is for your own files. Give data.train too",
    ),
    _Idle(
        ("vectors.width",),
        lambda s: s.vectors.kind not in ("random", "inherited"),
        "only vectors=random can take any width. Leave it out",
    ),
)


def refuse_idle_keys(job: Job, settings: Settings) -> None:
    named = set(job.overridden)
    if not settings.dropout.get("p"):
        named.discard("dropout.p")  # a rate of 0 is what dropout=none gives
    elif not job.repeats:
        named.add("dropout.p")  # an experiment's file may have set it
    for keys, when, reason, unless in _IDLE:
        given = [key for key in keys if any(is_under(each, key) for each in named)]
        if given and named.isdisjoint(unless) and when(settings):
            raise SquadxlError(f"{given[0]} would have no effect: {reason}.")


def _refuse_idle_rdrop(settings: Settings) -> None:
    if settings.objective.target != "squadxl.objectives.RDrop":
        return
    model = flatten(settings.model)
    rates = [rate for key, rate in model.items() if key.endswith(("dropout", "stochastic_depth"))]
    if drops_nothing(settings.dropout) and not (
        any(rates) or settings.architecture.foreign_classes
    ):
        raise SquadxlError(
            "objective=rdrop makes two passes agree, and without dropout they are the same. "
            "Add dropout=standard or model.dropout=0.1."
        )
