"""Easy data augmentation (Wei and Zou 2019), with neighbours in the vectors for synonyms."""

from random import Random
from typing import Literal

from squadxl.augment import english
from squadxl.augment.edits import answer_spans, edit_context
from squadxl.augment.source import Source
from squadxl.data.examples import Example
from squadxl.data.text.languages import UNSPACED_CHARACTER, find_language
from squadxl.data.text.lexicon import is_number
from squadxl.ranges import Rate, checked

_DECISIVE = english.QUESTION_WORDS | english.NEGATIONS | english.ANTONYMS.keys()


class EDA:
    """Deletes, swaps and replaces words at random.

    What decides the label stays: answers, names, numbers and punctuation, and in English also
    question words, negations and words with a known opposite.

    Args:
        delete: Each word's chance of being deleted.
        swap: Its chance of changing places with the next word.
        replace: Its chance of becoming a neighbour in the vectors. The three add up to at most 1.
        side: Which of the texts is changed.
    """

    keeps_answerable = True

    @checked
    def __init__(
        self,
        *,
        delete: Rate,
        swap: Rate,
        replace: Rate,
        side: Literal["both", "context", "question"],
    ) -> None:
        self.delete, self.swap, self.replace, self.side = delete, swap, replace, side
        if delete + swap + replace > 1:
            raise ValueError("delete, swap and replace add up to more than 1")

    def setup(self, source: Source) -> None:
        self.source = source
        self.by_character = find_language(source.language).by_character

    def __call__(self, example: Example, rng: Random) -> Example | None:
        changed = example
        if self.side != "context":
            alone = Example(example.id, "", example.question)
            question = edit_context(alone, self._edits(example.question, [], rng)).context
            changed = changed._replace(question=question if question.strip() else example.question)
        if self.side != "question":
            edits = self._edits(example.context, answer_spans(example), rng)
            changed = edit_context(changed, edits)
        return None if changed == example else changed

    def _edits(
        self, text: str, answers: list[tuple[int, int]], rng: Random
    ) -> list[tuple[int, int, str]]:
        words, offsets = self.source.tokenize(text)
        spans = offsets.tolist()

        def is_free(index: int) -> bool:
            word, (start, end) = words[index], spans[index]
            # Where words have spaces, one that touches a neighbour is part of a larger word.
            beside = text[max(start - 1, 0) : start] + text[end : end + 1]
            unspaced = self.by_character and UNSPACED_CHARACTER.match(word)
            joined = bool(beside.strip()) and not unspaced
            return (
                word.isalpha()
                and word == word.lower()
                and word not in _DECISIVE
                and not is_number(word)
                and not joined
                and not any(start < last and end > first for first, last in answers)
            )

        edits, done = [], 0
        for index in range(len(words)):
            chance = rng.random()
            if (
                chance >= self.delete + self.swap + self.replace
                or index < done
                or not is_free(index)
            ):
                continue
            start, end = spans[index]
            if chance < self.delete:
                edits.append((start, end, ""))
            elif chance >= self.delete + self.swap:
                near = [w for w in self.source.neighbours(words[index]) if w not in _DECISIVE]
                if near and words[index] not in english.STOP_WORDS:
                    edits.append((start, end, rng.choice(near)))
            elif index + 1 < len(words) and is_free(index + 1):
                next_start, next_end = spans[index + 1]
                edits.append((start, end, text[next_start:next_end]))
                edits.append((next_start, next_end, text[start:end]))
                done = index + 2
        return edits
