"""Writing questions in the official layout, CSV that stays text, and JSON that people read."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from squadxl.data.examples import Example
from squadxl.files.atomic import write_text

_FORMULA_STARTS = ("=", "+", "-", "@")
_UNPRINTABLE = re.compile(r"[\x80-\x9f\u2028\u2029\ud800-\udfff]")


def print_json(value: object, indent: int | None = 1) -> None:
    """Other scripts are printed as they are, where stdout is UTF-8 as JSON should be."""
    utf8 = (sys.stdout.encoding or "utf-8").lower().replace("-", "") == "utf8"
    text = json.dumps(value, indent=indent, ensure_ascii=not utf8)
    print(_UNPRINTABLE.sub(lambda found: json.dumps(found[0])[1:-1], text), flush=True)


def write_squad(path: Path, examples: Sequence[Example]) -> None:
    write_text(path, squad_json(examples))


def squad_json(examples: Sequence[Example]) -> str:
    articles = [
        {
            "title": title,
            "paragraphs": [
                {"context": context, "qas": [_question(example) for example in questions]}
                for context, questions in groupby(article, lambda example: example.context)
            ],
        }
        for title, article in groupby(examples, lambda example: example.title)
    ]
    return json.dumps({"version": "v2.0", "data": articles})


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = io.StringIO()
    # Text is always quoted, so that a spreadsheet that splits on ";" finds no new cell in it.
    writer = csv.writer(table, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(header)
    writer.writerows(map(_as_text, row) for row in rows)
    write_text(path, "\ufeff" + table.getvalue())  # Excel needs the mark to read UTF-8


def unescape_cell(cell: str) -> str:
    """The text that `write_csv` was given for this cell."""
    return cell[1:] if _as_text(cell[1:]) == cell else cell


def _question(example: Example) -> dict[str, Any]:
    question: dict[str, Any] = {"id": example.id, "question": example.question}
    if example.answers is not None:
        question["answers"] = [
            {"text": text, "answer_start": -1 if start is None else start}
            for text, start in example.answers
        ]
        question["is_impossible"] = not example.answers
    return question


def _as_text(cell: object) -> object:
    risky = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if risky else cell
