"""From a composed config to the one that is trained. Each setting acts, or is refused."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

from squadxl.data.settings import DataSettings
from squadxl.data.text.languages import ENGLISH
from squadxl.errors import SquadxlError, quote
from squadxl.launch.config import Job
from squadxl.launch.init_from import inherit
from squadxl.runs.bundle import PINNED_KEYS, read_header
from squadxl.runs.recipe import NO_DROPOUT, drops_nothing, flatten, is_under, value_at
from squadxl.training.settings import Settings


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
        lambda s: s.vectors.kind != "random",
        "only vectors=random can take any width. Leave it out",
    ),
)


def complete(job: Job) -> Job:
    """With what `init_from` and `data.bundle` decide."""
    asked = Settings.parse(job.config)
    job = _take_over_bundle(inherit(job), asked.data)
    settings = Settings.parse(job.config).model_copy(update={"vectors": asked.vectors})
    _refuse_idle_keys(job, settings)
    _refuse_idle_rdrop(settings)
    return job


def _take_over_bundle(job: Job, data: DataSettings) -> Job:
    """So that the run is recorded, and reported, as what it is."""
    if data.bundle is None:
        return job
    config, choices = deepcopy(job.config), dict(job.choices)
    pinned = read_header(data.bundle)["settings"]
    for key in PINNED_KEYS:
        section, name = key.split(".")
        ours, theirs = value_at(config, key), pinned.get(key, _UNKNOWN)
        if ours == theirs or "inherited" in (ours, theirs) or not _applies(job, key, ours, theirs):
            continue
        if _is_asked_for(job, key):
            made = "by an earlier release" if theirs is _UNKNOWN else f"with {key}={quote(theirs)}"
            raise SquadxlError(
                f"{data.bundle} was prepared {made}, so {key}={quote(ours)} cannot act. "
                "Leave it out, or prepare a bundle with it."
            )
        if theirs is not _UNKNOWN:
            config[section][name] = theirs
            if key in _GROUP_DEFAULTS:
                choices[section] = theirs
    return replace(job, config=config, choices=choices)


_UNKNOWN = object()
_GROUP_DEFAULTS = {"data.source": "squad", "vectors.kind": "spacy"}


def _applies(job: Job, key: str, ours: Any, theirs: Any) -> bool:
    if key == "data.language":  # English that is not given is checked again
        return (ours or ENGLISH) != theirs
    if key == "vectors.kind":  # a path is compared by its content, and random vectors need none
        return ours != "random" and job.config["vectors"]["path"] is None
    return theirs is not _UNKNOWN or (key == "data.holdout" and job.config["data"]["train"] is None)


def _is_asked_for(job: Job, key: str) -> bool:
    if key in _GROUP_DEFAULTS:
        named = {key, key.partition(".")[0]} & set(job.overridden)
        return bool(named) or value_at(job.config, key) != _GROUP_DEFAULTS[key]
    return job.sets(key)


def _refuse_idle_keys(job: Job, settings: Settings) -> None:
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
