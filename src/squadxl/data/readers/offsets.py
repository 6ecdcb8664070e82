"""Finding where an answer really starts, when its offset is missing or counted another way."""

import re
import unicodedata
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from squadxl.data.examples import Gold
from squadxl.data.text.cleaning import clean_text
from squadxl.data.text.languages import UNSPACED_CHARACTER
from squadxl.errors import quote

# How wide other tools take a character to be.
_UNITS: dict[str, Callable[[str], int]] = {
    "UTF-16 units": lambda char: 1 + (char > "\uffff"),
    "UTF-8 bytes": lambda char: len(char.encode("utf-8", "surrogatepass")),
}
_LINE_ENDS: dict[str, dict[str, int]] = {
    "": {},
    "CRLF line ends": {"\r": 0, "\n": 2},
    "LF line ends": {"\r": 0},
}
_SPACES = r"[\s\u200b\ufeff]+"
_LONGEST_LOOSE_ANSWER = 1000

# How tokenisers leave text, and what it may have been.
_CUT_WORD = re.compile(r"(?<=\w) (?=n['\u2019]t\b)")
_PIECE = re.compile(
    rf"-[LR][RSC]B-|``|''|{UNSPACED_CHARACTER.pattern}"
    rf"|(?:(?!{UNSPACED_CHARACTER.pattern})\w)+|[^\s\u200b\ufeff]"
)
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_LOOKALIKES = (
    ("``", "''", '"', "\u201c", "\u201d"),
    ("`", "'", "\u2018", "\u2019"),
)


class Located(NamedTuple):
    gold: Gold
    repair: str | None  # how it was found, if not where the file said


class Locator:
    """For the answers of one context."""

    def __init__(self, context: str) -> None:
        self.context = context

    def __call__(self, text: str, claimed: object, end: int | None = None) -> Located:
        start = _as_offset(claimed)
        if start is not None and self.context.startswith(text, start):
            mended = None if isinstance(claimed, int | float) else "the offset was given as text"
            return Located(Gold(text, start), mended)
        if start is not None and end is not None:
            span = self.context[start:end]
            if _letters(span) == _letters(text) != "":
                gold = Gold(span.strip(), start + len(span) - len(span.lstrip()))
                return Located(gold, f"its span is {quote(gold.text)}")
        if start is not None:
            for how, place in self._recount(text, start):
                return Located(Gold(text, place), f"counted in {how}")
        if located := self._in_clean_text(text, start):
            return located
        if found := self._nearest(re.escape(text), start):
            how = self._which_occurrence(found) if start is None else "the nearest occurrence"
            return Located(Gold(text, found.start()), how)
        if len(text) <= _LONGEST_LOOSE_ANSWER:
            for how, loosen in _LOOSENINGS.items():
                for flags in ("", "(?i)"):
                    if found := self._nearest(flags + loosen(text), start):
                        return Located(Gold(found.group(), found.start()), how)
        return Located(Gold(text, None), None)

    @cached_property
    def _clean(self) -> tuple["Locator", Sequence[int]]:
        context, origins = clean_text(self.context)
        return Locator(context), origins

    def _in_clean_text(self, text: str, start: int | None) -> Located | None:
        (locate, origins), (clean, _) = self._clean, clean_text(text)
        if not clean or (clean == text and locate.context == self.context):
            return None
        (found, at), repair = locate(clean, start and bisect_left(origins, start))
        if at is None:
            return None
        first, last = origins[at], origins[at + len(found) - 1]
        gold = Gold(self.context[first : last + 1], first)
        return Located(gold, repair or "other invisible characters or ligatures")

    def _recount(self, text: str, start: int) -> Iterator[tuple[str, int]]:
        for how, counts in self._counts.items():
            place = bisect_left(counts, start)
            if start in counts[place : place + 1] and self.context.startswith(text, place):
                yield how, place

    @cached_property
    def _counts(self) -> dict[str, Sequence[int]]:
        """Each character's offset, in each way that other tools count."""
        counts: dict[str, Sequence[int]] = {}
        units: dict[str, Callable[[str], int]] = {"": len}
        units |= {} if self.context.isascii() else _UNITS
        line_ends = _LINE_ENDS if "\n" in self.context else {"": {}}
        alphabet = set(self.context)
        for ends, special in line_ends.items():
            for unit, width in units.items():
                if how := " and ".join(filter(None, (unit, ends))):
                    widths = {char: width(char) for char in alphabet} | special
                    offsets = accumulate(map(widths.__getitem__, self.context), initial=0)
                    counts[how] = array("q", offsets)
        if indent := len(self.context) - len(self.context.lstrip()):
            counts["the trimmed context"] = range(-indent, len(self.context) - indent)
        return counts

    def _nearest(self, pattern: str, start: int | None) -> re.Match[str] | None:
        """Whole words are preferred, so that "art" is not found inside "party"."""
        return min(
            re.finditer(pattern, self.context),
            key=lambda found: (
                not self._is_whole(*found.span()),
                abs(found.start() - (start or 0)),
            ),
            default=None,
        )

    def _which_occurrence(self, first: re.Match[str]) -> str:
        """So that a user can tell a sure place from a guess."""
        wholes = [self._is_whole(*each.span()) for each in first.re.finditer(self.context)]
        count = sum(wholes) or len(wholes)
        return f"the first of {count} occurrences" if count > 1 else "the only occurrence"

    def _is_whole(self, start: int, end: int) -> bool:
        edges = (self.context[at - 1 : at + 1] for at in (start, end) if at)
        return not any(len(edge) == 2 and edge.isalnum() for edge in edges)


def _as_offset(claimed: object) -> int | None:
    if isinstance(claimed, str):
        try:
            claimed = float(re.sub(r",0{1,2}$", "", claimed.strip()))  # a spreadsheet's 14,0
        except ValueError:
            return None
    if isinstance(claimed, bool) or not isinstance(claimed, int | float):
        return None
    return int(claimed) if 0 <= claimed < 10**12 else None


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.casefold())))


def _either_form(word: str, *others: str) -> str:
    forms = [word, *(unicodedata.normalize(form, word) for form in ("NFC", "NFD")), *others]
    return f"(?:{'|'.join(map(re.escape, dict.fromkeys(forms)))})"


def _respaced(text: str) -> str:
    words = [word for word in re.split(_SPACES, text) if word]
    return _SPACES.join(map(_either_form, words)) or "(?!)"


def _detokenised(text: str) -> str:
    """Spaces may come or go beside punctuation, but "now here" is not "nowhere"."""
    pattern, after_word = "", False
    for piece in _PIECE.findall(_CUT_WORD.sub("", unicodedata.normalize("NFC", text))):
        is_word = piece[0].isalnum() and not UNSPACED_CHARACTER.match(piece)
        if pattern:
            pattern += _SPACES if is_word and after_word else f"(?:{_SPACES})?"
        others = [form for forms in _LOOKALIKES if piece in forms for form in forms]
        pattern += _either_form(piece, _BRACKETS.get(piece, piece), *others)
        after_word = is_word
    return pattern or "(?!)"


_LOOSENINGS = {
    "other spacing, case or accents": _respaced,
    "other spacing or quotes, as a tokeniser leaves them": _detokenised,
}
