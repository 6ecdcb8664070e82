"""One question as a file gave it, in whatever layout."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeGuard

from squadxl.data.examples import mapping_advice
from squadxl.errors import first_few, quote

_TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False, "": False}
# The keys of an answer that is an object, best first.
_TEXT_KEYS = ("text", "value", "answer_text", "answer")
_START_KEYS = ("answer_start", "start", "start_offset")
_END_KEYS = ("answer_end", "end", "end_offset")
_UNSUBMITTED = ("discarded", "draft", "pending")  # an answer's status

Fault = tuple[str, str]  # the kind of a problem, and its detail


class Malformed(Exception):
    """A fault at one place in a file. The reader adds the file's name."""

    def __init__(self, place: str, cause: str) -> None:
        super().__init__(f"{place}: {cause}")


class RawAnswer(NamedTuple):
    """An answer, and where the file says that it is."""

    text: str
    start: object
    end: int | None = None  # one past its last character


class Record(NamedTuple):
    place: str
    id: str | None
    title: str
    question: str
    context: str
    answers: list[RawAnswer] | None
    impossible: bool | None  # None where the file does not say
    is_question: bool = True  # False for a table's row of totals or units
    faults: tuple[Fault, ...] = ()


def make_record(fields: Mapping[str, Any], place: str) -> Record:
    """`fields` has a question and a context."""
    impossible = _truth(fields.get("impossible"), place)
    context = as_text(fields["context"], "context", place)
    faults: tuple[Fault, ...] = ()
    if context.strip().isdecimal():
        advice = f"if the passage is elsewhere, {mapping_advice('context')}"
        faults += (("the context is a number", f"{quote(context)}; {advice}"),)
    answers: list[RawAnswer] | None = [] if impossible else None
    given = fields.get("answers")
    unsubmitted = isinstance(given, list) and given and all(map(_is_unsubmitted, given))
    if "answers" in fields and not unsubmitted:
        listed = [given] if _is_lone_range(given, context) else given
        answers = _raw_answers(listed, fields.get("start"), context, place)
        if is_missing(given) and not impossible:
            faults += (("missing value taken as no answer", quote(given)),)
    return Record(
        place=place,
        id=as_text(fields.get("id"), "id", place) or None,
        title=title if isinstance(title := fields.get("title"), str) else "",
        question=as_text(fields["question"], "question", place),
        context=context,
        answers=answers,
        impossible=impossible,
        faults=faults,
    )


def is_missing(value: object) -> bool:
    """pandas writes NaN where others write null."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def as_text(value: object, what: str, place: str) -> str:
    """Tools write the id 7 or the answer 1854 as a number."""
    if isinstance(value, str):
        return value
    if is_missing(value):
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value).removesuffix(".0")
    raise Malformed(place, f"the {what} must be text, but it is {quote(value)}.")


def _truth(value: object, place: str) -> bool | None:
    if is_missing(value) or value == "":
        return None
    word = str(value).strip().lower().removesuffix(".0")
    if word not in _TRUTHS:
        raise Malformed(place, f"is_impossible must be true or false, but it is {quote(value)}.")
    return _TRUTHS[word]


def _raw_answers(answers: object, start: object, context: str, place: str) -> list[RawAnswer]:
    """From one answer or a list of them: texts, character ranges, or objects that hold either."""
    if _is_unsubmitted(answers):
        return []
    if isinstance(answers, dict):
        start, end = (_first(answers, keys) for keys in (_START_KEYS, _END_KEYS))
        text = _first(answers, _TEXT_KEYS)
        if text is None and _is_range([start, end]):
            text = [[start, end]]
        elif answers and answers.keys().isdisjoint(_TEXT_KEYS):
            raise Malformed(
                place,
                f"an answer has no text; its keys are {first_few(answers, 12)}. Rename the one "
                "that holds it to text, or give start and end in characters.",
            )
        answers = text
    starts = start if isinstance(start, list) else [start]
    found = []
    for number, answer in enumerate(answers if isinstance(answers, list) else [answers]):
        if isinstance(answer, RawAnswer):
            found.append(answer)
        elif _is_range(answer):
            first, end = answer[:2]
            if not 0 <= first < end <= len(context):
                raise Malformed(
                    place,
                    f"the answer {quote(answer)} is no range of its context's {len(context):,} "
                    "characters. Give the answer's text, or its start and one past its end.",
                )
            found.append(RawAnswer(context[first:end], first, end))
        elif isinstance(answer, dict | list):
            found += _raw_answers(answer, None, context, place)
        else:
            at = starts[number] if number < len(starts) else None
            found.append(
                RawAnswer(as_text(answer, "answer", place), None if is_missing(at) else at)
            )
    return [each for each in found if each.text.strip()]


def _first(answer: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((answer[key] for key in keys if answer.get(key) is not None), None)


def _is_unsubmitted(answer: object) -> bool:
    return isinstance(answer, dict) and answer.get("status") in _UNSUBMITTED


def _is_range(value: object) -> TypeGuard[Sequence[int]]:
    """[start, end], or [start, end, label]."""
    match value:
        case [int(), int()] | [int(), int(), str()]:
            return True
    return False


def _is_lone_range(answers: object, context: str) -> bool:
    """[3, 12] is two answers if the context has both numbers."""
    return (
        _is_range(answers)
        and 0 <= answers[0] < answers[1] <= len(context)
        and not all(re.search(rf"\b{number}\b", context) for number in answers[:2])
    )
