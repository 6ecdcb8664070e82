"""The tags that callbacks and schedulers monitor, and the direction in which each improves."""

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from squadxl.errors import SquadxlError
from squadxl.factory import Factory

# Each tag's `mode`, or None where neither direction is better.
_MODES: dict[str, str | None] = {
    "dev/F1": "max",
    "dev/EM": "max",
    "dev/AvNA": "max",
    "dev/forced_F1": "max",
    "dev/best_F1": "max",
    "dev/HasAns_F1": "max",
    "dev/HasAns_EM": "max",
    "dev/NLL": "min",
    "dev/ECE": "min",
    "dev/abstain_rate": None,
    "train/NLL": "min",
    "train/loss": "min",
    "train/KL": "min",
    "train/adversarial_NLL": "min",
    "train/real_loss": "min",
    "train/synthetic_loss": "min",
    "train/synthetic_share": None,
    "train/lr": None,
    "train/grad_norm": None,
    "train/examples_per_second": "max",
    "step": None,
    "epoch": None,
}
_LIGHTNING_ON_MISSING_TAG = re.compile(
    r"Early stopping conditioned on metric `(.*?)`|`ModelCheckpoint\(monitor='(.*?)'\)` could not"
)


def mode_of(key: str, tag: str, given: object) -> str:
    """The direction for the config node at `key`, which monitors `tag` and has the mode `given`."""
    known = _MODES.get(tag)
    if known and given not in (None, known):
        raise SquadxlError(
            f"{key}.mode={given} contradicts {key}.monitor={tag}, whose best value is its {known}. "
            "Leave the mode out: it follows the metric."
        )
    if not (known or given):
        raise SquadxlError(
            f"{key}.monitor={tag} has no known direction. "
            f"{_suggestion(tag)}To watch it, give ++{key}.mode=min or max."
        )
    return str(known or given)


def set_mode(factory: Factory) -> None:
    """Give a callback the `mode` that goes with its `monitor`."""
    parameters = inspect.signature(factory.target).parameters
    defaults = {name: each.default for name, each in parameters.items()}
    tag = factory.settings.get("monitor", defaults.get("monitor"))
    passes_on = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    bases = getattr(factory.target, "__mro__", ())
    takes_mode = "mode" in parameters or (
        passes_on and "monitor" in factory.settings and {EarlyStopping, ModelCheckpoint} & {*bases}
    )
    if (given := factory.settings.get("mode")) is None:
        factory.settings.pop("mode", None)
    # A class may have modes of its own, such as "auto".
    if takes_mode and isinstance(tag, str) and given in (None, "min", "max"):
        factory.settings["mode"] = mode_of(factory.key, tag, given)


def require_logged(callbacks: dict[str, Any], scheduler: dict[str, Any], objective: str) -> None:
    """Refuse a monitored tag that neither squadxl nor a class of the user's could log."""
    nodes = {
        f"callbacks.{name}": node for name, node in callbacks.items() if isinstance(node, dict)
    }
    if any(
        not str(node.get("_target_")).startswith("pytorch_lightning.") for node in nodes.values()
    ):
        return
    for key, node in (nodes | {"optim.scheduler": scheduler}).items():
        tag = str(node.get("monitor") or "step")
        if tag not in _MODES and (objective.startswith("squadxl.") or not tag.startswith("train/")):
            raise SquadxlError(
                f"{key}.monitor={tag} is not logged in training. "
                f"{_suggestion(tag)}docs/runs.md lists the tags."
            )


@contextmanager
def explaining_missing_tags() -> Iterator[None]:
    """Whether a user's class logs a tag is known only at the first validation."""
    try:
        yield
    except (MisconfigurationException, RuntimeError) as error:
        if not (found := _LIGHTNING_ON_MISSING_TAG.match(str(error))):
            raise
        tag = found[1] or found[2]
        raise SquadxlError(
            f"A callback monitors {tag}, which was not logged before a validation. "
            f"{_suggestion(tag)}A train/ tag is logged every trainer.log_every_n_steps updates."
        ) from error


def _suggestion(tag: str) -> str:
    lowered = {each.lower(): each for each in _MODES}
    wanted = tag.lower() if "/" in tag else f"dev/{tag.lower().removeprefix('val_')}"
    near = get_close_matches(re.sub("^(val|test)/", "dev/", wanted), lowered, 1)
    return f"Did you mean {lowered[near[0]]}? " if near and tag not in _MODES else ""
