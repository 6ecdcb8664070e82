"""What `squadxl check` says about a file."""

import math
from collections import Counter
from typing import Any

import numpy as np

from squadxl.data.corpus import NO_LABEL, Corpus, covering_slots
from squadxl.data.examples import Dataset, Example
from squadxl.data.lengths import long_answers
from squadxl.scoring.metrics import overlap, percent


def survey(
    dataset: Dataset, corpus: Corpus, language: str, max_answer_tokens: int
) -> dict[str, Any]:
    examples = dataset.examples
    answerable = [index for index, example in enumerate(examples) if example.answers]
    unanswerable = sum(example.answers == () for example in examples)
    labelled = len(answerable) + unanswerable
    first, last = corpus.labels[corpus.labels[:, 0] > 0].T
    needed = [_tokens_to_match(examples[index], index, corpus, language) for index in answerable]
    reachable = [tokens < math.inf for tokens in needed]
    decodable = [tokens <= max_answer_tokens for tokens in needed] + [True] * unanswerable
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
        "max_answer_tokens": max_answer_tokens,
        "answers_over_max_answer_tokens": len(long_answers(examples, corpus, max_answer_tokens)),
        "reachable_exact_within_max_answer_tokens": percent(decodable) if labelled else None,
        "problem_counts": dict(Counter(problem.kind for problem in dataset.problems)),
        "problems": [problem._asdict() for problem in dataset.problems],
    }


def _tokens_to_match(example: Example, index: int, corpus: Corpus, language: str) -> float:
    """The fewest whole tokens that cover some gold answer and are an exact match."""
    fewest = math.inf
    offsets = corpus.context_offsets(index)
    for gold in example.answers or ():
        first, last = covering_slots(gold, offsets)
        if first != NO_LABEL:
            start, end = corpus.characters_of(index, first - 1, last - 1)
            if overlap(example.context[start:end], example.golds, language).exact:
                fewest = min(fewest, last - first + 1)
    return fewest


def _spread(lengths: np.ndarray) -> dict[str, float] | None:
    if not len(lengths):
        return None
    return {"min": int(lengths.min()), "mean": round(lengths.mean(), 1), "max": int(lengths.max())}
