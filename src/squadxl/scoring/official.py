"""SQuAD 2.0's scores, under the official script's names. All are percentages."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from squadxl.data.text.languages import ENGLISH
from squadxl.scoring.normalisation import normalise

Golds = Sequence[str]  # empty for an unanswerable question


class Overlap(NamedTuple):
    exact: float
    f1: float


def overlap(prediction: str, golds: Golds, language: str = ENGLISH) -> Overlap:
    """Exact match and F1, from 0 to 1, against the kindest gold answer."""
    predicted = normalise(prediction, language)
    wanted = [words for words in (normalise(gold, language) for gold in golds) if words] or [[]]
    return Overlap(float(predicted in wanted), max(_f1(predicted, words) for words in wanted))


def official_scores(
    predictions: Sequence[str], golds: Sequence[Golds], language: str = ENGLISH
) -> dict[str, float]:
    """EM, F1 and AvNA. A group with no questions has no keys, as in the official script."""
    pairs = list(zip(predictions, golds, strict=True))
    scored = [(overlap(prediction, gold, language), bool(gold)) for prediction, gold in pairs]
    groups = {
        "": [score for score, _ in scored],
        "HasAns_": [score for score, answerable in scored if answerable],
        "NoAns_": [score for score, answerable in scored if not answerable],
    }
    scores: dict[str, float] = {}
    for prefix, group in groups.items():
        if group:
            scores[f"{prefix}exact"] = percent([score.exact for score in group])
            scores[f"{prefix}f1"] = percent([score.f1 for score in group])
            scores[f"{prefix}total"] = len(group)
    scores["AvNA"] = percent([bool(prediction) == bool(gold) for prediction, gold in pairs])
    return scores


def best_threshold_scores(
    spans: Sequence[str],
    no_answer_probabilities: Sequence[float],
    golds: Sequence[Golds],
    language: str = ENGLISH,
) -> dict[str, float]:
    """The scores of abstaining above the threshold that suits these very questions best.

    That is tuned on the questions it scores, so it stands apart from the plain scores.
    """
    abstaining = [overlap("", gold, language) for gold in golds]
    answering = [overlap(span, gold, language) for span, gold in zip(spans, golds, strict=True)]
    order = sorted(range(len(golds)), key=no_answer_probabilities.__getitem__)
    scores = {}
    for column, name in enumerate(Overlap._fields):
        best = total = sum(score[column] for score in abstaining)
        # Always abstaining needs a threshold below every probability.
        threshold = 0.0 if no_answer_probabilities[order[0]] > 0 else -1.0
        # No threshold can part questions with equal probabilities.
        for probability, tied in groupby(order, key=no_answer_probabilities.__getitem__):
            total += sum(answering[i][column] - abstaining[i][column] for i in tied)
            if total > best:
                best, threshold = total, probability
        scores[f"best_{name}"] = 100 * best / len(golds)
        scores[f"best_{name}_thresh"] = threshold
    return scores


def official_best_scores(
    predictions: Sequence[str],
    no_answer_probabilities: Sequence[float],
    golds: Sequence[Golds],
    language: str = ENGLISH,
) -> dict[str, float]:
    """`best_threshold_scores` as the official script finds them, which no threshold may give.

    It parts equal probabilities in the order given, and counts any text on an unanswerable
    question as wrong, even one that normalises to nothing.
    """
    order = sorted(range(len(golds)), key=no_answer_probabilities.__getitem__)
    gains = [
        overlap(text, gold, language) if gold else Overlap(-bool(text), -bool(text))
        for text, gold in zip(predictions, golds, strict=True)
    ]
    scores = {}
    for column, name in enumerate(Overlap._fields):
        best = total = float(sum(not gold for gold in golds))
        threshold = 0.0
        for index in order:
            total += gains[index][column]
            if total > best:
                best, threshold = total, no_answer_probabilities[index]
        scores[f"best_{name}"] = 100 * best / len(golds)
        scores[f"best_{name}_thresh"] = threshold
    return scores


def percent(values: Sequence[float]) -> float:
    return 100 * sum(values) / len(values)


def _f1(predicted: list[str], wanted: list[str]) -> float:
    if not predicted or not wanted:
        return float(predicted == wanted)
    shared = (Counter(predicted) & Counter(wanted)).total()
    return 2 * shared / (len(predicted) + len(wanted))
