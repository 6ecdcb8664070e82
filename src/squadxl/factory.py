"""Building what a config's `_target_` names, with errors that name the config key.

It reads nodes as Hydra's `instantiate` does, so that answering needs no Hydra.
"""

import importlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import ValidationError

from squadxl.errors import SquadxlError, first_line
from squadxl.ranges import explain_range_error

_HYDRA_KEYS = ("_target_", "_args_", "_partial_", "_recursive_", "_convert_")


class Factory:
    """A config node with a `_target_`, to be called with what only the run knows.

    A nested `_target_` is built at once, or stays a factory if it has `_partial_: true`.
    """

    def __init__(self, node: object, key: str) -> None:
        if not isinstance(node, dict) or not node.get("_target_"):
            raise SquadxlError(f"{key} names no class. Give one as +{key}._target_=module.Class.")
        self.key = key
        self.target: Callable[..., Any] = _locate(str(node["_target_"]), key)
        self.arguments: list[Any] = node.get("_args_", [])
        self.settings = {name: value for name, value in node.items() if name not in _HYDRA_KEYS}
        if node.get("_recursive_", True):
            self.arguments, self.settings = _build(self.arguments, key), _build(self.settings, key)

    def offer(self, **defaults: object) -> "Factory":
        """Set each argument that the class names and the config leaves open."""
        named = inspect.signature(self.target).parameters
        for name, value in defaults.items():
            if name in named and self.settings.get(name) is None:
                self.settings[name] = value
        return self

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        try:
            return self.target(*arguments, *self.arguments, **self.settings | keywords)
        except ValidationError as error:
            raise explain_range_error(error, self.key) from error
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:
                raise  # from inside the constructor, where its author needs the traceback
            raise SquadxlError(
                f"The settings under {self.key} do not fit their class: {error}."
            ) from error
        except ValueError as error:
            raise SquadxlError(
                f"{self.key} is refused by its class: {first_line(error)}"
            ) from error


def targets_in(node: object) -> Iterator[str]:
    """Every `_target_` under a config node."""
    if isinstance(node, dict):
        if "_target_" in node:
            yield str(node["_target_"])
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from targets_in(child)


def _build(node: Any, key: str) -> Any:
    if isinstance(node, list):
        return [_build(child, key) for child in node]
    if not isinstance(node, dict):
        return node
    if "_target_" not in node:
        return {name: _build(child, f"{key}.{name}") for name, child in node.items()}
    factory = Factory(node, key)
    return factory if node.get("_partial_") else factory()


def _locate(target: str, key: str) -> Any:
    try:
        return _import(target)
    except (ImportError, AttributeError, ValueError) as error:
        if target.startswith("__main__."):
            raise SquadxlError(
                f"{key}._target_={target} is not defined in this program. Call squadxl.fit from "
                "the script that defines it, or move it into a module."
            ) from error
        raise SquadxlError(
            f"{key}._target_={target} cannot be imported ({first_line(error)}). Check the name, "
            "and install its package or run the command from the folder that holds it."
        ) from error


def _import(target: str) -> Any:
    parent, _, name = target.rpartition(".")
    try:
        return getattr(importlib.import_module(parent), name)
    except ModuleNotFoundError as error:
        if error.name != parent or "." not in parent:
            raise
        return getattr(_import(parent), name)  # as in module.Class.method
