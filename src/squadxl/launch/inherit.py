"""What a run takes over from the model that it fine-tunes, and from its bundle."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from squadxl.data.text.languages import ENGLISH
from squadxl.data.vectors.sources import find_vectors
from squadxl.errors import SquadxlError, log, quote
from squadxl.factory import targets_in
from squadxl.inference.loading import open_checkpoint
from squadxl.launch.config import Job
from squadxl.launch.weight_decay import drop_stored_decay
from squadxl.runs.bundle import PINNED_KEYS, read_header
from squadxl.runs.checkpoint import CheckpointMetadata
from squadxl.runs.recipe import (
    NO_DROPOUT,
    describe_differences,
    differences,
    is_under,
    set_value,
    value_at,
)
from squadxl.runtime.distributed import is_global_zero
from squadxl.training.settings import Settings

_GROUPS = ("model", "embedding", "dropout", "optim", "objective")
_LIMITS = ("max_context_tokens", "max_question_tokens", "language")
_GROUP_DEFAULTS = {"data.source": "squad", "vectors.kind": "spacy"}


def inherit(job: Job) -> Job:
    """The job with those settings in its config, so that it is recorded as what it is."""
    if job.config.get("init_from") is not None:
        job = _from_base(job)
    if value_at(job.config, "data.bundle") is not None:
        job = _from_bundle(job, Path(str(job.config["data"]["bundle"])).expanduser())
    return job


def _from_base(job: Job) -> Job:
    """Whatever the command does not set is as the base had it."""
    settings, overridden = Settings.parse(job.config), job.overridden
    if settings.vectors.kind == "inherited":  # a run's own config.yaml, which has all of it
        return job
    path = Path(str(settings.init_from))
    trusted = [*settings.trust, *settings.architecture.foreign_classes]
    metadata = open_checkpoint(path, trusted).metadata
    base = _stored_config(metadata)
    is_pretrained = metadata.architecture.is_pretrained
    if job.repeats and is_pretrained and "init_from" not in overridden:
        return job
    if "vectors" in overridden and not (settings.data.bundle or is_pretrained):
        _require_same_vectors(settings, metadata)
    ours, theirs = job.config["model"].get("_target_"), base["model"].get("_target_")
    choosing = [group for group in ("model", "experiment") if group in overridden]
    if choosing and ours != theirs:
        raise SquadxlError(
            f"{path} is a {theirs}, not a {ours}. Leave out {choosing[0]}= to fine-tune it."
        )

    config, choices = deepcopy(job.config), dict(job.choices)
    if not is_pretrained:  # whose augmentation may take any vectors
        kept = {k: v for k, v in config["vectors"].items() if k in ("path", "language", "center")}
        config["vectors"], choices["vectors"] = {"kind": "inherited"} | kept, "inherited"
    chosen = set(_GROUPS) if "experiment" in overridden else set(overridden)
    if base["dropout"].get("_target_") == NO_DROPOUT and "dropout.p" in overridden:
        chosen.add("dropout")  # a rate needs a kind
    for group in (group for group in _GROUPS if group in base and group not in chosen):
        config[group], choices[group] = deepcopy(base[group]), "inherited"
        for key in (key.replace("/", ".") for key in overridden):
            if is_under(key, group):
                _copy(key, job.config, config)
        if group == "optim":
            drop_stored_decay(base[group], config[group], overridden)
        if group in ("optim", "objective"):
            _require_trust(config[group], [*settings.trust, *targets_in(job.config)], path, group)
    for key in (f"data.{limit}" for limit in _LIMITS):
        if not job.sets(key):
            _copy(key, base, config)
    if is_pretrained:
        _keep_encoder(config["model"], base["model"], overridden, path)
    elif "width" in config["model"]:
        config["embedding"]["width"] = config["model"]["width"]

    if is_global_zero():
        _tell(path, base, config)
    return replace(job, config=config, choices=choices)


def _stored_config(metadata: CheckpointMetadata) -> dict[str, Any]:
    stored = metadata.architecture.model_dump(exclude={"max_answer_tokens", "encoder"})
    if metadata.architecture.is_pretrained:
        stored["model"].pop("abstains", None)  # training teaches it to
    if stored["language"] == ENGLISH and not metadata.read_unspaced:
        stored["language"] = None  # so that the new text is checked
    stored["data"] = {limit: stored.pop(limit) for limit in _LIMITS}
    return stored | metadata.training_config


def _keep_encoder(
    model: dict[str, Any], base: dict[str, Any], overridden: list[str], path: Path
) -> None:
    for key in ("name", "revision"):
        if f"model.{key}" in overridden and model[key] != base[key]:
            raise SquadxlError(
                f"{path} has its own encoder, {base['name']}. Leave out model.{key}."
            )
        model[key] = base[key]


def _copy(key: str, source: dict[str, Any], target: dict[str, Any]) -> None:
    parent, _, name = key.rpartition(".")
    if name in (value_at(source, parent) or {}):
        set_value(target, key, value_at(source, key))
    else:  # the command removed it with ~
        (value_at(target, parent) or {}).pop(name, None)


def _require_trust(node: dict[str, Any], trusted: list[str], path: Path, group: str) -> None:
    """A stored file must not choose what code runs."""
    safe = {f"squadxl.objectives.{name}" for name in ("SpanLoss", "LabelSmoothing", "RDrop", "FGM")}
    if unknown := [name for name in targets_in(node) if name not in {*trusted, *safe, "None"}]:
        raise SquadxlError(
            f"{path} was trained with {unknown[0]}, which fine-tuning would run. If you trust "
            f"that, add 'trust=[{','.join(unknown)}]'. Else choose another with {group}=."
        )


def _require_same_vectors(settings: Settings, metadata: CheckpointMetadata) -> None:
    asked, data = settings.vectors, settings.data
    found = find_vectors(asked.kind, asked.path, metadata.vectors.width, data.dir, data.cache_dir)
    if not metadata.vectors.matches(found):
        raise SquadxlError(
            f"The weights of {settings.init_from} need its own word vectors, which are not those "
            f"of vectors={asked.kind}. Leave out vectors=."
        )


def _tell(path: Path, base: dict[str, Any], config: dict[str, Any]) -> None:
    if "optim" not in base:
        log.info(f"{path} does not say how it was trained, so optim.lr is {config['optim']['lr']}.")
    present = {key: config[key] for key in base if key in config}
    present["data"] = {limit: config["data"].get(limit) for limit in _LIMITS}
    changed = describe_differences(differences(base, present), limit=None)
    log.info(
        f"Fine-tuning {path} " + (f"with changes: {changed}." if changed else "with its settings.")
    )


def _from_bundle(job: Job, bundle: Path) -> Job:
    """A bundle decides what it was prepared with. A command that asks for more is refused."""
    config, choices = deepcopy(job.config), dict(job.choices)
    pinned = read_header(bundle)["settings"]
    for key in (key for key in PINNED_KEYS if key in pinned):
        ours, theirs = value_at(config, key), pinned[key]
        if _agree(job, key, ours, theirs):
            continue
        if _asks_for(job, key):
            raise SquadxlError(
                f"{bundle} was prepared with {key}={quote(theirs)}, so {key}={quote(ours)} cannot "
                "act. Leave it out, or prepare a bundle with it."
            )
        set_value(config, key, theirs)
        if key in _GROUP_DEFAULTS:
            choices[key.partition(".")[0]] = theirs
    return replace(job, config=config, choices=choices)


def _agree(job: Job, key: str, ours: Any, theirs: Any) -> bool:
    if key == "data.language":  # English stays unset, so that the text is checked for this run
        return (ours or ENGLISH) == theirs
    if key == "vectors.kind":  # random vectors need no table, and a path is compared by content
        has_path = job.config["vectors"]["path"] is not None
        return ours in (theirs, "random") or "inherited" in (ours, theirs) or has_path
    return ours == theirs


def _asks_for(job: Job, key: str) -> bool:
    if key not in _GROUP_DEFAULTS:
        return job.sets(key)
    is_named = not {key, key.partition(".")[0]}.isdisjoint(job.overridden)
    return is_named or value_at(job.config, key) != _GROUP_DEFAULTS[key]
