"""One page that shows each question in its passage, and what kind of error its answer is."""

from pathlib import Path
from typing import Any

import numpy as np

from squadxl.data.corpus import NO_LABEL, Corpus, covering_slots
from squadxl.data.examples import Example, Gold
from squadxl.files.atomic import write_text
from squadxl.inference.answers import Answer
from squadxl.inference.evaluation import Evaluation
from squadxl.inference.pages import TEMPLATES

KINDS = {
    "wrong abstention": "there is an answer, and the model gave none",
    "answered the unanswerable": "there is no answer, and the model gave one",
    "wrong sentence": "the answer is in a sentence that holds no gold answer",
    "wrong phrase": "the answer is in the right sentence, but overlaps no gold answer",
    "wrong boundary": "the answer overlaps a gold answer, but is no exact match",
    "gold not in the passage": "no gold answer was found in the passage",
    "correct": "an exact match, or a right abstention",
}
_LEAST_SHOWN = 0.01  # so that a question has at most 200 shaded tokens


def write_error_page(path: Path, title: str, evaluation: Evaluation, corpus: Corpus) -> None:
    """The predictions must have kept their probabilities."""
    contexts = list(dict.fromkeys(example.context for example in evaluation.examples))
    questions = [_question(index, evaluation, corpus) for index in range(len(corpus))]
    data = {"kinds": KINDS, "contexts": contexts, "questions": questions}
    scores = {"EM": "exact", "F1": "f1", "forced F1": "forced_f1", "AvNA": "AvNA"}
    page = TEMPLATES.get_template("errors.html").render(
        title=title,
        language=evaluation.language,
        scores={label: evaluation.metrics[key] for label, key in scores.items()},
        data=data,
    )
    write_text(path, page)


def kind_of_error(example: Example, answer: Answer, index: int, corpus: Corpus) -> str:
    """Of an answer that is no exact match."""
    if not answer.text:
        return "wrong abstention"
    if not example.golds:
        return "answered the unanswerable"
    offsets = corpus.context_offsets(index)
    slots = np.array([covering_slots(gold, offsets) for gold in example.answers or ()])
    golds = slots[slots[:, 0] != NO_LABEL] - 1
    if not len(golds):
        return "gold not in the passage"
    predicted = np.array(covering_slots(Gold(answer.text, answer.start), offsets)) - 1
    if _meets(predicted, golds):
        return "wrong boundary"
    words = corpus.contexts.words_of(corpus.paragraph[index])
    sentence = np.r_[0, corpus.lexicon.ends_sentence[words].cumsum()]
    return "wrong phrase" if _meets(sentence[predicted], sentence[golds]) else "wrong sentence"


def _meets(span: np.ndarray, others: np.ndarray) -> bool:
    return bool(((others[:, 0] <= span[1]) & (span[0] <= others[:, 1])).any())


def _question(index: int, evaluation: Evaluation, corpus: Corpus) -> dict[str, Any]:
    example, row = evaluation.examples[index], evaluation.row(index)
    answer, _, probabilities = evaluation.predictions[index]
    assert probabilities is not None
    offsets = corpus.context_offsets(index)
    tokens = probabilities[:, 1:]
    likely = np.flatnonzero(tokens.max(0) >= _LEAST_SHOWN)
    percents = (100 * tokens[:, likely].T).round().astype(int)
    best = answer.n_best[0] if answer.n_best else None
    return {
        "id": example.id,
        "question": example.question,
        "context": row["paragraph"],
        "word": row["question_word"],
        "kind": "correct" if row["exact"] else kind_of_error(example, answer, index, corpus),
        "f1": round(row["f1"], 2),
        "golds": list(dict.fromkeys(example.answers or ())),
        "abstains": not answer.text,
        "best": best and (best.text, best.start),
        "noAnswer": round(answer.no_answer_probability, 3),
        "confidence": round(answer.probability, 3),
        "shading": np.hstack([offsets[likely], percents]).tolist(),
    }
