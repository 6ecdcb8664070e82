"""A table's cell that holds several values, as JSON or as Python, NumPy and pandas print them."""

import ast
import json
import re
import warnings
from typing import Any

from squadxl.data.readers.limits import NESTING
from squadxl.data.readers.records import Malformed
from squadxl.errors import quote

_STRUCTURED = re.compile(
    r"""\s*(?:array\()?(?:\[(?:[\d\s.,]|nan|None)*\](?:\s*$|, dtype)"""
    r"""|\[\s*(?:["'{]|np\.|[\[(]?\s*\d+,\s*\d+(?:[\])]|,\s*["']))|\{\s*["'])"""
)
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# Strings are matched first, so that nothing inside them is taken for syntax.
_TOKEN = re.compile(rf"(?:array|np\.\w+)(?=\()|,\s*dtype=[^)]*|({_STRING}|[\w.+-]+|\S)")
_LONGEST = 100_000


def unpack_starts(cell: str) -> list[int | str | None]:
    if "[" in cell:
        inner = re.sub(r"np\.\w+\(", "", cell.partition("[")[2].partition("]")[0])
        listed = re.findall(r"[^\s,)]+", inner)
    else:
        listed = [cell.strip()]
    return [int(at) if at.isdecimal() and len(at) < 12 else at or None for at in listed]


def unpack_answers(cell: str, context: str, place: str) -> Any:
    if not _STRUCTURED.match(cell) or (cell in context and cell != "[]"):
        return cell
    if len(cell) > _LONGEST:
        raise Malformed(place, "the list of answers is too long for a cell. Use JSON Lines.")
    tokens = [token for token in _TOKEN.findall(cell) if token]
    if tokens.count("[") + tokens.count("{") > NESTING.value:
        raise Malformed(place, str(NESTING.refusal("the nesting of the answers")))
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(_as_python(tokens))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise Malformed(
            place, f"cannot read the answers {quote(cell)}. Write them as JSON."
        ) from None


def _as_python(tokens: list[str]) -> str:
    """NumPy prints no commas, and Python would join the strings of ['Ada Lind' 'Ada']."""
    parts = []
    for before, token in zip(["[", *tokens], tokens, strict=False):
        if before[0] not in "[{(,:" and token[0] not in "]}),:":
            parts.append(",")
        parts.append("None" if token == "nan" else token)
    return "".join(parts)
