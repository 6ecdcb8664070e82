"""A sentence that shares the question's words and does not answer it (Jia and Liang 2017)."""

from random import Random

from squadxl.augment import english
from squadxl.augment.edits import answer_spans, edit_context
from squadxl.augment.phrases import Parser, Passage, is_content, kind_of
from squadxl.augment.questions import RealQuestions, capitalised, find_wh_phrase
from squadxl.augment.source import Source
from squadxl.data.examples import Example
from squadxl.data.text.lexicon import is_number, is_year
from squadxl.ranges import Share, checked

_LONGEST_ANSWER, _TRIES = 4, 8


class Distractor:
    """Restates the question about something else, with another question's answer, in the context.

    The new sentence goes between any two others.

    Args:
        change: The chance that each name, number and word with an opposite is changed. One always
            is, and a question with none of these has a noun changed.
    """

    english_only = True
    keeps_answerable = True

    @checked
    def __init__(self, *, change: Share) -> None:
        self.change = change

    def setup(self, source: Source) -> None:
        self.source = source
        self.parse, self.real = source.shared(Parser), source.shared(RealQuestions)
        self.answers = [
            asked
            for some in self.real.by_kind.values()
            for asked in some
            if len(asked.answer) <= _LONGEST_ANSWER
        ]
        self.by_wh_phrase: dict[tuple[str, ...], list[list[str]]] = {}
        for wh_phrase, answer in self.answers:
            for key in {tuple(wh_phrase), (wh_phrase[0],)}:
                self.by_wh_phrase.setdefault(key, []).append(answer)
        words = sorted(source.counts)
        self.years = [word for word in words if is_year(word)]
        self.numbers = [word for word in words if is_number(word) and not is_year(word)]
        self.names = [word for word in words if word.istitle() and not source.counts[word.lower()]]

    def __call__(self, example: Example, rng: Random) -> Example | None:
        question = self.parse(example.question)
        if (wh_phrase := find_wh_phrase(question.tokens.words)) is None:
            return None
        words = self._about_something_else(question, wh_phrase, rng)
        answer = self._wrong_answer(example, question.tokens.words, wh_phrase, rng)
        if words is None or answer is None:
            return None
        sentence = " ".join(_state(words, wh_phrase, answer, rng)) + " ."
        passage, spans = self.parse.cached(example.context), answer_spans(example)
        gaps = [passage.tokens.span(each.start, each.stop)[0] for each in passage.sentences]
        gaps = [gap for gap in gaps if example.context[gap - 1 : gap].isspace() or gap == 0]
        gaps = [gap for gap in gaps if not any(start < gap < end for start, end in spans)]
        at = rng.choice([*gaps, len(example.context)])
        text = f" {sentence}" if at == len(example.context) else f"{sentence} "
        return edit_context(example, [(at, at, text)])

    def _about_something_else(
        self, question: Passage, wh_phrase: range, rng: Random
    ) -> list[str] | None:
        words = [*question.tokens.words]
        groups = [range(p.first, p.stop) for p in question.phrases if p.kind != "common"]
        groups += [range(n, n + 1) for n, word in enumerate(words) if word in english.ANTONYMS]
        for nouns in (False, True):
            if nouns:
                groups = [range(p.first, p.stop) for p in question.phrases if p.kind == "common"]
            groups = [
                group
                for group in groups
                if group.stop > wh_phrase.stop or group.stop <= wh_phrase.start
            ]
            rng.shuffle(groups)
            chosen = [g for n, g in enumerate(groups) if n == 0 or rng.random() < self.change]
            for index in (index for group in chosen[: 2 if nouns else None] for index in group):
                words[index] = self._other(question.tokens.words[index], rng)
            if words != question.tokens.words:
                return words
        return None

    def _other(self, word: str, rng: Random) -> str:
        if word in english.ANTONYMS:
            return english.ANTONYMS[word]
        if not is_content(word):
            return word
        if is_number(word):
            return rng.choice((self.years if is_year(word) else self.numbers) or [word])
        if word.islower():  # its neighbours may be synonyms, which would answer the question
            return rng.choice(self.real.fillers or [word])
        near = [other for other in self.source.neighbours(word) if other[:4] != word[:4]]
        return rng.choice(near or self.names or [word])

    def _wrong_answer(
        self, example: Example, words: list[str], wh_phrase: range, rng: Random
    ) -> list[str] | None:
        key = tuple(word.lower() for word in words[wh_phrase.start : wh_phrase.stop])
        pool = self.by_wh_phrase.get(key, [])
        pool = pool if len(pool) >= _TRIES else self.by_wh_phrase.get(key[:1], [])
        right = self.source.answer_words(example)
        taken = {word.lower() for word in right + words if is_content(word)}
        drawn = rng.choices(pool, k=_TRIES) if pool else []
        wrong = [answer for answer in drawn if taken.isdisjoint(map(str.lower, answer))]
        alike = [answer for answer in wrong if right and kind_of(answer) == kind_of(right)]
        return next(iter(alike or wrong), None)


def _state(words: list[str], wh_phrase: range, answer: list[str], rng: Random) -> list[str]:
    """The question's words in the order of a statement."""
    before, after = words[: wh_phrase.start], words[wh_phrase.stop :]
    after = [word for word in after if word not in ("?", ".")]
    wh, noun = words[wh_phrase.start].lower(), words[wh_phrase.start + 1 : wh_phrase.stop]
    if wh in ("what", "which") and noun and rng.random() < 0.5:
        answer = ["the", *noun, "of", *answer] if rng.random() < 0.5 else [*answer, *noun]
    verb = next((n for n, word in enumerate(after[:4]) if word in english.AUXILIARIES), None)
    fronted = all(word.lower() in english.PREPOSITIONS for word in before)
    if fronted and verb is not None and _has_subject(after[verb + 1 :], after[verb], rng):
        link = [word.lower() for word in before]
        if not link and wh in ("when", "where"):
            link = ["in"]
        clause = after[verb + 1 :]
        if after[verb] not in english.DO:
            ends = (
                n for n, word in enumerate(clause) if n and word.islower() and word.endswith("ed")
            )
            clause.insert(next(ends, len(clause)), after[verb])
        stated = [*clause, *link, *answer, *after[:verb]]
    else:
        stated = [*before, *answer, *after]
    return capitalised(stated)


def _has_subject(clause: list[str], auxiliary: str, rng: Random) -> bool:
    """Whether the clause's own subject follows its auxiliary, as in "what did Smith build"."""
    if auxiliary in english.DO:
        return True
    # "Who was the king" reads as well either way round.
    return bool(clause) and not clause[0].endswith("ed") and rng.random() < 0.7
