"""The languages that `data.language` can name, and how each is written."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from squadxl.errors import SquadxlError, quote

ENGLISH, ANY_LANGUAGE = "en", "xx"

_SAMPLED_CHARS = 5000
# They are a quarter of English prose, and a few percent of Dutch, which shares the most.
_COMMONEST = re.compile("the|of|and|to|is|was|that|for|with|by|it|are|you")

_UNSPACED_BLOCKS = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan; Burmese; Khmer
    "\u3005-\u3007\u3040-\u312f\u31f0-\u31ff\uff66-\uff9f"  # kana, bopomofo, iteration marks
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Han
    "\u1100-\u11ff\uac00-\ud7a3"  # Hangul has spaces, but answers end inside its words
)
_MARKS = "".join(
    char
    for char in map(chr, [*range(0x0E00, 0x10A0), *range(0x1780, 0x1800)])
    if unicodedata.category(char) in ("Mn", "Mc")
)
_JOINERS = "\u1160-\u11ff\u3099\u309a\uff9e\uff9f\ufe00-\ufe0f\U000e0100-\U000e01ef"
# One character of a script without spaces, with the marks that are written on it.
UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED_BLOCKS}][{_MARKS}{_JOINERS}]*")

_STEMMERS = {
    "ar": "arabic", "ca": "catalan", "cs": "czech", "da": "danish", "de": "german",
    "el": "greek", "en": "english", "es": "spanish", "et": "estonian", "eu": "basque",
    "fa": "persian", "fi": "finnish", "fr": "french", "ga": "irish", "hi": "hindi",
    "hu": "hungarian", "hy": "armenian", "id": "indonesian", "it": "italian",
    "lt": "lithuanian", "nb": "norwegian", "ne": "nepali", "nl": "dutch", "nn": "norwegian",
    "pl": "polish", "pt": "portuguese", "ro": "romanian", "ru": "russian", "sr": "serbian",
    "sv": "swedish", "ta": "tamil", "tr": "turkish", "uk": "ukrainian",
}  # fmt: skip
_UNSTEMMED = (
    "af am az bg bn dsb fo gd grc gu he hr hsb is kn ky la lb lg lij lv mk ml mr ms sa si sk sl "
    "sq te ti tl tn tt ur yo"
)
_BY_CHARACTER = "bo ja km ko lo my th xx zh"  # xx is spaCy's code for any language


class Language(NamedTuple):
    code: str
    rules: str  # the spaCy language that splits words
    stemmer: str | None = None  # Snowball's name for it
    by_character: bool = False  # whether scripts without spaces are split into characters


# spaCy's own rules for ja, ko, th and vi need other packages.
_LANGUAGES = {
    **{code: Language(code, code, stemmer) for code, stemmer in _STEMMERS.items()},
    **{code: Language(code, code) for code in _UNSTEMMED.split()},
    **{code: Language(code, "xx", by_character=True) for code in _BY_CHARACTER.split()},
    "vi": Language("vi", "xx"),
}


def find_language(code: str) -> Language:
    if code not in _LANGUAGES:
        raise SquadxlError(
            f"The language {quote(code)} is not known. Give data.language or --language one of "
            f"{', '.join(sorted(_LANGUAGES))}. xx suits any other language, or a mix."
        )
    return _LANGUAGES[code]


def find_unspaced(texts: Iterable[str]) -> str | None:
    """The first of the texts that is largely in a script without spaces."""
    for text in texts:
        count = 0 if text.isascii() else len(UNSPACED_CHARACTER.findall(text, 0, _SAMPLED_CHARS))
        # English that quotes a few names stays below both.
        if count >= 8 and 3 * count > min(len(text), _SAMPLED_CHARS):
            return text
    return None


def refuse_unspaced(texts: Iterable[str], remedy: str) -> None:
    if (text := find_unspaced(texts)) is not None:
        raise SquadxlError(
            f"The text {quote(text, 30)} is in a script without spaces, so whole phrases would be "
            f"read and scored as one word. {remedy}"
        )


def looks_english(texts: Sequence[str]) -> bool:
    """True for too little text to tell."""
    sample = " ".join(text[:_SAMPLED_CHARS] for text in texts[:: len(texts) // 200 + 1])
    words = re.findall(r"[^\W\d_]{2,}", sample.lower())
    common = [word for word in words if _COMMONEST.fullmatch(word)]
    return len(words) < 100 or len(common) > 0.06 * len(words)
