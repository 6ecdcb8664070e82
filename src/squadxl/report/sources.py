"""The scores of a run folder, of `evaluate`'s output, and of another system's predictions."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from squadxl.data.examples import Dataset
from squadxl.data.predictions import read_predictions
from squadxl.data.warnings import language_warnings
from squadxl.errors import SquadxlError, first_line
from squadxl.inference.answers import Answer, Prediction
from squadxl.inference.evaluation import Evaluation
from squadxl.languages import ENGLISH
from squadxl.report.measures import MEASURES
from squadxl.report.naming import FILES, as_list
from squadxl.report.questions import Rows, read_metrics, read_questions, summarise
from squadxl.report.scores import HASH_SHOWN, SYSTEM, Scores, SplitResults, first_fault
from squadxl.runs.folder import RunFolder
from squadxl.runs.formats import damaged, read_json
from squadxl.runs.origin import read_origin
from squadxl.runs.recipe import recipe
from squadxl.scoring.official import official_scores

_EVALUATE_OPTIONS = ("threshold", "max_answer_tokens")  # in metrics.json only where given


@dataclass(frozen=True)
class GoldFile:
    """The questions that predictions files are scored on."""

    dataset: Dataset
    given_language: str | None = None

    @property
    def language(self) -> str:
        return self.given_language or ENGLISH

    def rows(self, texts: list[str]) -> Rows:
        answers = [Prediction(Answer(text, None, None, 1, 0, ()), None) for text in texts]
        evaluation = Evaluation(self.dataset.examples, dict(enumerate(answers)), self.language)
        rows = [evaluation.row(index) for index in range(len(texts))]
        # Nobody knows what a system would have said where it abstained.
        forced = all(row["answer"] for row in rows if row["answerable"])
        for row in rows:
            row["forced_answer"] = row["answer"]
            row["forced_f1"] = row["f1"] if forced and row["answerable"] else None
        return rows

    def check_language(self) -> None:
        """English rules would count a whole Chinese phrase as one word, and give a wrong F1."""
        if self.given_language is None and language_warnings(self.dataset, ENGLISH):
            raise SquadxlError(
                f"{self.dataset.path} is in a script without spaces between words. "
                "Give its --language, such as zh, or en to score it as English."
            )

    def score(self, path: Path) -> Rows:
        ids = [example.id for example in self.dataset.examples]
        return self.rows(self.dataset.without_markers(read_predictions(path, ids)))

    @cached_property
    def fingerprint(self) -> str:
        return _fingerprint(self.rows([""] * len(self.dataset.examples)))


def run_scores(run: RunFolder, name: str) -> Scores:
    with _blaming(run.path):
        record, kept = run.record(), ("examples", "seconds", "best_f1", *MEASURES)
        tests = {
            split: SplitResults(sha256=record["data"][split]["sha256"], **_results(folder))
            for split in record["data"]
            if split.startswith("test") and (folder := run.path / split).is_dir()
        }
        curve = [{key: at[key] for key in kept} for at in read_json(run.path / "validations.json")]
        described = _describe(record, run.config())
        return Scores(name=name, curve=curve, tests=tests, **described, **_results(run.path))


def evaluation_scores(folder: Path, name: str, gold: GoldFile | None) -> Scores:
    """The evaluation of a run has the run's settings and seed. Any other is a system."""
    with _blaming(folder):
        origin, results = read_origin(folder), _results(folder)
        fields: dict[str, Any] = {"settings": {SYSTEM: name}}
        if origin is None:  # only its questions say which file it was scored on
            digest, split = _fingerprint(read_questions(folder)), "an unnamed file"
            if gold and gold.fingerprint == digest:
                digest, split = gold.dataset.sha256, gold.dataset.path.name
        else:
            digest, split = origin["data"]["sha256"], Path(origin["data"]["path"]).name
        if origin and origin["run"]:
            fields = _describe(origin["run"]["record"], origin["run"]["config"])
            given = results["metrics"]
            fields["settings"] |= {key: given[key] for key in _EVALUATE_OPTIONS if key in given}
            if digest == fields["dev"]:
                return Scores(name=name, **fields, **results)
            fields["settings"]["data.dev"] = fields["dev"][:HASH_SHOWN]  # as `Scores.on` has it
        fields.update(dev=digest, split=split)
        return Scores(name=name, **fields, **results)


def system_scores(rows: Rows, name: str, gold: GoldFile) -> Scores:
    texts, golds = [row["answer"] for row in rows], [each.golds for each in gold.dataset.examples]
    metrics: dict[str, float | None] = {**official_scores(texts, golds, gold.language)}
    forced = any(row["forced_f1"] is not None for row in rows)
    metrics["forced_f1"] = metrics["HasAns_f1"] if forced else None
    metrics |= {"abstain_rate": 100 * texts.count("") / len(texts), "nll": None}
    return Scores(
        name=name,
        settings={SYSTEM: name},
        dev=gold.dataset.sha256,
        split=gold.dataset.path.name,
        metrics=metrics,
        **summarise(rows),
    )


@contextmanager
def _blaming(folder: Path) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise damaged(folder, first_fault(error)) from error
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise damaged(folder, f"{type(error).__name__}: {first_line(error)}") from error


def _results(folder: Path) -> dict[str, Any]:
    return {"metrics": read_metrics(folder), **summarise(read_questions(folder))}


def _fingerprint(rows: Rows) -> str:
    keys = ("id", "paragraph", "answer_words", "context_words")
    return hashlib.sha256(json.dumps([[row[k] for k in keys] for row in rows]).encode()).hexdigest()


def _describe(record: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    given = recipe(config)
    seed, start = given.pop("seed"), record["starts"][-1]
    places = ("data.dev", "data.test", "data.bundle", "vectors.path")  # data.tests.NAME too
    settings = {key: value for key, value in given.items() if not key.startswith(places)}
    settings["data.train"] = record["data"]["train"]["sha256"][:HASH_SHOWN]
    settings["vectors.fingerprint"] = record["vectors"]["fingerprint"][:HASH_SHOWN]
    if record.get("init_from"):  # format 1 knew it only by its path
        settings["init_from"] = record["init_from"][:HASH_SHOWN]
    if record.get("teachers"):
        settings["objective.teachers"] = "+".join(
            sorted(t[:HASH_SHOWN] for t in record["teachers"])
        )
    settings["trainer.precision"] = "+".join(sorted({s["precision"] for s in record["starts"]}))
    if text := record["data"].get("unlabelled"):
        settings["data.unlabelled"] = text["sha256"][:HASH_SHOWN]
    files = {key: given.get(key) for key in FILES}
    files["data.train"] = files["data.train"] or record["data"]["train"].get("path")
    return {
        "seed": seed,
        "settings": settings,
        "files": {key: _portable(path) for key, path in files.items() if path},
        "choices": {group: as_list(option) for group, option in record["choices"].items()},
        "dev": record["data"]["dev"]["sha256"],
        "machine": {
            **start["hardware"],
            "processes": start["processes"],
            "commit": start["commit"],
        },
        **{key: record[key] for key in ("examples", "seconds", "parameters")},
    }


def _portable(paths: str | list[str]) -> str:
    """Scores are shared, so they do not say where one's files lie on the machine."""
    places = map(Path, [paths] if isinstance(paths, str) else paths)
    return as_list([each.name if each.is_absolute() else each.as_posix() for each in places])
