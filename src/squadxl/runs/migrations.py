"""The only code that knows an older format. Each function gives what was stored in today's.

| Kind | Format | Lacks, or has otherwise |
|---|---|---|
| checkpoint, export | 1 | the vectors' checksum and centre, `training_config`, Lightning's state |
| | 2 | `training_text`; questions were cut at `max_question_tokens` |
| bundle | 1 | `settings`, and the vectors of words that augmentation writes |
| scores | 1 | test sets and the names of files |
| | 2 | no `vectors.center` meant the first rows |
| run, evaluation | 1 | current; but a config of release 0.1.0 has keys that have changed since |

What is only missing, and has a plain default, gets it from the class that reads it.
"""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

Stored = dict[str, Any]
FIRST_ROWS = "first_rows"  # vectors.center, for runs that took the mean of a file's first rows
_QUESTION_TOKENS = 512
_GLOVE = "glove.840B.300d.zip"


def migrate(kind: str, stored: Stored, path: Path) -> Stored:
    """`stored` has been read from `path`, and is changed in place."""
    old = stored["format_version"]
    # The reader says what is wrong with a file that is too damaged to migrate.
    with suppress(LookupError, TypeError, AttributeError):
        if kind in ("checkpoint", "export") and old < 3:
            _model(stored["card"] if kind == "checkpoint" else stored, old, path)
        elif kind == "bundle" and old < 2:
            known = {"data.language": stored["language"], "vectors.kind": stored["vectors"]["kind"]}
            stored["settings"], stored["vectors"]["words"] = known, "text"
        elif kind == "scores" and old < 3:
            _scores(stored["settings"])
        elif kind == "run" and "updates" in stored:
            stored.setdefault("planned_updates", stored["updates"])
        elif kind == "evaluation" and stored["run"]:
            migrate_config(stored["run"]["config"], stored["run"]["record"])
    return stored


def release_of(record: Stored) -> str:
    """The version of squadxl that began a run, from its run.json."""
    starts = record.get("starts") or [{}]
    return str(starts[0].get("versions", {}).get("squadxl") or version("squadxl"))


def migrate_config(config: Stored, record: Stored) -> Stored:
    """A run's config.yaml, given its run.json. It is changed in place."""
    if release_of(record) != "0.1.0":
        return config
    if (weight := config.get("optim", {}).pop("unanswerable_weight", None)) is not None:
        config.setdefault("objective", {})["unanswerable_weight"] = weight
    vectors, data = config.get("vectors", {}), config.get("data", {})
    has_table = vectors.get("kind") != "random" or vectors.get("path")
    own_table = has_table and vectors.get("kind") != "inherited"
    if vectors.pop("center", FIRST_ROWS) == FIRST_ROWS and own_table:
        vectors["center"] = FIRST_ROWS
    data["max_question_tokens"] = max(data.get("max_question_tokens", 0), _QUESTION_TOKENS)
    for name in ("early_stopping", "top_k"):  # their preset mode stood beside any metric
        node = (config.get("callbacks") or {}).get(name) or {}
        if str(node.get("monitor")).endswith(("F1", "EM", "AvNA", "NLL", "/loss")):
            node["mode"] = None
    return config


def migrate_training_state(training: Stored, updates_per_epoch: int) -> Stored:
    """What last.ckpt holds for resuming. Format 1 had no callbacks, schedulers or objectives."""
    if "lightning" in training:
        return training
    progress = dict(training["progress"])
    nll = [progress.pop("nll_sum"), progress.pop("nll_count")]
    updates = progress["updates"]
    return training | {
        "objective": {},
        "optimizer": {"state": training["optimizer"]["state"]},
        "progress": progress | {"terms": {"NLL": nll, "loss": nll} if nll[1] else {}},
        "lightning": {
            "pytorch-lightning_version": version("pytorch-lightning"),
            "epoch": max(updates - 1, 0) // updates_per_epoch,
            "global_step": updates,
            "lr_schedulers": [{"last_epoch": updates}],
            "should_stop": False,
        },
    }


def scored_file(rows: Sequence[Stored], given: tuple[str, str, Sequence[Stored]] | None) -> Stored:
    """The hash and name of what `evaluate` scored, for output from before evaluation.json.

    Args:
        rows: That output's questions.jsonl.
        given: The hash, name and rows of the file that the user says those questions are from.
    """

    def fingerprint(rows: Sequence[Stored]) -> str:
        keys = ("id", "paragraph", "answer_words", "context_words")
        return hashlib.sha256(json.dumps([[r[k] for k in keys] for r in rows]).encode()).hexdigest()

    if given and fingerprint(given[2]) == fingerprint(rows):
        return {"dev": given[0], "split": given[1]}
    return {"dev": fingerprint(rows), "split": "an unnamed file"}


def _model(metadata: Stored, old: int, path: Path) -> None:
    limits = metadata["blueprint"]
    limits["max_question_tokens"] = max(limits["max_question_tokens"], _QUESTION_TOKENS)
    if old > 1:
        return
    # A download of GloVe was known only by its entry in the cache.
    places = metadata["vectors"]["places"]
    for entry in [Path(place) for place in places if Path(place).name.startswith("vectors-")]:
        places[:0] = [str(entry.parent.parent / _GLOVE), str(Path("data", _GLOVE))]
    # How it was trained stood in the run's folder alone.
    with suppress(OSError, yaml.YAMLError):
        if path.parent.name == "checkpoints":
            optim = yaml.safe_load(path.parent.with_name("config.yaml").read_bytes())["optim"]
            weight = optim.pop("unanswerable_weight")
            objective = {"_target_": "squadxl.objectives.SpanLoss", "unanswerable_weight": weight}
            metadata["training_config"] = {"optim": optim, "objective": objective}


def _scores(settings: Stored) -> None:
    settings.pop("data.max_question_tokens", None)
    if "optim.unanswerable_weight" in settings:
        settings["objective.unanswerable_weight"] = settings.pop("optim.unanswerable_weight")
    has_table = settings.get("vectors.kind") in ("spacy", "glove")
    if settings.pop("vectors.center", FIRST_ROWS) == FIRST_ROWS and has_table:
        settings["vectors.center"] = FIRST_ROWS
