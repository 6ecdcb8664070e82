"""Hard negatives: a small change that leaves a question without an answer in its paragraph."""

from random import Random

from squadxl.augment import english
from squadxl.augment.edits import answer_spans
from squadxl.augment.phrases import Parser, Passage, Phrase, is_content
from squadxl.augment.questions import as_question
from squadxl.augment.source import Source
from squadxl.data.examples import Example
from squadxl.errors import SquadxlError
from squadxl.ranges import NonNegative, checked

Change = tuple[int, int, str]  # these words of the question become this text


class Unanswerable:
    """Makes one change to an answerable question, drawn by weight from those that are possible.

    If the possible ones weigh less than 1 in all, that sum is the chance of any change.

    Args:
        swap: The weight of exchanging a name, number or date for another from the paragraph.
        swap_common: The same for a noun phrase.
        negate: The weight of adding or removing "not" or "never".
        antonym: The weight of turning a word into its opposite.
    """

    english_only = True

    @checked
    def __init__(
        self,
        *,
        swap: NonNegative,
        swap_common: NonNegative,
        negate: NonNegative,
        antonym: NonNegative,
    ) -> None:
        self.weights = (swap, swap_common, negate, antonym)
        if not any(self.weights):
            raise SquadxlError("augment=unanswerable has every weight at 0. Raise one of them.")

    def setup(self, source: Source) -> None:
        self.parse = source.shared(Parser)

    def __call__(self, example: Example, rng: Random) -> Example | None:
        if not (spans := answer_spans(example)):
            return None
        question, passage = self.parse(example.question), self.parse.cached(example.context)
        word = int(passage.tokens.offsets[:, 1].searchsorted(spans[0][0], side="right"))
        sentence = passage.sentence_of(word)
        evidence = {word.lower() for word in passage.tokens.words[sentence.start : sentence.stop]}
        swaps = _swaps(question, passage, evidence, rng)
        options = (
            [change for phrase, change in swaps if phrase.kind != "common"],
            [change for phrase, change in swaps if phrase.kind == "common"],
            _negations(question.tokens.words),
            _antonyms(question.tokens.words, evidence),
        )
        weights = [w if some else 0 for w, some in zip(self.weights, options, strict=True)]
        # Nearly any question can be negated. A weight under 1 keeps that from becoming the rule.
        if rng.random() >= sum(weights):
            return None
        first, stop, text = rng.choice(rng.choices(options, weights)[0])
        words = question.tokens.words
        changed = [*words[:first], *text.split(), *words[stop:]]
        asks = changed[-1] == "?"  # a mark that the real question lacks would give the change away
        text = as_question(changed[:-1]) if asks else " ".join(changed)
        return example._replace(question=text, answers=())


def _swaps(
    question: Passage, passage: Passage, evidence: set[str], rng: Random
) -> list[tuple[Phrase, Change]]:
    """What the answer's sentence confirms, for something that this sentence does not mention."""
    asked = {word.lower() for word in question.tokens.words}
    taken = {word for word in asked | evidence if is_content(word)}
    others = [
        phrase
        for phrase in passage.phrases
        if phrase.stop - phrase.first <= 4
        and taken.isdisjoint(map(str.lower, passage.words_of(phrase)))
    ]
    found = []
    for phrase in question.phrases:
        like = [other for other in others if other.kind == phrase.kind]
        confirmed = not evidence.isdisjoint(
            word.lower() for word in question.words_of(phrase) if is_content(word)
        )
        if like and confirmed:
            text = " ".join(passage.words_of(rng.choice(like)))
            found.append((phrase, (phrase.first, phrase.stop, text)))
    return found


def _negations(words: list[str]) -> list[Change]:
    if negated := [n for n, word in enumerate(words) if word in english.NEGATIONS]:
        return [(n, n + 1, "") for n in negated if words[n] in ("not", "never")]
    auxiliary = next((n for n, word in enumerate(words) if word in english.AUXILIARIES), None)
    verbs = [
        n
        for n, word in enumerate(words)
        if n
        and word.islower()
        and word.endswith("ed")
        and words[n - 1] not in ("-", *english.ARTICLES)
    ]
    changes = [(n, n, "not" if auxiliary is not None and auxiliary < n else "never") for n in verbs]
    return changes or ([] if auxiliary is None else [(auxiliary + 1, auxiliary + 1, "not")])


def _antonyms(words: list[str], evidence: set[str]) -> list[Change]:
    return [
        (n, n + 1, english.ANTONYMS[word])
        for n, word in enumerate(words)
        if word in english.ANTONYMS
        and english.ANTONYMS[word] not in evidence
        and words[n - 1].lower() != "how"  # "how long" asks what "how short" does
    ]
