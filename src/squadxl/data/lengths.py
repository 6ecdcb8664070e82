"""The longest question that a model reads, and the longest answer that it gives."""

from collections.abc import Sequence

import numpy as np

from squadxl.data.corpus import NO_LABEL, Corpus, covering_slots
from squadxl.data.examples import Dataset, Example
from squadxl.errors import SquadxlError, first_few, log, quote

LEAST_ANSWER_LIMIT = 30  # so that a few short training answers do not set a tight one
_COVERED_PERCENT = 99
_TOLERATED_SHARE = 0.02  # of the answers that are too long


def fitting_answer_limit(labels: np.ndarray) -> int:
    """`max_answer_tokens=auto`, for answers with these first and last slots."""
    first, last = labels[labels[:, 0] > 0].T
    if not len(first):
        return LEAST_ANSWER_LIMIT
    covering = np.percentile(last - first + 1, _COVERED_PERCENT, method="higher")
    return max(int(covering), LEAST_ANSWER_LIMIT)


def long_answers(examples: Sequence[Example], corpus: Corpus, max_tokens: int) -> list[int]:
    """The questions all of whose answers in the context are too long to be predicted."""

    def is_too_long(index: int) -> bool:
        offsets = corpus.context_offsets(index)
        spans = (covering_slots(gold, offsets) for gold in examples[index].answers or ())
        return all(last - first >= max_tokens for first, last in spans if first != NO_LABEL)

    first, last = corpus.labels.T
    return list(filter(is_too_long, np.flatnonzero(last - first >= max_tokens).tolist()))


def warn_of_long_answers(dataset: Dataset, corpus: Corpus, max_tokens: int) -> int:
    """Returns their count. The limit is not raised to fit, which would tune on what is scored."""
    long = long_answers(dataset.examples, corpus, max_tokens)
    answerable = sum(bool(example.answers) for example in dataset.examples)
    if len(long) > _TOLERATED_SHARE * answerable:
        names = first_few(dataset.examples[index].id for index in long)
        log.warning(
            f"{dataset.path}: {len(long):,} of {answerable:,} answerable questions have "
            f"only answers longer than max_answer_tokens={max_tokens} ({names}), "
            "so no prediction can match them. Raise it to reach them."
        )
    return len(long)


def check_questions(examples: Sequence[Example], corpus: Corpus, limit: int, remedy: str) -> None:
    lengths = corpus.questions.lengths
    if len(too_long := np.flatnonzero(lengths > limit)):
        example = examples[too_long[0]]
        raise SquadxlError(
            f"The question {quote(example.id or example.question)} has {lengths[too_long[0]]:,} "
            f"tokens, and data.max_question_tokens is {limit:,}. {remedy}"
        )
