"""The words of an answer that count: by SQuAD's script for English, and by MLQA's for the rest."""

import re
import string
import unicodedata

from squadxl.data.text.cleaning import clean_text
from squadxl.data.text.languages import ENGLISH, UNSPACED_CHARACTER, find_language

_NO_ASCII_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = {
    "ar": re.compile("\u0627\u0644"),  # wherever it stands in a word, as in MLQA's script
    "de": re.compile(r"\b(?:ein|eine|einen|einem|eines|einer|der|die|das|den|dem|des)\b"),
    "en": re.compile(r"\b(?:a|an|the)\b"),
    "es": re.compile(r"\b(?:un|una|unos|unas|el|la|los|las)\b"),
    "vi": re.compile(r"\b(?:của|là|cái|chiếc|những)\b"),
}


def normalise(text: str, language: str = ENGLISH) -> list[str]:
    text, _ = clean_text(text.replace("\u200b", ""))
    text = text.lower().translate(_NO_ASCII_PUNCTUATION)
    if language != ENGLISH:
        text = "".join(char for char in text if unicodedata.category(char)[0] != "P")
    if language in _ARTICLES:
        text = _ARTICLES[language].sub(" ", text)
    if find_language(language).by_character:
        text = UNSPACED_CHARACTER.sub(r" \g<0> ", text)
    return text.split()
