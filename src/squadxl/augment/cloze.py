"""Questions made from a paragraph's own sentences."""

from bisect import bisect
from random import Random

from squadxl.augment import english
from squadxl.augment.phrases import Kind, Parser, Passage, Phrase, is_content
from squadxl.augment.questions import RealQuestions, as_question, capitalised
from squadxl.augment.source import Source
from squadxl.data.examples import Example, Gold
from squadxl.ranges import NonNegative, Rate, checked

_WEIGHTS: dict[Kind, float] = {"date": 3, "number": 2.5, "name": 2, "common": 0.7}
_WH_PHRASES: dict[Kind, tuple[str, ...]] = {
    "date": ("when", "when", "what year"),
    "number": ("how many", "how many", "how much"),
    "name": ("who", "what", "where", "which"),
    "common": ("what",),
}
_LINKS = ("of", "and", "and", ",", "to", "for", "in")
_LONGEST_ANSWER, _LONGEST_SIDE, _LEAST_CLUES, _TRIES = 12, 14, 2, 4
_SIMILAR_LENGTHS = 0.05  # of the unlabelled paragraphs


class Cloze:
    """Takes a name, number, date or noun phrase out of a sentence, and asks for it with the rest.

    The question word is that of a real question with a similar answer.

    Args:
        drop: The share of the sentence's words that are left out.
        replace: The share of its lower-case content words that become a neighbour in the vectors.
        insert: The mean count of words that are added from elsewhere.
        shuffle: How many places a word may move.
    """

    english_only = True
    keeps_answerable = True

    @checked
    def __init__(
        self, *, drop: Rate, replace: Rate, insert: NonNegative, shuffle: NonNegative
    ) -> None:
        self.drop, self.replace, self.insert, self.shuffle = drop, replace, insert, shuffle

    def setup(self, source: Source) -> None:
        self.source = source
        self.parse, self.real = source.shared(Parser), source.shared(RealQuestions)
        self.unlabelled = sorted(source.unlabelled, key=len)
        labelled = len({example.context for example in source.examples})
        self.unlabelled_share = len(self.unlabelled) / (len(self.unlabelled) + labelled)

    def __call__(self, example: Example, rng: Random) -> Example | None:
        if rng.random() < self.unlabelled_share:
            example = example._replace(
                context=self._of_similar_length(example.context, rng), title=""
            )
        passage = self.parse.cached(example.context)
        if not passage.phrases:
            return None
        weights = [_WEIGHTS[phrase.kind] for phrase in passage.phrases]
        for phrase in rng.choices(passage.phrases, weights, k=_TRIES):
            answer = _widen(phrase, passage, rng)
            if question := self._ask(answer, passage, rng):
                start, end = passage.tokens.span(answer.first, answer.stop)
                gold = Gold(example.context[start:end], start)
                return example._replace(question=as_question(question), answers=(gold,))
        return None

    def _of_similar_length(self, context: str, rng: Random) -> str:
        """A batch's contexts are of one length, so that it has little padding."""
        place = bisect(self.unlabelled, len(context), key=len)
        radius = int(_SIMILAR_LENGTHS * len(self.unlabelled)) + 2
        return rng.choice(self.unlabelled[max(place - radius, 0) : place + radius])

    def _ask(self, answer: Phrase, passage: Passage, rng: Random) -> list[str] | None:
        words, sentence = passage.tokens.words, passage.sentence_of(answer.first)
        left = words[
            max(sentence.start, answer.first - rng.randint(2, _LONGEST_SIDE)) : answer.first
        ]
        right = words[answer.stop : min(sentence.stop, answer.stop + rng.randint(0, _LONGEST_SIDE))]
        if len(left) < 3:
            right = words[answer.stop : sentence.stop][: rng.randint(4, _LONGEST_SIDE)]
        wh_phrase = self._wh_phrase(answer, passage, rng)
        if left and left[-1].lower() in english.ARTICLES:
            left = left[:-1]
        if left and left[-1].lower() in english.PREPOSITIONS:
            if wh_phrase[0] in ("when", "where"):
                left = left[:-1]
            elif rng.random() < 0.3:
                left, wh_phrase = left[:-1], [left[-1].lower(), *wh_phrase]
        if wh_phrase[-1] == "many" and right and is_content(right[0]):
            right, wh_phrase = right[1:], [*wh_phrase, right[0]]

        given_away = {word.lower() for word in passage.words_of(answer) if is_content(word)}
        names = [p for p in passage.phrases if p.kind == "name" and p.stop <= sentence.start]
        subject = passage.words_of(rng.choice(names)) if names else []
        left, right = (self._add_noise(side, subject, given_away, rng) for side in (left, right))
        if sum(map(is_content, left + right)) < _LEAST_CLUES:
            return None
        for word in self._extra_words(passage, rng):
            side = left if rng.random() * len(left + right) < len(left) else right
            if word.lower() not in given_away:
                side.insert(rng.randint(0, len(side)), word)
        return _arrange(wh_phrase, left, right, rng)

    def _wh_phrase(self, answer: Phrase, passage: Passage, rng: Random) -> list[str]:
        words = passage.words_of(answer)
        if len(words) > 1 and answer.kind in ("name", "common") and rng.random() < 0.1:
            head = words[-1].lower()  # as in "which river"
            if is_content(head) and self.source.counts[head]:
                return [rng.choice(("what", "which")), head]
        asked = self.real.similar_to(words, answer.kind, rng)
        return [*asked.wh_phrase] if asked else rng.choice(_WH_PHRASES[answer.kind]).split()

    def _add_noise(
        self, words: list[str], subject: list[str], given_away: set[str], rng: Random
    ) -> list[str]:
        kept = []
        for word in words:
            lower, chance = word.lower(), rng.random()
            if lower in english.NEGATIONS:
                kept.append(word)
            elif not word[0].isalnum() or lower in english.QUESTION_WORDS:
                continue
            elif lower in english.PRONOUNS and chance < 0.6:
                kept += subject  # a question stands alone, so it names what a pronoun means
                subject = []
            elif lower in english.STOP_WORDS:
                if chance > 1.3 * self.drop:
                    kept.append(lower)
            elif chance > self.drop * (1 if word.islower() else 0.6):
                replaced = word.islower() and rng.random() < self.replace
                near = self.source.neighbours(word) if replaced else ()
                kept.append(rng.choice(near) if near else word)
        kept = [word for word in kept if word.lower() not in given_away]
        places = [index + self.shuffle * rng.random() for index in range(len(kept))]
        return [word for _, word in sorted(zip(places, kept, strict=True))]

    def _extra_words(self, passage: Passage, rng: Random) -> list[str]:
        extras = []
        for _ in range(int(2 * self.insert * rng.random() + rng.random())):
            if self.real.fillers and rng.random() < 0.5:
                extras.append(rng.choice(self.real.fillers))
            else:
                extras.append(rng.choice(passage.words_of(rng.choice(passage.phrases))))
        return [word for word in extras if word[0].isalnum()]


def _widen(phrase: Phrase, passage: Passage, rng: Random) -> Phrase:
    """Real answers are often two phrases joined, a number with its unit, or have an article."""
    words, (first, stop, kind) = passage.tokens.words, phrase
    for following in passage.phrases[passage.phrases.index(phrase) + 1 :]:
        gap = [word for word in words[stop : following.first] if word not in english.ARTICLES]
        if gap == [",", "and"]:
            gap = ["and"]
        if len(gap) > 1 or following.stop - first > _LONGEST_ANSWER:
            break
        if not gap:
            chance = 0.3
        elif gap[0] in ("and", "or", ","):
            chance = 0.5 if following.kind == kind else 0
        elif kind == "common" and gap[0] in _LINKS:
            chance = 0.5 if gap[0] == "of" else 0.2
        else:
            chance = 0
        if rng.random() >= chance:
            break
        stop = following.stop
    if first and words[first - 1].lower() in english.ARTICLES and rng.random() < 0.35:
        first -= 1
    return Phrase(first, stop, kind)


def _arrange(wh_phrase: list[str], left: list[str], right: list[str], rng: Random) -> list[str]:
    order = rng.random()
    if left and order < 0.15:
        question = left + wh_phrase + right
    elif not left or order < 0.35:
        question = wh_phrase + right + left
    else:
        # English puts an auxiliary before the subject.
        verb = next((word for word in reversed(left) if word in english.AUXILIARIES), None)
        rest = [word for word in left if word != verb]
        question = [
            *wh_phrase,
            verb or rng.choice(("did", "did", "does", "is", "was")),
            *rest,
            *right,
        ]
    return capitalised(question)
