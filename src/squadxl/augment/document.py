"""Training on whole documents: a paragraph among others of its article, or the wrong text."""

import math
from bisect import bisect
from collections import Counter, defaultdict
from random import Random

from squadxl.augment.edits import edit_context
from squadxl.augment.source import Source
from squadxl.data.examples import Example, contexts_of
from squadxl.errors import SquadxlError
from squadxl.ranges import Chance, Count, Rate, Size, checked

_NEARBY = 50  # paragraphs to each side, which bounds the work where a file has no titles
_SIMILAR_LENGTHS = 10  # contexts to each side, in the order of length
_BREAK = "\n\n"


class Document:
    """Joins the context with other paragraphs of its title, in their order in the file.

    One softmax then spans them all, as in Clark and Gardner's (2018) shared normalisation.

    Args:
        tokens: Paragraphs are added while the context stays within this many tokens.
        confusing: How many are chosen for sharing the most rare stems with the question. The
            others are drawn at random.
        leave_out: The chance that the answer's own paragraph is left out, which makes the
            question unanswerable.
        unanswerable: The chance that an unanswerable question is joined at all. Its label holds
            for its own paragraph alone: another one may answer it.
    """

    uses_vectors = False

    @checked
    def __init__(
        self, *, tokens: Size, confusing: Count, leave_out: Rate, unanswerable: Chance
    ) -> None:
        self.context_tokens, self.confusing = tokens, confusing
        self.leave_out, self.unanswerable = leave_out, unanswerable

    def setup(self, source: Source) -> None:
        self.source = source
        places: dict[str, dict[str, int]] = defaultdict(dict)
        for example in source.examples:
            places[example.title].setdefault(example.context, len(places[example.title]))
        self.articles = {title: list(contexts) for title, contexts in places.items()}
        if all(len(contexts) == 1 for contexts in self.articles.values()):
            raise SquadxlError(
                "augment=document joins paragraphs of one title, and no title has two. Give the "
                "paragraphs of a document the same title, or leave the augmentation out."
            )
        self.places = {e.id: (e.title, places[e.title][e.context]) for e in source.examples}
        self.lengths: dict[str, int] = {}
        self.stems: dict[str, frozenset[int | str]] = {}
        for context in contexts_of(source.examples):
            stems = source.stems_in(context)
            self.lengths[context], self.stems[context] = len(stems), frozenset(stems)
        counts = Counter(stem for stems in self.stems.values() for stem in stems)
        self.idf = {stem: math.log(len(self.stems) / count) for stem, count in counts.items()}

    def __call__(self, example: Example, rng: Random) -> Example | None:
        if not example.answers and rng.random() >= self.unanswerable:
            return None
        title, own = self.places[example.id]
        article = self.articles[title]
        left_out = bool(example.answers) and rng.random() < self.leave_out
        others = [
            index
            for index in range(max(own - _NEARBY, 0), min(own + _NEARBY + 1, len(article)))
            if index != own and not (left_out and _holds_answer(article[index], example))
        ]
        own_length = self.lengths.get(example.context) or len(
            self.source.tokenize(example.context).words
        )
        room, chosen = self.context_tokens - (0 if left_out else own_length), []
        for index in self._in_order_of_choice(example.question, article, others, rng):
            if self.lengths[article[index]] <= room:
                room -= self.lengths[article[index]]
                chosen.append(index)
        if not chosen:
            return None
        chosen.sort()
        if left_out:
            return example._replace(context=_BREAK.join(article[n] for n in chosen), answers=())
        before = "".join(article[n] + _BREAK for n in chosen if n < own)
        after = "".join(_BREAK + article[n] for n in chosen if n > own)
        end = len(example.context)
        return edit_context(example, [(0, 0, before), (end, end, after)])

    def _in_order_of_choice(
        self, question: str, article: list[str], others: list[int], rng: Random
    ) -> list[int]:
        asked = set(self.source.stems_in(question))

        def overlap(index: int) -> float:
            # A set's order differs between processes, and fsum gives one sum in any order.
            return math.fsum(self.idf[stem] for stem in asked & self.stems[article[index]])

        ranked = sorted(others, key=overlap, reverse=True)
        rest = ranked[self.confusing :]
        return ranked[: self.confusing] + rng.sample(rest, len(rest))


class WrongContext:
    """Puts a question to another context of a similar length, which does not hold its answer."""

    def setup(self, source: Source) -> None:
        self.contexts = sorted(filter(str.strip, contexts_of(source.examples)), key=len)

    def __call__(self, example: Example, rng: Random) -> Example | None:
        place = bisect(self.contexts, len(example.context), key=len)
        other = rng.choice(
            self.contexts[max(place - _SIMILAR_LENGTHS, 0) : place + _SIMILAR_LENGTHS]
        )
        if not example.answers or _holds_answer(other, example):
            return None
        return example._replace(context=other, answers=())


def _holds_answer(context: str, example: Example) -> bool:
    return any(gold.casefold() in context.casefold() for gold in example.golds)
