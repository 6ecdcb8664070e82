"""Reading the official formats of predictions and no-answer probabilities."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from squadxl.data.reading import read_json_file
from squadxl.errors import SquadxlError, first_few, note, quote


def read_predictions(path: Path, ids: Sequence[str]) -> list[str]:
    values = _by_id(path, ids)
    for name, value in zip(ids, values, strict=True):
        if not isinstance(value, str):
            raise SquadxlError(
                f"{path}: the prediction for {quote(name)} is {quote(value)}. "
                'Each must be a string, with "" for no answer.'
            )
    return values


def read_probabilities(path: Path, ids: Sequence[str]) -> list[float]:
    values = _by_id(path, ids)
    for name, value in zip(ids, values, strict=True):
        if not isinstance(value, int | float) or not -math.inf < value < math.inf:
            raise SquadxlError(f"{path}: {quote(value)}, for {quote(name)}, must be a number.")
    return values


def _by_id(path: Path, ids: Sequence[str]) -> list[Any]:
    stored = read_json_file(path)
    if not isinstance(stored, dict):
        raise SquadxlError(f'{path} must be one JSON object, such as {{"id": "answer"}}.')
    if missing := [name for name in ids if name not in stored]:
        raise SquadxlError(
            f"{path} lacks {len(missing):,} of the {len(ids):,} questions ({first_few(missing)}). "
            "Give a value for each, or score against the file that was predicted."
        )
    if spare := stored.keys() - ids:
        note(
            f"{path}: ignoring {len(spare):,} ids that the gold file lacks "
            f"({first_few(sorted(spare))})."
        )
    return [stored[name] for name in ids]
