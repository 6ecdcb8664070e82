"""Questions in JSON and JSON Lines: nested SQuAD, MRQA, Label Studio, Prodigy and flat rows."""

import json
import re
from collections.abc import Iterator
from typing import Any

import ujson

from squadxl.data.readers.columns import Columns, Ranked, explain_missing, values_of
from squadxl.data.readers.formats import label_studio
from squadxl.data.readers.limits import NESTING
from squadxl.data.readers.records import Malformed, RawAnswer, Record, make_record
from squadxl.errors import first_few, quote

_CHILDREN = ("data", "paragraphs", "qas")
_VERDICTS = ("accept", "reject", "ignore")  # Prodigy keeps these under "answer"
_VERDICT_KEYS = ("spans", "_task_hash")
EXTRA_KEYS = (*_CHILDREN, *_VERDICT_KEYS, *label_studio.KEYS, "annotation_id")
_NOT_SPACE = re.compile(r"[^\s\ufeff]")
_START = re.compile(r"\s*(\{|\[\s*([\[{\]\"\d]|$))")
_DECODER = json.JSONDecoder(strict=False)


def json_records(text: str, columns: Columns) -> Iterator[Record]:
    for place, value in json_values(text):
        whole_file = place == "line 1" and isinstance(value, dict) and "data" in value
        yield from tree_records(value, "" if whole_file else place, columns)


def tree_records(
    node: Any, place: str, columns: Columns, above: Ranked | None = None
) -> Iterator[Record]:
    """A question takes its context and title from the nearest object above it that has them."""
    if isinstance(node, list):
        for number, child in enumerate(node):
            yield from tree_records(child, f"{place}[{number}]", columns, above)
        return
    if not isinstance(node, dict):
        raise Malformed(place, f"expected an object with a question, but found {quote(node)}.")
    task = label_studio.is_task(node)
    row = {"id": node.get("id"), **node["data"]} if task else node
    ranked = columns.rank_fields(row, above)
    if "question" in ranked:
        fields = values_of(ranked)
        if "context" not in fields:
            raise Malformed(place, explain_missing("context", "field", columns.seen))
        if isinstance(node.get("detected_answers"), list):
            fields["answers"] = _mrqa_answers(node)
        elif task:
            fields |= label_studio.task_answers(node)
        elif "answers" not in fields:
            fields |= label_studio.row_answers(node)
        yield make_record(_with_verdict(fields, row), place)
    elif children := _children_key(row, place, columns):
        shared: Ranked = {name: ranked[name] for name in ("context", "title") if name in ranked}
        yield from tree_records(row[children], f"{place}.{children}".lstrip("."), columns, shared)
    elif "context" in ranked:
        raise Malformed(place or "line 1", explain_missing("question", "field", row))
    elif set(node) != {"header"}:  # MRQA's first line
        raise Malformed(
            place or "line 1",
            f"there is no question here; the keys are {first_few(row, 12) or 'none'}. Give SQuAD "
            "JSON, or rows with a context and a question; --columns maps other names to them.",
        )


def _children_key(row: dict[str, Any], place: str, columns: Columns) -> str | None:
    """The key of the list in which an object's questions are, at any depth."""

    def holds_questions(value: object) -> bool:
        return isinstance(value, list) and any(
            columns.field_of(str(key)) == "question" or holds_questions(inner)
            for child in value
            if isinstance(child, dict)
            for key, inner in child.items()
        )

    if usual := next((key for key in _CHILDREN if key in row), None):
        return usual
    keys = [key for key, value in row.items() if holds_questions(value)]
    if len(keys) > 1:
        raise Malformed(
            place or "line 1",
            f"several lists hold questions ({first_few(keys)}). Join them, or give each a file.",
        )
    # Only its name can show that an empty list is for questions.
    keys += [key for key in row if row[key] == [] and re.search("qa|question", key.lower())]
    return keys[0] if keys else None


def _with_verdict(fields: dict[str, Any], row: dict[str, Any]) -> dict[str, Any]:
    """Where "answer" is a verdict on "spans", a row that was not accepted is unlabelled."""
    verdict = row.get("answer")
    if verdict not in _VERDICTS or row.keys().isdisjoint(_VERDICT_KEYS):
        return fields
    if verdict != "accept":
        return {field: value for field, value in fields.items() if field != "answers"}
    return (
        fields | {"answers": row.get("spans") or []} if fields.get("answers") == verdict else fields
    )


def _mrqa_answers(question: dict[str, Any]) -> list[Any]:
    """The answers that were found in the context, with their spans, then the other forms."""
    found: list[Any] = []
    texts = []
    for answer in question["detected_answers"]:
        texts.append(answer.get("text") if isinstance(answer, dict) else None)
        match answer:
            case {"text": str(text), "char_spans": [[int(first), int(last)], *_]}:
                found.append(RawAnswer(text, first, last + 1))
            case {"text": text, "char_spans": [[start, _], *_]}:
                found.append({"text": text, "answer_start": start})
            case _:
                found.append(answer)
    listed = question.get("answers")
    return found + [
        text for text in (listed if isinstance(listed, list) else []) if text not in texts
    ]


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
        yield from _parse_one_by_one(text)
    else:
        yield "line 1", whole


def _parse_one_by_one(text: str) -> Iterator[tuple[str, Any]]:
    line, counted, at = 1, 0, 0
    while found := _NOT_SPACE.search(text, at):
        at = found.start()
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
