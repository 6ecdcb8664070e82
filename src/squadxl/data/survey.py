"""What `squadxl.check` says about a file."""

from collections import Counter
from typing import Any

import numpy as np

from squadxl.data.corpus import NO_LABEL, Corpus, covering_slots, tokenize
from squadxl.data.examples import Dataset, Example
from squadxl.scoring.official import overlap, percent


def survey(dataset: Dataset) -> dict[str, Any]:
    examples, corpus = dataset.examples, tokenize(dataset.examples)
    answerable = [index for index, example in enumerate(examples) if example.answers]
    unanswerable = sum(example.answers == () for example in examples)
    labelled = len(answerable) + unanswerable
    first, last = corpus.labels[corpus.labels[:, 0] > 0].T
    reachable = [_is_reachable(examples[index], index, corpus) for index in answerable]
    return {
        "questions": len(examples),
        "contexts": len(corpus.contexts.lengths),
        "answerable": len(answerable),
        "unanswerable": unanswerable,
        "unlabelled": len(examples) - labelled,
        "unanswerable_percent": 100 * unanswerable / labelled if labelled else None,
        "context_tokens": _spread(corpus.contexts.lengths),
        "question_tokens": _spread(corpus.questions.lengths),
        "answer_tokens": _spread(last - first + 1),
        "reachable_exact": percent(reachable + [True] * unanswerable) if labelled else None,
        "reachable_HasAns_exact": percent(reachable) if reachable else None,
        "problem_counts": dict(Counter(problem.kind for problem in dataset.problems)),
        "problems": [problem._asdict() for problem in dataset.problems],
    }


def _is_reachable(example: Example, index: int, corpus: Corpus) -> bool:
    """Whether the whole tokens that cover some gold answer are an exact match."""
    offsets = corpus.contexts.offsets_of(corpus.paragraph[index])
    for gold in example.answers or ():
        first, last = covering_slots(gold, offsets)
        if first != NO_LABEL:
            start, end = corpus.characters_of(index, first - 1, last - 1)
            if overlap(example.context[start:end], example.golds).exact:
                return True
    return False


def _spread(lengths: np.ndarray) -> dict[str, float] | None:
    if not len(lengths):
        return None
    return {"min": int(lengths.min()), "mean": round(lengths.mean(), 1), "max": int(lengths.max())}
