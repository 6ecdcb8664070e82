"""CSV and TSV, as programs and spreadsheets write them."""

import ast
import csv
import io
import json
import re
import warnings
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from squadxl.data.layouts.records import Malformed, Record, field_of, fields_of, make_record
from squadxl.data.limits import NESTING
from squadxl.errors import quote

_DELIMITERS = ",\t;|"
_LINES_ABOVE_HEADER, _HEADER_SEARCH_CHARS = 30, 100_000
# Answers as pandas and Hugging Face leave them in a cell: {'text': array(['Ada'], dtype=object)}
_STRUCTURED = re.compile(r"""\s*(\[\s*\]\s*$|\[\s*["'{]|\{\s*["'])""")
_QUOTED_OR_NUMPY = re.compile(
    r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|array(?=\()|,\s*dtype=[^)]*"""
)
_NO_ID = re.compile(r"((sub|grand )?totals?|sum)?:?", re.IGNORECASE)
_LONGEST_STRUCTURED_CELL = 100_000


def find_header(text: str) -> tuple[int, str] | None:
    """How many lines stand above the header, and the delimiter."""
    lines = islice(io.StringIO(text[:_HEADER_SEARCH_CHARS], newline=""), _LINES_ABOVE_HEADER)
    for above, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            if {"context", "question"} <= set(map(field_of, line.split(delimiter))):
                return above, delimiter
    return None


def table_records(text: str, above: int, delimiter: str) -> Iterator[Record]:
    try:
        rows = _rows(text, above, delimiter, csv.QUOTE_MINIMAL)
    except Malformed:
        if delimiter != "\t":
            raise
        rows = _rows(text, above, delimiter, csv.QUOTE_NONE)  # TSV often has no quoting
    (header_place, header), *body = rows
    used = [field for name in header if (field := field_of(name))]
    if twice := [field for field in used if used.count(field) > 1]:
        raise Malformed(header_place, f"two columns hold the {twice[0]}. Rename or remove one.")
    needed = max(
        (n + 1 for n, name in enumerate(header) if field_of(name) in ("context", "question")),
        default=0,
    )
    for place, cells in body:
        if cells == header:  # files that were joined end to end
            continue
        if len(cells) < needed or any(cell.strip() for cell in cells[len(header) :]):
            raise Malformed(
                place,
                f"this row has {len(cells)} cells and the header has {len(header)}. Put quotes "
                f"round any cell that holds {quote(delimiter)}, and remove rows that are not data.",
            )
        if len(cells) < len(header) and "answers" in map(field_of, header[len(cells) :]):
            raise Malformed(
                place, "this row ends before its answer. Give it an empty cell if it has none."
            )
        fields = fields_of(dict(zip(header, cells, strict=False)))
        for field in ("answers", "start"):
            if field in fields:
                fields[field] = _unpack(fields[field], field, fields.get("context", ""), place)
        name = fields["id"] = fields.get("id", "").strip()
        record = make_record(fields, place)
        blank = not (record.question + record.context).strip()
        yield record._replace(is_question=not (blank and _NO_ID.fullmatch(name)))


def _rows(text: str, above: int, delimiter: str, quoting: Any) -> list[tuple[str, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    lines = islice(io.StringIO(text, newline=""), above, None)
    heading = next(lines)
    spaced = f"{delimiter} " in heading  # then the space is the table's, and not the text's
    reader = csv.reader(
        chain([heading], lines),
        delimiter=delimiter,
        quoting=quoting,
        skipinitialspace=spaced,
        strict=True,
    )
    rows, line = [], above + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                rows.append((f"line {line}", cells))
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise Malformed(
            f"line {line}",
            f"a quoted cell is cut off or goes on after its closing quote ({error}). "
            "Double each quote inside a cell.",
        ) from None
    return rows


def _unpack(cell: str, field: str, context: str, place: str) -> Any:
    """A cell holds one plain value, or several as JSON or as Python prints them."""
    if field == "start":
        listed = cell.strip("[] ").replace(",", " ").split() if "[" in cell else [cell.strip()]
        return [int(at) if at.isdecimal() and len(at) < 12 else at or None for at in listed]
    if not _STRUCTURED.match(cell) or (cell in context and cell != "[]"):
        return cell
    if len(cell) > _LONGEST_STRUCTURED_CELL:
        raise Malformed(place, "the list of answers is too long for a cell. Use JSON Lines.")
    bare = _QUOTED_OR_NUMPY.sub("", cell)
    if bare.count("[") + bare.count("{") > NESTING.value:
        raise Malformed(place, str(NESTING.refusal("the nesting of the answers")))
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(_QUOTED_OR_NUMPY.sub(r"\1", cell).strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise Malformed(
            place, f"cannot read the answers {quote(cell)}. Write them as JSON."
        ) from None
