"""Fine-tuning: a run takes from the one that it starts from whatever its command does not set."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

from squadxl.data.text.languages import ENGLISH
from squadxl.data.vectors.sources import find_vectors
from squadxl.errors import SquadxlError, log
from squadxl.inference.loading import open_checkpoint
from squadxl.launch.config import Job
from squadxl.launch.resuming import describe_differences
from squadxl.runs.checkpoint import CheckpointMetadata
from squadxl.runs.folder import RunFolder
from squadxl.runs.model_config import targets_in
from squadxl.runs.recipe import NO_DROPOUT, SPAN_LOSS, differences, is_under
from squadxl.runtime.distributed import is_global_zero
from squadxl.training.settings import Settings

_GROUPS = ("model", "embedding", "dropout", "optim", "objective")
_LIMITS = ("max_context_tokens", "max_question_tokens", "language")


def inherit(job: Job) -> Job:
    if job.config.get("init_from") is None:
        return job
    settings, overridden = Settings.parse(job.config), job.overridden
    if settings.vectors.kind == "inherited":  # a run's own config.yaml, which has all of it
        return job
    path = Path(str(settings.init_from))
    trusted = [*settings.trust, *settings.architecture.foreign_classes]
    metadata = open_checkpoint(path, trusted).metadata
    base = _stored_config(path, metadata)
    if "vectors" in overridden and not settings.data.bundle:
        _require_same_vectors(settings, metadata)
    ours, theirs = job.config["model"].get("_target_"), base["model"].get("_target_")
    if {"model", "experiment"} & set(overridden) and ours != theirs:
        raise SquadxlError(f"{path} is a {theirs}, not a {ours}. Leave out model= to fine-tune it.")

    config, choices = deepcopy(job.config), job.choices | {"vectors": "inherited"}
    config["vectors"] = {"kind": "inherited"} | {
        key: value for key, value in config["vectors"].items() if key in ("path", "language")
    }
    chosen = set(_GROUPS) if "experiment" in overridden else set(overridden)
    if base["dropout"].get("_target_") == NO_DROPOUT and "dropout.p" in overridden:
        chosen.add("dropout")  # a rate needs a kind
    for group in (group for group in _GROUPS if group in base and group not in chosen):
        config[group], choices[group] = deepcopy(base[group]), "inherited"
        for key in (key.replace("/", ".") for key in overridden):
            if is_under(key, group):
                _copy(key, job.config, config)
        if group in ("optim", "objective"):
            _require_trust(config[group], [*settings.trust, *targets_in(job.config)], path, group)
    for key in (f"data.{limit}" for limit in _LIMITS):
        if not job.sets(key):
            _copy(key, base, config)
    config["embedding"]["width"] = config["model"].get("width", config["embedding"]["width"])

    if is_global_zero():
        _tell(path, base, config)
    return replace(job, config=config, choices=choices)


def _stored_config(path: Path, metadata: CheckpointMetadata) -> dict[str, Any]:
    stored = metadata.architecture.model_dump(exclude={"max_answer_tokens"})
    if stored["language"] == ENGLISH and not metadata.read_unspaced:
        stored["language"] = None  # so that the new text is checked
    stored["data"] = {limit: stored.pop(limit) for limit in _LIMITS}
    if metadata.training_config:
        return stored | metadata.training_config
    with suppress(SquadxlError):  # format 1 has them in the run's folder alone
        config = RunFolder(path if path.is_dir() else path.absolute().parents[1]).config()
        objective = {"_target_": SPAN_LOSS, **config["objective"]}
        return stored | {"optim": config["optim"], "objective": objective}
    return stored


def _copy(key: str, source: dict[str, Any], target: dict[str, Any]) -> None:
    *parents, name = key.split(".")
    source = reduce(lambda node, part: node.get(part) or {}, parents, source)
    target = reduce(lambda node, part: node.setdefault(part, {}), parents, target)
    if name in source:
        target[name] = source[name]
    else:  # the command removed it with ~
        target.pop(name, None)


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
