"""Train question-answering models on SQuAD 2.0 or your own data, and answer with them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from squadxl.errors import SquadxlError

if TYPE_CHECKING:
    from squadxl.batch import Batch, SpanLogits
    from squadxl.inference.answers import Answer, Span
    from squadxl.inference.explanation import AttentionMap, Explanation
    from squadxl.inference.reader import Reader
    from squadxl.launch.api import FitResult, fit

__all__ = [
    "Answer",
    "AttentionMap",
    "Batch",
    "Explanation",
    "FitResult",
    "Reader",
    "Span",
    "SpanLogits",
    "SquadxlError",
    "fit",
]

# Imported when first used, so that commands which need no torch do not load it.
_HOMES = {
    "Answer": "inference.answers",
    "AttentionMap": "inference.explanation",
    "Batch": "batch",
    "Explanation": "inference.explanation",
    "FitResult": "launch.api",
    "fit": "launch.api",
    "Reader": "inference.reader",
    "Span": "inference.answers",
    "SpanLogits": "batch",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'squadxl' has no attribute {name!r}")
    return getattr(import_module(f"squadxl.{_HOMES[name]}"), name)
