"""Scoring a model's predictions for a labelled file."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from squadxl.data.examples import Example
from squadxl.data.text.languages import ENGLISH
from squadxl.files.atomic import write_json, write_text
from squadxl.inference.answers import Prediction
from squadxl.scoring.metrics import all_metrics, overlap

_QUESTION_WORD = re.compile(r"\b(how many|how much|how|what|when|where|which|whom|whose|who|why)\b")
_SAME_KIND = {"how much": "how many", "whom": "who", "whose": "who"}


@dataclass(frozen=True)
class Evaluation:
    examples: Sequence[Example]
    predictions: Mapping[int, Prediction]  # by the example's index
    language: str = ENGLISH

    @cached_property
    def metrics(self) -> dict[str, Any]:
        answers = [self.predictions[index].answer for index in range(len(self.examples))]
        return all_metrics(
            [answer.text for answer in answers],
            [answer.probability for answer in answers],
            [answer.forced_text for answer in answers],
            [answer.no_answer_probability for answer in answers],
            [each.nll for each in self.predictions.values() if each.nll is not None],
            [example.golds for example in self.examples],
            self.language,
        )

    def write(self, folder: Path) -> None:
        """metrics.json comes last, so that a folder which has it has the rest."""
        rows = [self.row(index) for index in range(len(self.examples))]
        write_json(folder / "predictions.json", {row["id"]: row["answer"] for row in rows})
        write_text(folder / "questions.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
        write_json(folder / "metrics.json", self.metrics)

    def row(self, index: int) -> dict[str, Any]:
        example, (answer, nll, _) = self.examples[index], self.predictions[index]
        forced = overlap(answer.forced_text, example.golds, self.language)
        return {
            "id": example.id,
            "answerable": bool(example.golds),
            "answer": answer.text,
            "forced_answer": answer.forced_text,
            "no_answer_probability": answer.no_answer_probability,
            **overlap(answer.text, example.golds, self.language)._asdict(),
            "forced_f1": forced.f1 if example.golds else None,
            "nll": nll,
            "paragraph": self._paragraphs[example.context],
            "article": self._articles[example.title],
            "question_word": _question_word(example.question),
            "answer_words": len(example.golds[0].split()) if example.golds else 0,
            "context_words": len(example.context.split()),
        }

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
