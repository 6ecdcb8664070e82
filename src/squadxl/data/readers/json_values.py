"""Parsing JSON and JSON Lines, with the place of any fault."""

import json
import re
from collections.abc import Iterator
from typing import Any

import ujson

from squadxl.data.readers.limits import NESTING
from squadxl.data.readers.records import Malformed

_SPACE = re.compile(r"[\s\ufeff]*")
_START = re.compile(r"\s*(\{|\[\s*([\[{\]\"\d]|$))")
_DECODER = json.JSONDecoder(strict=False)


def is_json(text: str) -> bool:
    """Whether it begins as JSON does. A table's title, such as [Draft], does not."""
    return bool(_START.match(text))


def json_values(text: str) -> Iterator[tuple[str, Any]]:
    """Each top-level value with its place: one for JSON, many for JSON Lines."""
    limit = NESTING.value
    for place, value in _parse(text):
        level = [value]
        for _ in range(limit + 1):
            level = [node for node in level if isinstance(node, dict | list)]
            if not level:
                break
            level = [
                c for node in level for c in (node.values() if isinstance(node, dict) else node)
            ]
        else:
            raise Malformed(place, str(NESTING.refusal("its nesting")))
        yield place, value


def _parse(text: str) -> Iterator[tuple[str, Any]]:
    try:
        whole = ujson.loads(text)
    except (ValueError, OverflowError):
        # The standard parser is slower, but reads value after value and says where it fails.
        yield from _parse_in_turn(text)
    else:
        yield "line 1", whole


def _parse_in_turn(text: str) -> Iterator[tuple[str, Any]]:
    line, counted, at = 1, 0, 0
    while (at := _skip_space(text, at)) < len(text):
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, at = _DECODER.raw_decode(text, at)
        except json.JSONDecodeError as error:
            cut_off = error.msg.startswith("Unterminated") or error.pos >= len(text.rstrip())
            cause = (
                "the JSON is cut off. Fetch or export the file again."
                if cut_off
                else f"this is not valid JSON ({error.msg.removesuffix(' at')}). Correct it there."
            )
            raise Malformed(f"line {error.lineno}, column {error.colno}", cause) from None
        except RecursionError:
            raise Malformed(f"line {line}", str(NESTING.refusal("its nesting"))) from None
        except ValueError:
            raise Malformed(f"line {line}", "a number has too many digits.") from None
        yield f"line {line}", value


def _skip_space(text: str, at: int) -> int:
    match = _SPACE.match(text, at)
    return match.end() if match else at
