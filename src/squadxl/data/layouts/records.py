"""One question as a file gave it, in whatever layout, and the names its fields go by."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from squadxl.errors import quote

_NAMES = {
    "context": ("context", "passage", "paragraph"),
    "question": ("question", "questiontext", "query"),
    "id": ("id", "qid", "questionid"),
    "title": ("title",),
    "answers": ("answers", "answer", "answertext", "answerstext"),
    "start": ("answerstart", "answersanswerstart", "start"),
    "impossible": ("isimpossible",),
}
_FIELDS = {name: field for field, names in _NAMES.items() for name in names}
_TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False, "": False}


class Malformed(Exception):
    """A fault at one place in a file. The reader adds the file's name."""

    def __init__(self, place: str, cause: str) -> None:
        super().__init__(f"{place}: {cause}")


class Claim(NamedTuple):
    """An answer, and where the file says that it starts."""

    text: str
    start: object


class Record(NamedTuple):
    place: str
    id: str | None
    title: str
    question: str
    context: str
    answers: list[Claim] | None
    impossible: bool | None  # None where the file does not say
    is_question: bool = True  # False for a table's row of totals or units


@lru_cache(maxsize=1024)
def field_of(name: str) -> str | None:
    """The field that a key or a column heading stands for, whatever its case and spacing."""
    return _FIELDS.get(re.sub(r"[\W_]", "", name).lower())


def fields_of(row: Mapping[Any, Any]) -> dict[str, Any]:
    """Where a row has two names for one field, its usual name wins."""
    fields = {field: value for key, value in row.items() if (field := field_of(str(key)))}
    return fields | {
        field: row[field] for field in ("context", "question", "id", "answers") if field in row
    }


def make_record(fields: Mapping[str, Any], place: str) -> Record:
    given_id = fields.get("id")
    impossible = _truth(fields.get("impossible"), place)
    answers = (
        _claims(fields["answers"], fields.get("start"), place) if "answers" in fields else None
    )
    return Record(
        place=place,
        id=None if given_id in (None, "") else as_text(given_id, "id", place),
        title=title if isinstance(title := fields.get("title"), str) else "",
        question=_required(fields, "question", place),
        context=_required(fields, "context", place),
        answers=[] if answers is None and impossible else answers,
        impossible=impossible,
    )


def as_text(value: object, what: str, place: str) -> str:
    """Tools write the id 7 or the answer 1854 as a number."""
    if isinstance(value, str):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value).removesuffix(".0")
    raise Malformed(place, f"the {what} must be text, but it is {quote(value)}.")


def _required(fields: Mapping[str, Any], field: str, place: str) -> str:
    if field not in fields:
        raise Malformed(place, f"there is no {field} field. Each question needs one.")
    return "" if fields[field] is None else as_text(fields[field], field, place)


def _truth(value: object, place: str) -> bool | None:
    if value is None or value == "":
        return None
    word = str(value).strip().lower().removesuffix(".0")
    if word not in _TRUTHS:
        raise Malformed(place, f"is_impossible must be true or false, but it is {quote(value)}.")
    return _TRUTHS[word]


def _claims(answers: object, start: object, place: str) -> list[Claim] | None:
    """From a list of objects, an object of lists, a list of texts, or one text."""
    if answers is None:
        return None
    if isinstance(answers, dict):
        if answers and "text" not in answers:
            raise Malformed(place, "an answer has no text field.")
        answers, start = answers.get("text", []), answers.get("answer_start", answers.get("start"))
    if not isinstance(answers, list):
        answers = [] if answers is None else [answers]
    starts = start if isinstance(start, list) else [start]
    claims = []
    for number, answer in enumerate(answers):
        if isinstance(answer, dict | list):
            claims += _claims(answer, None, place) or []
        else:
            at = starts[number] if number < len(starts) else None
            claims.append(Claim(as_text(answer, "answer", place), at))
    return [claim for claim in claims if claim.text.strip()]
