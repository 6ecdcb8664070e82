"""Which of a file's keys or columns holds which part of a question."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from squadxl.data.examples import mapping_advice
from squadxl.errors import SquadxlError, first_few, quote

# The usual name of each field comes first.
_NAMES = {
    "context": ("context", "passage", "paragraph"),
    "question": ("question", "questiontext", "query"),
    "id": ("id", "qid", "questionid"),
    "title": ("title",),
    "answers": ("answers", "answer", "answertext", "answerstext"),
    "start": ("answerstart", "answersanswerstart", "start"),
    "impossible": ("isimpossible",),
}
# Of two names for one field, that of the lower rank wins.
_GIVEN, _EXACT, _USUAL, _OTHER, _LAST_RESORT, _NOT_TEXT = range(6)


class Meaning(NamedTuple):
    field: str
    rank: int


_MEANINGS = {
    name: Meaning(field, _USUAL if name == names[0] else _OTHER)
    for field, names in _NAMES.items()
    for name in names
}

Ranked = dict[str, tuple[int, Any]]  # each field's value, after the rank of its name


def simplify(name: str) -> str:
    """A name without its case, spacing and punctuation."""
    return re.sub(r"[\W_]", "", name).lower() or name


class Columns:
    """For one file. `given` maps fields to the file's own names, as in {"context": "review"}."""

    def __init__(self, given: Mapping[str, str] | None = None) -> None:
        self._given = {field: str(name) for field, name in (given or {}).items()}
        self._meanings = _MEANINGS | {"text": Meaning("context", _LAST_RESORT)}
        self._seen: dict[str, Meaning | None] = {}
        for field, name in self._given.items():
            if simplify(field) not in _MEANINGS:
                raise SquadxlError(
                    f"--columns or data.columns has {quote(f'{field}={name}')}. Write FIELD=NAME, "
                    "where FIELD is context, question, answer, answer_start, id, title or "
                    "is_impossible, and NAME is what the file calls it."
                )
            self._meanings[simplify(name)] = Meaning(_MEANINGS[simplify(field)].field, _GIVEN)

    @property
    def seen(self) -> list[str]:
        """Every name that the file has used so far."""
        return list(self._seen)

    @property
    def absent(self) -> list[str]:
        """The given names that the file has not used."""
        seen = set(map(simplify, self._seen))
        return [name for name in self._given.values() if simplify(name) not in seen]

    def field_of(self, name: str) -> str | None:
        meaning = self._meanings.get(simplify(name))
        return meaning.field if meaning else None

    def meaning_of(self, name: str) -> Meaning | None:
        if name not in self._seen:
            meaning = self._meanings.get(simplify(name))
            exact = meaning == (name, _USUAL)
            self._seen[name] = Meaning(name, _EXACT) if exact else meaning
        return self._seen[name]

    def rank_fields(self, row: Mapping[Any, Any], above: Ranked | None = None) -> Ranked:
        """The fields of `row`, and those of the objects above it that it does not replace."""
        fields = dict(above or {})
        for name, value in row.items():
            if meaning := self.meaning_of(str(name)):
                field, rank = meaning
                # "paragraph": 3 is a number beside the context, not the context.
                if rank >= _OTHER and field in ("context", "question") and not _is_text(value):
                    rank = _NOT_TEXT
                if field not in fields or rank <= fields[field][0]:
                    fields[field] = rank, value
        return fields

    def width(self, header: list[str], *fields: str) -> int:
        """How many cells a row needs to reach the columns that hold these fields."""
        ranked = self.rank_fields({name: name for name in header})
        return max((header.index(ranked[f][1]) + 1 for f in fields if f in ranked), default=0)

    def rivals(self, header: list[str]) -> tuple[str, list[str]] | None:
        """A field that two columns have an equal claim to, and those columns."""
        meanings = [self.meaning_of(name) for name in header]
        for field in _NAMES:
            ranks = [each.rank for each in meanings if each and each.field == field]
            best = Meaning(field, min(ranks, default=_NOT_TEXT))
            if meanings.count(best) > 1:
                return field, [n for n, each in zip(header, meanings, strict=True) if each == best]
        return None


def values_of(fields: Ranked) -> dict[str, Any]:
    return {field: value for field, (_, value) in fields.items()}


def explain_missing(field: str, what: str, found: Iterable[str]) -> str:
    return (
        f"there is no {field} {what}; the {what}s are {first_few(found, 30) or 'none'}. "
        f"If one of them holds it, {mapping_advice(field)}."
    )


def _is_text(value: object) -> bool:
    return isinstance(value, str) and not value.strip().isdecimal()
