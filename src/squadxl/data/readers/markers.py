"""Words that a file gives as an answer to mean that there is none."""

import re
from collections.abc import Collection

from squadxl.data.readers.columns import simplify
from squadxl.data.readers.records import RawAnswer, Record
from squadxl.data.text.sentences import ends_with_sentence

# As QuAC, SubjQA and converters of other data sets write them.
_MARKERS = {"cannotanswer", "answernotfound", "noanswer", "unanswerable", "notanswerable"}
# As pandas, R and spreadsheets write a missing value.
MISSING = {"nan", "NaN", "NA", "N/A", "n/a", "<NA>", "#N/A", "null", "NULL", "None"}
_LEAST_CONTEXTS = 3  # that must end in one word, for an unknown word to be taken as a marker


def appended_word(contexts: Collection[str]) -> str | None:
    """The word that stands after the last sentence of every context, if there is one."""
    texts = [context.rstrip() for context in contexts if context.strip()]
    if len(texts) < _LEAST_CONTEXTS:
        return None
    word = texts[0].split()[-1]
    if ends_with_sentence(word) or not all(text.endswith(word) for text in texts):
        return None
    apart = sum(ends_with_sentence(text.removesuffix(word)) for text in texts)
    return word if 2 * apart > len(texts) else None


def find_markers(record: Record, appended: str | None) -> list[RawAnswer]:
    return [each for each in record.answers or () if _is_marker(each, record.context, appended)]


def _is_marker(answer: RawAnswer, context: str, appended: str | None) -> bool:
    text = answer.text.strip()
    if text == appended:
        # The word may be a real answer where it stands earlier in the context.
        at, body = answer.start, context.rstrip().removesuffix(text)
        return not (isinstance(at, int) and 0 <= at < len(body) and body.startswith(text, at))
    if text in MISSING:
        if isinstance(answer.start, int) and context.startswith(text, answer.start):
            return False
        return not re.search(rf"(?<!\w){text}(?!\w)", context, re.IGNORECASE)
    if len(text) > 20 or simplify(text) not in _MARKERS:
        return False
    if text.isupper() or text[0] in "<[" or text.lower() not in context.lower():
        return True
    before = context.rstrip().removesuffix(text)
    return text not in before and ends_with_sentence(before)
