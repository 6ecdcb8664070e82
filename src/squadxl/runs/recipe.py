"""The part of a config that decides what is trained, as against where and how fast."""

from pathlib import Path
from typing import Any

from squadxl.errors import quote

_PACKAGED = Path(__file__).parents[1] / "conf"
CONFIG_DIR = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3] / "conf"
NO_DROPOUT = "squadxl.layers.NoDropout"
PRETRAINED = "squadxl.models.Pretrained"
PIECES_ONLY = "model=pretrained and embedding=pieces work only together. Leave out embedding=."
SPAN_LOSS = "squadxl.objectives.SpanLoss"
DISTILLATION = "squadxl.objectives.Distillation"

_NOT_THE_RECIPE = {
    "name",
    "trust",
    "data.dir",
    "data.cache_dir",
    "data.max_question_tokens",
    "data.workers",
    "vectors.language",
    "model.checkpointing",
    "trainer.accelerator",
    "trainer.devices",
    "trainer.jobs_per_gpu",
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
# The value that each of these keys has when a config lacks it.
IMPLIED = {
    "data.language": "en",
    "data.holdout": 0.1,
    "data.overfit": False,
    "data.negatives": 0.0,
    "data.tokens_per_example": None,
    "data.bundle": None,
    "data.unlabelled": None,
    "vectors.center": "train_tokens",
    "embedding.tune_words": 0,
    "embedding.similar": 0.45,
    "model.stochastic_depth": 0.0,
    "model.verifier": False,
    "model.global_memory": False,
    "model.feed_forward._target_": "squadxl.layers.FeedForward",
    "model.feed_forward._partial_": True,
    "dropout.side": "both",
    "dropout.schedule": "constant",
    "objective._target_": SPAN_LOSS,
    "optim.split_gates": False,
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


def set_value(config: dict[str, Any], key: str, value: object) -> None:
    *parents, name = key.split(".")
    for part in parents:
        config[part] = config.get(part) or {}
        config = config[part]
    config[name] = value


def is_under(key: str, section: str) -> bool:
    return f"{key}.".startswith(f"{section}.")


def is_recipe_key(key: str) -> bool:
    return not any(is_under(key, section) for section in _NOT_THE_RECIPE)


def recipe(config: dict[str, Any]) -> dict[str, Any]:
    """Flat, and equal for two configs that would train the same thing."""
    if drops_nothing(config["dropout"]):
        config = {**config, "dropout": {"_target_": NO_DROPOUT}}
    flat = {key: value for key, value in flatten(config).items() if is_recipe_key(key)}
    flat = {key: value for key, value in flat.items() if (key, value) not in IMPLIED.items()}
    if flat.get("data.language") is None:
        flat.pop("data.language", None)
    if flat.get("data.tokens_per_example", 0) >= flat.get("data.max_context_tokens", 1):
        del flat["data.tokens_per_example"]  # no context is that long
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


def describe_differences(changed: dict[str, tuple[Any, Any]], limit: int | None = 8) -> str:
    def shown(key: str, value: object) -> str:
        return quote(IMPLIED.get(key) if value is None else value)

    listed = [f"{k} was {shown(k, old)}, now {shown(k, new)}" for k, (old, new) in changed.items()]
    more = len(listed) - len(listed[:limit])
    return "; ".join(listed[:limit]) + (f"; and {more} more" if more else "")


def drops_nothing(dropout: dict[str, Any]) -> bool:
    target = str(dropout.get("_target_"))
    rates = [value for key, value in dropout.items() if key == "p" or key.endswith("_p")]
    return target == NO_DROPOUT or (target.startswith("squadxl.") and not any(rates))
