"""The files that `squadxl predict` writes."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from squadxl.data.examples import Example
from squadxl.data.writers import write_csv
from squadxl.errors import SquadxlError
from squadxl.files.atomic import write_json, write_text
from squadxl.inference.answers import Answer

_COLUMNS = ("id", "question", "answer", "start", "end", "probability", "no_answer_probability")


def answer_files(out: Path) -> list[Path]:
    if out.suffix.lower() == ".csv":
        return [out]
    if out.is_file() or out.suffix.lower() in (".json", ".jsonl", ".tsv"):
        raise SquadxlError(f"--out {out}: give a folder for the JSON files, or a name.csv.")
    return [out / name for name in ("predictions.json", "na_probs.json", "answers.jsonl")]


def official_predictions(examples: Sequence[Example], answers: Sequence[Answer]) -> dict[str, str]:
    return {example.id: answer.text for example, answer in zip(examples, answers, strict=True)}


def write_answers(out: Path, examples: Sequence[Example], answers: Sequence[Answer]) -> None:
    pairs = list(zip(examples, answers, strict=True))
    if answer_files(out) == [out]:
        rows = (
            (e.id, e.question, a.text, a.start, a.end, a.probability, a.no_answer_probability)
            for e, a in pairs
        )
        write_csv(out, _COLUMNS, rows)
        return
    predictions, probabilities, details = answer_files(out)
    write_json(predictions, official_predictions(examples, answers))
    write_json(probabilities, {e.id: a.no_answer_probability for e, a in pairs})
    write_text(details, "".join(json.dumps({"id": e.id, **asdict(a)}) + "\n" for e, a in pairs))
