"""A context cut down to the sentences that matter, which take less time to read."""

import math
import re
from collections import Counter
from itertools import pairwise
from random import Random

from squadxl.augment.edits import answer_spans, edit_context
from squadxl.augment.source import Source
from squadxl.data.examples import Example
from squadxl.ranges import Size, checked

# Not after an initial or "Dr.". Cuts fall on spaces, so that every word keeps its tokens.
_SENTENCE_END = re.compile(r"""[.?!](?<![A-Z].)(?<![A-Z]\w.)["')\]]*\s+(?=[A-Z"])""")
_STEM = re.compile(r"(\w{1,5})\w*")
_COMMON = 4  # nats: a word that is more probable than this counts for nothing


class Crop:
    """Keeps `sentences` sentences: the answer's, and then those most like the question.

    These are the hard alternatives to the answer. An unanswerable question keeps as many, so that
    the length says nothing of the label.
    """

    english_only = True

    @checked
    def __init__(self, *, sentences: Size) -> None:
        self.sentences = sentences

    def setup(self, source: Source) -> None:
        counts: Counter[str] = Counter()
        for word, count in source.counts.items():
            counts.update(dict.fromkeys(_stems(word), count))
        total = source.counts.total()
        self.rarity = {stem: max(math.log(total / n) - _COMMON, 0) for stem, n in counts.items()}

    def __call__(self, example: Example, rng: Random) -> Example | None:
        text, asked, answers = example.context, _stems(example.question), answer_spans(example)
        ends = [found.end() for found in _SENTENCE_END.finditer(text)]

        def has_answer(sentence: tuple[int, int]) -> bool:
            return any(start < sentence[1] and end > sentence[0] for start, end in answers)

        def worth(sentence: tuple[int, int]) -> tuple[bool, float, float]:
            shared = asked & _stems(text[slice(*sentence)])
            # A set's order differs between processes, and fsum gives one sum in any order.
            overlap = math.fsum(self.rarity.get(stem, 0) for stem in shared)
            return has_answer(sentence), overlap, rng.random()

        ranked = sorted(pairwise([0, *ends, len(text)]), key=worth, reverse=True)
        cut = [(*each, "") for each in ranked[self.sentences :] if not has_answer(each)]
        return edit_context(example, cut) if cut else None


def _stems(text: str) -> set[str]:
    return set(_STEM.findall(text.lower()))
