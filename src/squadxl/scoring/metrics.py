"""Every metric. SQuAD 2.0's have the official script's names, and are percentages.

Add one to `all_metrics`, and validation, `squadxl evaluate` and metrics.json have it.
"""

import re
import string
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby
from statistics import fmean
from typing import Any, NamedTuple

from squadxl.data.text.cleaning import clean_text
from squadxl.data.text.languages import ENGLISH, UNSPACED_CHARACTER, find_language

_NO_ASCII_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = {
    "ar": re.compile("\u0627\u0644"),  # wherever it stands in a word, as in MLQA's script
    "de": re.compile(r"\b(?:ein|eine|einen|einem|eines|einer|der|die|das|den|dem|des)\b"),
    "en": re.compile(r"\b(?:a|an|the)\b"),
    "es": re.compile(r"\b(?:un|una|unos|unas|el|la|los|las)\b"),
    "vi": re.compile(r"\b(?:của|là|cái|chiếc|những)\b"),
}
_LEAST_RIGHT_F1, _CALIBRATION_BINS = 0.5, 10

Golds = Sequence[str]  # empty for an unanswerable question


class Overlap(NamedTuple):
    exact: float
    f1: float


def all_metrics(
    answers: Sequence[str],
    probabilities: Sequence[float],
    best_spans: Sequence[str],
    no_answer_probabilities: Sequence[float],
    nlls: Sequence[float],
    golds: Sequence[Golds],
    language: str,
) -> dict[str, Any]:
    """`best_spans` are the answers with abstaining off. A metric with nothing to score is None."""
    pairs = zip(best_spans, golds, strict=True)
    forced = [overlap(span, gold, language).f1 for span, gold in pairs if gold]
    return {
        **official_scores(answers, golds, language),
        **best_threshold_scores(best_spans, no_answer_probabilities, golds, language),
        "forced_f1": percent(forced) if forced else None,
        "abstain_rate": percent([not answer for answer in answers]),
        "ece": calibration_error(answers, probabilities, golds, language),
        "nll": fmean(nlls) if nlls else None,
    }


def overlap(prediction: str, golds: Golds, language: str = ENGLISH) -> Overlap:
    """Exact match and F1, from 0 to 1, against the closest gold answer."""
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


def calibration_error(
    predictions: Sequence[str],
    probabilities: Sequence[float],
    golds: Sequence[Golds],
    language: str = ENGLISH,
) -> float:
    """Expected calibration error in points, over ten bins of equal width.

    Args:
        predictions: One is right if its F1 is 0.5 or more, as that of a right abstention is.
        probabilities: Of each prediction being right.
        golds: Each question's gold answers.
        language: The code of the language to score in.
    """
    gaps: defaultdict[int, float] = defaultdict(float)
    for prediction, probability, gold in zip(predictions, probabilities, golds, strict=True):
        right = overlap(prediction, gold, language).f1 >= _LEAST_RIGHT_F1
        gaps[min(int(probability * _CALIBRATION_BINS), _CALIBRATION_BINS - 1)] += (
            probability - right
        )
    return 100 * sum(map(abs, gaps.values())) / len(golds)


def word_key(word: str, language: str = ENGLISH) -> int:
    """A 64-bit hash, equal for words that score as equal, and 0 for one that does not count.

    Args:
        word: One token.
        language: The code of the language to score in.
    """
    counted = normalise(word, language)
    return hash(" ".join(counted)) if counted else 0


def normalise(text: str, language: str = ENGLISH) -> list[str]:
    """The words that count: by SQuAD's script for English, and by MLQA's for the rest."""
    text, _ = clean_text(text.replace("\u200b", ""))
    text = text.lower().translate(_NO_ASCII_PUNCTUATION)
    if language != ENGLISH:
        text = "".join(char for char in text if unicodedata.category(char)[0] != "P")
    if language in _ARTICLES:
        text = _ARTICLES[language].sub(" ", text)
    if find_language(language).by_character:
        text = UNSPACED_CHARACTER.sub(r" \g<0> ", text)
    return text.split()


def percent(values: Sequence[float]) -> float:
    return 100 * sum(values) / len(values)


def _f1(predicted: list[str], wanted: list[str]) -> float:
    if not predicted or not wanted:
        return float(predicted == wanted)
    shared = (Counter(predicted) & Counter(wanted)).total()
    return 2 * shared / (len(predicted) + len(wanted))
