"""Reading predictions and no-answer probabilities: the official formats, rows and tables."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from squadxl.data.readers.columns import simplify
from squadxl.data.readers.decoding import read_text
from squadxl.data.readers.formats.csv import find_header, read_rows
from squadxl.data.readers.formats.json import is_json, json_values
from squadxl.data.readers.reading import naming_file, refuse_non_data
from squadxl.data.readers.records import Malformed, as_text
from squadxl.data.writers import unescape_cell
from squadxl.errors import SquadxlError, first_few, log, quote

# The names that a row may give each, best first.
_IDS = ("id", "qid", "question_id")
_TEXTS = (
    "prediction_text", "prediction", "PredictionString", "predicted", "predicted_answer", "pred",
    "answer", "text",
)  # fmt: skip
_PROBABILITIES = ("no_answer_probability", "no_answer_prob", "na_prob", "probability_no_answer")


def read_predictions(path: Path, ids: Sequence[str]) -> list[str]:
    """In the order of `ids`."""
    return list(predictions_by_id(path, ids).values())


def predictions_by_id(path: Path, ids: Sequence[str], partial: bool = False) -> dict[str, str]:
    """In the order of `ids`. With `partial`, some of them may have no prediction."""
    stored = _by_id(path, ids, _TEXTS, partial)
    for name, value in stored.items():
        if not isinstance(value, str):
            raise SquadxlError(
                f"{path}: the prediction for {quote(name)} is {quote(value)}. "
                'Each must be a string, with "" for no answer.'
            )
    return {name: stored[name] for name in ids if name in stored}


def read_probabilities(path: Path, ids: Sequence[str]) -> dict[str, float]:
    """In the file's order, which decides ties in the official script."""
    stored = _by_id(path, ids, _PROBABILITIES)
    for name, value in stored.items():
        with suppress(ValueError):
            stored[name] = value = float(value) if isinstance(value, str) else value
        if not isinstance(value, int | float) or not -math.inf < value < math.inf:
            raise SquadxlError(f"{path}: {quote(value)}, for {quote(name)}, must be a number.")
    return stored


def _by_id(
    path: Path, ids: Sequence[str], names: Sequence[str], partial: bool = False
) -> dict[str, Any]:
    wanted = set(ids)
    with naming_file(path):
        stored = _read(read_text(path), names, wanted)
    missing = [name for name in ids if name not in stored]
    if len(missing) == len(ids):
        raise SquadxlError(
            f"{path} lacks all {len(ids):,} questions ({first_few(ids)}); its ids are "
            f"{first_few(stored) or 'none'}. Score against the file that was predicted."
        )
    if missing and not partial:
        others = (
            ", or score the others with squadxl score --only-predicted" if names is _TEXTS else ""
        )
        raise SquadxlError(
            f"{path} lacks {len(missing):,} of the {len(ids):,} questions ({first_few(missing)}). "
            f"Give a value for each{others}."
        )
    if spare := stored.keys() - wanted:
        log.info(
            f"{path}: ignoring {len(spare):,} ids that are not among the questions scored "
            f"({first_few(sorted(spare))})."
        )
    return {name: value for name, value in stored.items() if name in wanted}


def _read(text: str, names: Sequence[str], wanted: set[str]) -> dict[str, Any]:
    refuse_non_data(text)
    if is_json(text):
        rows = list(json_values(text))
        place, first = rows[0]
        if len(rows) == 1 and isinstance(first, list) and first:
            rows = [(f"{place}[{number}]", row) for number, row in enumerate(first)]
        elif len(rows) == 1 and isinstance(first, dict) and ("id" in wanted or "id" not in first):
            return first
    else:
        rows = list(_table_rows(text, names))
    stored: dict[str, Any] = {}
    for place, row in rows:
        if not isinstance(row, dict):
            raise Malformed(
                place,
                f'found {quote(row)}. Give one JSON object, such as {{"id": "answer"}}, '
                f"or rows with id and {names[0]}.",
            )
        name = as_text(_pick(row, _IDS, place), "id", place)
        name = name if name in wanted else unescape_cell(name).strip()
        value = _pick(row, names, place)
        value = as_text(value, "prediction", place) if names is _TEXTS else value
        if stored.setdefault(name, value) is not value and stored[name] != value:
            raise Malformed(place, f"the id {quote(name)} has a second value. Give one for each.")
    return stored


def _table_rows(text: str, names: Sequence[str]) -> Iterator[tuple[str, Any]]:
    def score(cells: list[str]) -> int:
        found = set(map(simplify, cells))
        return sum(not found.isdisjoint(map(simplify, each)) for each in (_IDS, names))

    header = find_header(text, score)
    if header is None:
        raise Malformed("line 1", f"this is not JSON or a table. It begins {quote(text[:50])}.")
    heading, *body = read_rows(text, header, len(header.names))
    for each in (_IDS, names):
        _pick(dict.fromkeys(heading.cells), each, heading.place)
    width = len(heading.cells)
    for row in body:
        row.check_width(width, width, header.delimiter)
        if row.cells != heading.cells:
            yield row.place, dict(zip(heading.cells, row.cells, strict=False))


def _pick(row: dict[str, Any], names: Sequence[str], place: str) -> Any:
    keys = {simplify(key): key for key in row}
    for name in map(simplify, names):
        if name in keys:
            return row[keys[name]]
    raise Malformed(
        place,
        f"there is no {' or '.join(names[:2])} among {first_few(row, 12) or 'nothing'}. "
        "Rename the key or column that holds it.",
    )
