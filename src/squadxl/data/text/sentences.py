"""Where sentences end.

The rule works on tokens, since the tokenizer knows which full stops belong to a word: "Mrs." is
one token, and "UK." is two. Stored models were trained on this rule, so it must not change.
"""

import re
from itertools import pairwise

from squadxl.data.text.languages import ENGLISH

_ENGLISH_STOPS = frozenset(".?!")
# With those of Chinese and Japanese, Arabic, Urdu, Hindi, Armenian, Amharic, Burmese, Khmer and
# Tibetan.
_ALL_STOPS = _ENGLISH_STOPS | frozenset(
    "\u3002\uff0e\uff1f\uff01\uff61\u061f\u06d4\u0964\u0589\u1362\u104b\u17d4\u0f0d"
)
# A full stop, any closing quotes and brackets, and any footnote marks such as [3].
_TEXT_END = re.compile(r"""[.?!\u3002]["'\u201d\u2019)\]]*(\[[^\[\]]{1,20}\])*$""")


def full_stops(language: str) -> frozenset[str]:
    """The tokens that end a sentence."""
    return _ENGLISH_STOPS if language == ENGLISH else _ALL_STOPS


def split_sentences(words: list[str], language: str) -> list[range]:
    """Each sentence, as indices into `words`."""
    stops = full_stops(language)
    ends = [n for n, word in enumerate(words, 1) if word in stops]
    return [range(first, end) for first, end in pairwise([0, *ends, len(words)]) if end > first]


def ends_with_sentence(text: str) -> bool:
    """For the file readers, which run before anything is tokenised."""
    return bool(_TEXT_END.search(text.rstrip()[-200:]))
