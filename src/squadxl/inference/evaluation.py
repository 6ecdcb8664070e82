"""Scoring a model's predictions for a labelled file."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from squadxl.data.examples import Example
from squadxl.data.text.languages import ENGLISH
from squadxl.files.atomic import write_json, write_text
from squadxl.inference.answers import Prediction
from squadxl.scoring.official import (
    Overlap,
    best_threshold_scores,
    official_scores,
    overlap,
    percent,
)

_QUESTION_WORD = re.compile(r"\b(how many|how much|how|what|when|where|which|whom|whose|who|why)\b")
_SAME_KIND = {"how much": "how many", "whom": "who", "whose": "who"}


@dataclass(frozen=True)
class Evaluation:
    examples: Sequence[Example]
    predictions: Mapping[int, Prediction]  # by the example's index
    language: str = ENGLISH

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """`forced_f1` is None without answerable questions, and `nll` without usable labels."""
        answers = [self.predictions[index].answer for index in range(len(self.examples))]
        golds = [example.golds for example in self.examples]
        spans = [answer.forced_text for answer in answers]
        forced = [
            overlap(span, gold, self.language).f1
            for span, gold in zip(spans, golds, strict=True)
            if gold
        ]
        nlls = [each.nll for each in self.predictions.values() if each.nll is not None]
        return {
            **official_scores([answer.text for answer in answers], golds, self.language),
            **best_threshold_scores(
                spans, [a.no_answer_probability for a in answers], golds, self.language
            ),
            "forced_f1": percent(forced) if forced else None,
            "abstain_rate": percent([not answer.text for answer in answers]),
            "nll": fmean(nlls) if nlls else None,
        }

    def write(self, folder: Path) -> None:
        """metrics.json comes last, so that a folder which has it has the rest."""
        rows = [self.row(index) for index in range(len(self.examples))]
        write_json(folder / "predictions.json", {row["id"]: row["answer"] for row in rows})
        write_text(folder / "questions.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
        write_json(folder / "metrics.json", self.metrics)

    def row(self, index: int) -> dict[str, Any]:
        example, (answer, nll, _) = self.examples[index], self.predictions[index]
        return {
            "id": example.id,
            "answerable": bool(example.golds),
            "answer": answer.text,
            "forced_answer": answer.forced_text,
            "no_answer_probability": answer.no_answer_probability,
            **self._overlap(answer.text, example)._asdict(),
            "forced_f1": self._overlap(answer.forced_text, example).f1 if example.golds else None,
            "nll": nll,
            "paragraph": self._paragraphs[example.context],
            "article": self._articles[example.title],
            "question_word": _question_word(example.question),
            "answer_words": len(example.golds[0].split()) if example.golds else 0,
            "context_words": len(example.context.split()),
        }

    def _overlap(self, text: str, example: Example) -> Overlap:
        return overlap(text, example.golds, self.language)

    @cached_property
    def _paragraphs(self) -> dict[str, int]:
        return _numbered(example.context for example in self.examples)

    @cached_property
    def _articles(self) -> dict[str, int]:
        return _numbered(example.title for example in self.examples)


def _numbered(texts: Iterable[str]) -> dict[str, int]:
    return {text: number for number, text in enumerate(dict.fromkeys(texts))}


def _question_word(question: str) -> str:
    found = _QUESTION_WORD.search(question.lower())
    return _SAME_KIND.get(found[0], found[0]) if found else "other"
