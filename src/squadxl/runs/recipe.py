"""The part of a config that decides what is trained, as against where and how fast."""

from pathlib import Path
from typing import Any

_PACKAGED = Path(__file__).parents[1] / "conf"
CONFIG_DIR = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3] / "conf"
NO_DROPOUT = "squadxl.layers.NoDropout"
SPAN_LOSS = "squadxl.objectives.SpanLoss"
DISTILLATION = "squadxl.objectives.Distillation"
RENAMED = {"optim.unanswerable_weight": "objective.unanswerable_weight"}
# Raise it in a release that changes a default in conf/. Folders from before keep their own values.
DEFAULTS_VERSION = 3

_NOT_THE_RECIPE = {
    "name",
    "trust",
    "data.dir",
    "data.cache_dir",
    "data.max_question_tokens",
    "vectors.language",
    "model.checkpointing",
    "trainer.accelerator",
    "trainer.devices",
    "trainer.num_nodes",
    "trainer.strategy",
    "trainer.log_every_n_steps",
    "trainer.checkpoint_minutes",
    "trainer.enable_progress_bar",
    "trainer.enable_model_summary",
    "trainer.compile",
    "trainer.profiler",
    "trainer.detect_anomaly",
    "trainer.num_sanity_val_steps",
    "logger",
    "objective.trust",
}
# What a config meant before it had each of these keys.
OLD_BEHAVIOUR = {
    "data.language": "en",
    "data.holdout": 0.1,
    "data.overfit": False,
    "data.bundle": None,
    "data.unlabelled": None,
    "vectors.center": "first_rows",
    "embedding.tune_words": 0,
    "embedding.similar": 0.45,
    "model.stochastic_depth": 0.0,
    "model.verifier": False,
    "model.feed_forward._target_": "squadxl.layers.FeedForward",
    "model.feed_forward._partial_": True,
    "dropout.side": "both",
    "dropout.schedule": "constant",
    "objective._target_": SPAN_LOSS,
    "optim.optimizer._target_": None,
    "optim.scheduler._target_": None,
}


def flatten(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def value_at(config: dict[str, Any], key: str) -> Any:
    """The value of a dotted key, or None."""
    node: Any = config
    for part in key.split("."):
        node = node.get(part) if isinstance(node, dict) else None
    return node


def upgrade(config: dict[str, Any]) -> dict[str, Any]:
    """With each key under its present name. A value under an earlier name wins."""
    optim = config.get("optim")
    if not isinstance(optim, dict) or "unanswerable_weight" not in optim:
        return config
    optim, objective = dict(optim), dict(config.get("objective") or {})
    if (weight := optim.pop("unanswerable_weight")) is not None:
        objective["unanswerable_weight"] = weight
    return config | {"optim": optim, "objective": objective}


def with_centring(config: dict[str, Any], center: str) -> dict[str, Any]:
    """A config from format 1 has no vectors.center, and nor need a user's own file."""
    vectors = config.get("vectors")
    if not isinstance(vectors, dict) or vectors.get("kind") == "inherited":
        return config
    return config | {"vectors": vectors | {"center": vectors.get("center", center)}}


def is_under(key: str, section: str) -> bool:
    return f"{key}.".startswith(f"{section}.")


def is_recipe_key(key: str) -> bool:
    return not any(is_under(key, section) for section in _NOT_THE_RECIPE)


def recipe(config: dict[str, Any]) -> dict[str, Any]:
    """Flat, and equal for two configs that would train the same thing."""
    if drops_nothing(config["dropout"]):
        config = {**config, "dropout": {"_target_": NO_DROPOUT}}
    flat = {key: value for key, value in flatten(config).items() if is_recipe_key(key)}
    flat = {key: value for key, value in flat.items() if (key, value) not in OLD_BEHAVIOUR.items()}
    if flat.get("data.language") is None:
        flat.pop("data.language", None)
    if flat.get("vectors.kind") == "random" and flat.get("vectors.path") is None:
        flat.pop("vectors.center", None)  # there is no table to centre
    removable = ("callbacks", "augment")  # null takes an entry out
    flat = {k: v for k, v in flat.items() if v is not None or k.split(".")[0] not in removable}
    stages = [
        name for name, node in (config.get("augment") or {}).items() if isinstance(node, dict)
    ]
    if len(stages) > 1:
        flat["augment"] = " ".join(stages)  # their order counts
    if len(patterns := [key for key in flat if is_under(key, "optim.lr_scale")]) > 1:
        flat["optim.lr_scale"] = " ".join(patterns)  # their order counts
    if flat.get("trainer.max_steps") not in (None, -1):
        flat.pop("trainer.max_epochs", None)
    return flat


def differences(before: dict[str, Any], after: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    old, new = recipe(before), recipe(after)
    return {key: (old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)}


def drops_nothing(dropout: dict[str, Any]) -> bool:
    target = str(dropout.get("_target_"))
    rates = [value for key, value in dropout.items() if key == "p" or key.endswith("_p")]
    return target == NO_DROPOUT or (target.startswith("squadxl.") and not any(rates))
