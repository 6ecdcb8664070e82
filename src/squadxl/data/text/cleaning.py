"""Undoing what PDFs, web pages and the caps lock key do to words."""

import re
import unicodedata
from collections.abc import Sequence

# Controls, the soft hyphen, zero-width characters, direction marks and tags.
_INVISIBLE = (
    r"\x01-\x08\x0e-\x1b\x7f\xad\u034f\u061c\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufeff"
    r"\U000e0000-\U000e007f"
)
_WORD_IN_CAPITALS = re.compile(r"(?<!\S)[A-Z\u00c0-\u052f]{2}")
INVISIBLE_CHARACTER = re.compile(f"[{_INVISIBLE}]")
# With Arabic's positional forms, which PDFs hold in place of its letters.
_LIGATURES = {
    chr(code): letters
    for code in (0x132, 0x133, *range(0xFB00, 0xFDFC), *range(0xFE70, 0xFEFD))
    if (letters := unicodedata.normalize("NFKC", chr(code))).isalpha()
}
_TYPESETTING = re.compile(
    f"[{_INVISIBLE}{''.join(_LIGATURES)}]"
    # Joiners are spelling in Arabic, Indic and Mongolian scripts.
    r"(?<![\u0600-\u0dff\u1000-\u109f\u1780-\u18af\ufb50-\ufdff\ufe70-\ufefc][\u200c\u200d])"
    # A zero-width space ends a word in Thai, Lao, Tibetan, Burmese and Khmer.
    r"(?<![\u0e00-\u109f\u1780-\u17ff]\u200b)"
)


def clean_text(text: str) -> tuple[str, Sequence[int]]:
    """The text as it is read, and each character's offset in `text`.

    Invisible characters go, ligatures are spelled out, and lines in capitals are lower-cased.
    """
    text = "\n".join(map(_without_capitals, text.split("\n")))
    if not _TYPESETTING.search(text):
        return text, range(len(text))
    parts = list(text)
    for found in _TYPESETTING.finditer(text):
        parts[found.start()] = _LIGATURES.get(found[0], "")
    return "".join(parts), [at for at, part in enumerate(parts) for _ in part]


def _without_capitals(line: str) -> str:
    """A word or two in capitals are more likely abbreviations."""
    # isupper() overlooks the letters of scripts that have no case.
    shouts = line.isupper() and all(map(str.isupper, filter(str.isalpha, line)))
    if shouts and len(_WORD_IN_CAPITALS.findall(line)) >= 3:
        return "".join(char.lower()[0] for char in line)  # a few letters would grow
    return line
