"""A run's augmentation: from a batch's examples, through text, back to tokens."""

from collections import Counter
from functools import cached_property
from typing import NamedTuple

import numpy as np

from squadxl.augment.edits import answer_spans
from squadxl.augment.pipeline import Pipeline, Stage
from squadxl.augment.source import Source
from squadxl.data.corpus import NO_LABEL, Corpus, label_slots
from squadxl.data.examples import Example, Gold
from squadxl.data.text.cached import CachedTokenizer
from squadxl.data.text.lexicon import Lexicon, LexiconExtender
from squadxl.data.text.tokens import Tokens
from squadxl.data.text.vocabulary import token_counts
from squadxl.errors import SquadxlError, first_few, quote
from squadxl.training.inputs import Inputs


class Augmented(NamedTuple):
    """A batch's own tokens and labels. Its words are the training corpus's, and then any new."""

    contexts: Tokens
    questions: Tokens
    labels: np.ndarray
    synthetic: np.ndarray  # of each example
    new_words: list[str]
    new_lexicon: Lexicon | None

    def as_corpus(self, training: Corpus) -> Corpus:
        words = training.words + self.new_words if self.new_words else training.words
        paragraph = np.arange(len(self.labels))
        return Corpus(
            words, training.lexicon, self.contexts, self.questions, paragraph, self.labels
        )


class Augmenter:
    def __init__(self, stages: list[Stage], inputs: Inputs, seed: int) -> None:
        self.inputs, self.seed, self.architecture = inputs, seed, inputs.metadata.architecture
        dataset, self.corpus, _ = inputs.splits["train"]
        self.examples = {n: _as_slices(dataset.examples[n]) for n in inputs.trained_on.tolist()}
        self.tokenizer = CachedTokenizer(self.corpus.words, self.architecture.language)
        counts: Counter[str] = Counter()
        parts = [(inputs.splits["train"], inputs.trained_on)]
        if inputs.unlabelled is not None:
            parts.append((inputs.unlabelled, np.arange(len(inputs.unlabelled.corpus))))
        for (dataset, corpus, _), used in parts:
            contexts = {int(corpus.paragraph[n]): dataset.examples[n].context for n in used}
            self.tokenizer.add_to_cache(contexts, corpus.contexts, corpus.words)
            questions = {n: dataset.examples[n].question for n in used.tolist()}
            self.tokenizer.add_to_cache(questions, corpus.questions, corpus.words)
            counted = zip(corpus.words, token_counts(corpus, used).tolist(), strict=True)
            counts.update({word: count for word, count in counted if count})
        unlabelled = [each.context for split, _ in parts[1:] for each in split.dataset.examples]
        examples = list(self.examples.values())
        stems = dict(zip(self.corpus.words, self.corpus.lexicon.stem.tolist(), strict=True))
        source = Source(examples, unlabelled, self.tokenizer, inputs.vectors, counts, stems)
        self.pipeline = Pipeline(stages, source)

    def augment(self, index: int, epoch: int, progress: float) -> tuple[Example, list[str]]:
        """Neither the rank nor the rest of the batch changes the draw."""
        return self.pipeline(self.examples[index], f"{self.seed} {epoch} {index}", progress)

    def __call__(self, indices: np.ndarray, epoch: int, progress: float) -> Augmented | None:
        """None if no example is changed."""
        if not self.pipeline.is_active(progress):
            return None
        examples, acted = zip(
            *(self.augment(n, epoch, progress) for n in indices.tolist()), strict=True
        )
        if not any(acted):
            return None
        contexts = self.tokenizer(example.context for example in examples)
        questions = self.tokenizer(example.question for example in examples)
        labels = np.array([label_slots(e, contexts.offsets_of(n)) for n, e in enumerate(examples)])
        first, last = labels.T
        too_long = last - first >= self.architecture.max_context_tokens
        for n in np.flatnonzero((first == NO_LABEL) | too_long | (questions.lengths == 0)):
            raise SquadxlError(
                f"augment.{acted[n][-1]}, given question {quote(examples[n].id)}, returned a "
                "question or answer without words, or an answer longer than "
                "data.max_context_tokens. Return None for such an example."
            )
        new = self._renumber_new_words(contexts, questions)
        synthetic, lexicon = np.array([*map(bool, acted)]), self._describe(new) if new else None
        return Augmented(contexts, questions, labels, synthetic, new, lexicon)

    def _renumber_new_words(self, *texts: Tokens) -> list[str]:
        """In place, by spelling: the tokenizer's own numbers depend on what it has met so far."""
        known, spellings = len(self.corpus.words), self.tokenizer.spellings
        found = {n for text in texts for n in text.words[text.words >= known].tolist()}
        new = sorted(found, key=spellings.__getitem__)
        rows = {number: known + place for place, number in enumerate(new)}
        for text in texts:
            is_new = text.words >= known
            text.words[is_new] = [rows[number] for number in text.words[is_new].tolist()]
        return [spellings[number] for number in new]

    def _describe(self, new: list[str]) -> Lexicon:
        known = self.inputs.bundled_words
        if known is not None and (lost := [word for word in new if word not in known]):
            raise SquadxlError(
                f"Augmentation wrote words whose vectors the bundle lacks ({first_few(lost)}). "
                "Prepare it again with --all-vectors; this folder then goes on with it."
            )
        return self._extender(new)

    @cached_property
    def _extender(self) -> LexiconExtender:
        return LexiconExtender(self.corpus.words, self.corpus.lexicon, self.architecture.language)


def _as_slices(example: Example) -> Example:
    """With the answers that are in the context, spelled as they are there."""
    golds = (Gold(example.context[start:end], start) for start, end in answer_spans(example))
    return example._replace(answers=tuple(golds))
