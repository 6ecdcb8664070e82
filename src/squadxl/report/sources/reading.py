"""The scores of a run folder, of `evaluate`'s output, and of another system's predictions."""

import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ujson
from pydantic import ValidationError

from squadxl.data.readers.decoding import is_data
from squadxl.data.readers.predictions import read_predictions
from squadxl.data.readers.reading import read_and_report
from squadxl.errors import SquadxlError, first_line, log
from squadxl.inference.answers import Answer, Prediction
from squadxl.inference.evaluation import Evaluation
from squadxl.options.data import chosen_language
from squadxl.report.measures import MEASURES
from squadxl.report.sources.naming import FILES, as_list
from squadxl.report.sources.scores import (
    DEV,
    HASH_SHOWN,
    SYSTEM,
    Lineage,
    Rows,
    Scores,
    SplitResults,
    first_fault,
    summarise,
)
from squadxl.runs.folder import RunFolder
from squadxl.runs.formats import damaged, read_json
from squadxl.runs.migrations import scored_file
from squadxl.runs.origin import read_origin
from squadxl.runs.recipe import recipe
from squadxl.scoring.metrics import official_scores

_EVALUATE_OPTIONS = ("threshold", "max_answer_tokens", "language")  # in metrics.json if given


class GoldFile:
    """The labelled questions of --dev, which predictions files are scored on."""

    def __init__(self, path: Path, columns: Mapping[str, str], language: str | None) -> None:
        if not is_data(path):
            raise SquadxlError(f"--dev {path} is not a file. Check the path.")
        self.dataset = read_and_report(path, columns).require_labels()
        self.language = chosen_language(language, self.dataset)
        self.options = [f"--columns={field}={name}" for field, name in columns.items()]
        if language is not None:
            self.options.append(f"--language={language}")

    def rows(self, texts: list[str]) -> Rows:
        """The questions.jsonl of a model that gave these answers."""
        answers = [Prediction(Answer(text, None, None, 1, 0, ()), None) for text in texts]
        evaluation = Evaluation(self.dataset.examples, dict(enumerate(answers)), self.language)
        rows = [evaluation.row(index) for index in range(len(texts))]
        # Nobody knows what a system would have said where it abstained.
        forced = all(row["answer"] for row in rows if row["answerable"])
        for row in rows:
            row["forced_answer"] = row["answer"]
            row["forced_f1"] = row["f1"] if forced and row["answerable"] else None
        return rows

    def identity(self) -> tuple[str, str, Rows]:
        """The file's hash, its name, and rows that describe its questions."""
        blank = self.rows([""] * len(self.dataset.examples))
        return self.dataset.sha256, self.dataset.path.name, blank


def run_scores(run: RunFolder, name: str) -> Scores:
    """Of a finished run, on dev and on each of its test sets."""
    with _reading(run.path):
        record, kept = run.record(), ("examples", "seconds", "best_f1", *MEASURES)
        tests = {
            split: SplitResults(sha256=file["sha256"], **_results(run.path / split, file))
            for split, file in record["data"].items()
            if split.startswith("test") and (run.path / split).is_dir()
        }
        curve = [{key: at[key] for key in kept} for at in read_json(run.path / "validations.json")]
        fields = _describe(run.path, record, run.config()) | _results(run.path, record["data"][DEV])
        return Scores(name=name, curve=curve, tests=tests, **fields)


def evaluation_scores(folder: Path, name: str, gold: GoldFile | None) -> Scores:
    """The evaluation of a run has the run's settings and seed. Any other is a system."""
    with _reading(folder):
        origin = read_origin(folder)
        fields = _results(folder, origin["data"] if origin else {})
        fields |= {"name": name, "settings": {SYSTEM: name}}
        if origin is None:
            dev = gold.identity() if gold else None
            return Scores(**fields | scored_file(_read_questions(folder), dev))
        model = Path(origin["models"][0]) if len(origin["models"]) == 1 else None
        fields["lineage"], file = Lineage(model), origin["data"]
        if model and "weights" in origin:
            fields["weights"] = origin["weights"][0][:HASH_SHOWN]
        if run := origin["run"]:
            fields |= _describe(model, run["record"], run["config"])
            given = fields["metrics"]
            fields["settings"] |= {key: given[key] for key in _EVALUATE_OPTIONS if key in given}
            if file["sha256"] == fields["dev"]:
                return Scores(**fields)
            fields["settings"]["data.dev"] = fields["dev"][:HASH_SHOWN]  # as `Scores.on` has it
        fields.update(dev=file["sha256"], split=Path(file["path"]).name)
        return Scores(**fields)


def model_scores(model: Path, name: str, gold: GoldFile | None) -> Scores:
    """Of an export or hf:NAME, which answers now. In another process, since that needs torch."""
    if gold is None:
        raise SquadxlError(f"{model} has no scores yet. Give it questions with --dev FILE.")
    with TemporaryDirectory() as folder:
        arguments = [str(model), str(gold.dataset.path.absolute()), "--out", folder, *gold.options]
        command = [sys.executable, "-m", "squadxl.evaluate", *arguments]
        log.info(f"{model} is answering the questions.")
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise SquadxlError(done.stderr.strip().rpartition("\n")[2].removeprefix("error: "))
        rows = _read_questions(Path(folder))
        scores = evaluation_scores(Path(folder), name, gold)
    return scores.model_copy(update={"read_answers": lambda: rows})


def system_scores(path: Path, name: str, gold: GoldFile) -> Scores:
    """Of a predictions file, in any layout that `squadxl score` reads."""
    dataset = gold.dataset
    texts = dataset.without_markers(read_predictions(path, [each.id for each in dataset.examples]))
    rows, golds = gold.rows(texts), [each.golds for each in dataset.examples]
    metrics: dict[str, float | None] = {**official_scores(texts, golds, gold.language)}
    forced = any(row["forced_f1"] is not None for row in rows)
    metrics["forced_f1"] = metrics["HasAns_f1"] if forced else None
    metrics |= {"abstain_rate": 100 * texts.count("") / len(texts), "nll": None}
    fields = summarise(rows)
    fields.update(dev=dataset.sha256, split=dataset.path.name, read_answers=lambda: rows)
    return Scores(name=name, settings={SYSTEM: name}, metrics=metrics, **fields)


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    """Report a missing or mistyped field as damage to this folder."""
    try:
        yield
    except ValidationError as error:
        raise damaged(folder, first_fault(error)) from error
    except (OSError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise damaged(folder, f"{type(error).__name__}: {first_line(error)}") from error


def _read_questions(folder: Path) -> Rows:
    return [ujson.loads(line) for line in (folder / "questions.jsonl").read_bytes().splitlines()]


def _results(folder: Path, file: dict[str, Any]) -> dict[str, Any]:
    metrics, rows = read_json(folder / "metrics.json"), _read_questions(folder)
    if metrics.get("total", len(rows)) != len(rows):
        raise damaged(folder / "questions.jsonl", "questions are missing")
    places = {"read_answers": partial(_read_questions, folder), "questions_file": file.get("path")}
    return {"metrics": metrics, **summarise(rows), **places}


def _describe(model: Path | None, record: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `Scores` that come from run.json and config.yaml."""
    given = recipe(config)
    seed, start, base = given.pop("seed"), record["starts"][-1], given.get("init_from")
    places = ("data.dev", "data.test", "data.bundle", "vectors.path")  # data.tests.NAME too
    settings = {key: value for key, value in given.items() if not key.startswith(places)}
    hashes = {
        "data.train": record["data"]["train"]["sha256"],
        "data.unlabelled": record["data"].get("unlabelled", {}).get("sha256"),
        "vectors.fingerprint": record["vectors"]["fingerprint"],
        "init_from": record.get("init_from"),
    }
    settings |= {key: digest[:HASH_SHOWN] for key, digest in hashes.items() if digest}
    if encoder := record.get("encoder"):
        settings["model.revision"] = encoder["revision"][:HASH_SHOWN]
    if teachers := record.get("teachers"):
        settings["objective.teachers"] = "+".join(sorted(t[:HASH_SHOWN] for t in teachers))
    settings["trainer.precision"] = "+".join(sorted({s["precision"] for s in record["starts"]}))
    files = {key: given.get(key) for key in FILES}
    files["data.train"] = files["data.train"] or record["data"]["train"].get("path")
    return {
        "seed": seed,
        "weights": record.get("weights", "")[:HASH_SHOWN] or None,
        "settings": settings,
        "files": {key: _portable(path) for key, path in files.items() if path},
        "choices": {group: as_list(option) for group, option in record["choices"].items()},
        "dev": record["data"][DEV]["sha256"],
        "machine": start["hardware"] | {key: start[key] for key in ("processes", "commit")},
        "lineage": Lineage(model, Path(base) if base else None, start.get("started", "")),
        **{key: record[key] for key in ("examples", "seconds", "parameters")},
    }


def _portable(paths: str | list[str]) -> str:
    """Scores are shared, so they do not say where one's files lie on the machine."""
    places = map(Path, [paths] if isinstance(paths, str) else paths)
    return as_list([each.name if each.is_absolute() else each.as_posix() for each in places])
