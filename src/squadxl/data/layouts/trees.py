"""Layouts made of objects and lists: nested SQuAD, MRQA, and flat rows."""

from collections.abc import Iterator
from typing import Any

from squadxl.data.layouts.records import Malformed, Record, fields_of, make_record
from squadxl.errors import first_few, quote

_CHILDREN = ("data", "paragraphs", "qas")


def tree_records(node: Any, place: str, above: dict[str, Any] | None = None) -> Iterator[Record]:
    """A question takes its context and title from the nearest object above it that has them."""
    above = above or {}
    if isinstance(node, list):
        for number, child in enumerate(node):
            yield from tree_records(child, f"{place}[{number}]", above)
        return
    if not isinstance(node, dict):
        raise Malformed(place, f"expected an object with a question, but found {quote(node)}.")
    fields = fields_of(node)
    children = next((key for key in _CHILDREN if key in node), None)
    if "question" in fields:
        if isinstance(node.get("detected_answers"), list):
            fields["answers"] = _mrqa_answers(node)
        yield make_record(above | fields, place)
    elif children is not None:
        shared = above | {name: fields[name] for name in ("context", "title") if name in fields}
        yield from tree_records(node[children], f"{place}.{children}".lstrip("."), shared)
    elif set(node) != {"header"}:  # MRQA's first line
        raise Malformed(
            place or "line 1",
            f"there is no question here; the keys are {first_few(node, 6) or 'none'}. "
            "Give SQuAD JSON, or rows with a context and a question.",
        )


def _mrqa_answers(question: dict[str, Any]) -> list[Any]:
    """The answers that were found in the context, with their offsets, then the other forms."""
    found = []
    for answer in question["detected_answers"]:
        match answer:
            case {"text": text, "char_spans": [[start, _], *_]}:
                found.append({"text": text, "answer_start": start})
            case _:
                found.append(answer)
    listed = question.get("answers")
    texts = [answer.get("text") for answer in found if isinstance(answer, dict)]
    return found + [
        text for text in (listed if isinstance(listed, list) else []) if text not in texts
    ]
