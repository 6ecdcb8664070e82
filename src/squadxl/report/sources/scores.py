"""What a report needs of one run. It holds no text of the data, so it can be kept and shared."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import ujson
from pydantic import (
    BaseModel,
    Field,
    NonNegativeInt,
    ValidationError,
    field_serializer,
    field_validator,
    model_validator,
)

from squadxl.files.atomic import write_text
from squadxl.report.measures import DEV_F1, MEASURES
from squadxl.runs.formats import check_stamp, damaged, read_json, stamp

SUFFIX, HASH_SHOWN = ".scores.json", 12
DEV, SYSTEM, INIT_FROM = "dev", "system", "init_from"
Rows = list[dict[str, Any]]  # of a questions.jsonl
# Each kind of question, by the largest count of words that it takes.
ANSWER_KINDS = {"no answer": 0, "1 word": 1, "2 to 3": 3, "4 to 7": 7, "8 or more": np.inf}
CONTEXT_KINDS = {"under 100 words": 99, "100 to 149": 149, "150 to 199": 199, "200 or more": np.inf}


class Totals(BaseModel):
    """A measure's sum and count of questions, for each paragraph."""

    sums: list[float]
    counts: list[int]


class Slice(BaseModel):
    """Each measure's mean over one kind of question."""

    questions: int
    means: dict[str, float | None]


class Results(BaseModel):
    """The scores on one file of questions."""

    metrics: dict[str, float | None]
    paragraphs: dict[str, Totals]  # by measure
    articles: list[NonNegativeInt] = []  # each paragraph's, if known
    slices: dict[str, dict[str, Slice]]  # by aspect, then by kind
    read_answers: Callable[[], Rows] | None = Field(default=None, exclude=True)
    questions_file: str | None = Field(default=None, exclude=True)

    @field_serializer("paragraphs")
    def _pack(self, paragraphs: dict[str, Totals]) -> dict[str, Any]:
        """Counts that repeat those of an earlier measure are stored as its name."""
        packed = {}
        for key, totals in paragraphs.items():
            first = next(k for k, other in paragraphs.items() if other.counts == totals.counts)
            sums = [int(each) if each.is_integer() else each for each in totals.sums]
            packed[key] = {"sums": sums, "counts": totals.counts if first == key else first}
        return packed

    @field_validator("paragraphs", mode="before")
    @classmethod
    def _unpack(cls, stored: Any) -> Any:
        for totals in stored.values() if isinstance(stored, dict) else ():
            if isinstance(totals, dict) and isinstance(name := totals.get("counts"), str):
                first = stored.get(name)
                totals["counts"] = first.get("counts") if isinstance(first, dict) else None
        return stored

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        means = [each.means for kinds in self.slices.values() for each in kinds.values()]
        for key in MEASURES:
            if key not in self.paragraphs or any(key not in m for m in (self.metrics, *means)):
                raise ValueError(f"it lacks {key}")
        if not self.metrics.get("total"):
            raise ValueError("it lacks total")
        lists = [each for key in MEASURES for _, each in self.paragraphs[key]]
        if len(set(map(len, [*lists, self.articles or lists[0]]))) > 1:
            raise ValueError("paragraphs are missing")
        return self

    def by_article(self) -> Self:
        """With each article's totals in the place of its paragraphs', if they are known."""
        if not self.articles:
            return self
        merged = {
            key: Totals(
                sums=np.bincount(self.articles, totals.sums).tolist(),
                counts=np.bincount(self.articles, totals.counts).astype(int).tolist(),
            )
            for key, totals in self.paragraphs.items()
        }
        articles = list(range(max(self.articles) + 1))
        return self.model_copy(update={"paragraphs": merged, "articles": articles})


class SplitResults(Results):
    """The scores on a test set, with the hash of its file."""

    sha256: str


class Lineage(NamedTuple):
    """What links a fine-tuned run to its base. It holds paths, so it is never kept."""

    model: Path | None = None  # the run, checkpoint or export that was scored
    init_from: Path | None = None  # as the run's command gave it
    started: str = ""  # when training last began, in ISO format


class Scores(Results):
    """A run, or a system: one fixed set of answers, which has no seed."""

    name: str
    seed: int | None = None
    settings: dict[str, Any]  # flat; files are known by their content
    files: dict[str, str] = {}  # the names of those files, by their key in `settings`
    choices: dict[str, str] = {}  # the option of each config group
    weights: str | None = None  # their hash, where another run's `init_from` has told it
    split: str = DEV  # the questions that `metrics`, `paragraphs` and `slices` are of
    dev: str  # the hash of their file
    examples: int | None = None
    seconds: float | None = None
    parameters: int | None = None
    machine: dict[str, Any] = {}
    curve: list[dict[str, float | None]] = []  # always on dev
    tests: dict[str, SplitResults] = {}  # by folder: "test" or "tests/NAME"
    lineage: Lineage = Field(default=Lineage(), exclude=True)

    @property
    def is_system(self) -> bool:
        return self.seed is None

    @property
    def init_from(self) -> str | None:
        return self.settings.get(INIT_FROM)

    def setting_key(self, without: str = "") -> str:
        """Equal for runs that differ only in their seed. 1 and 1.0 are one value."""
        kept = (item for item in self.settings.items() if item[0] != without)
        return repr(sorted((k, float(v) if type(v) is int else v) for k, v in kept))

    def test_set(self, split: str) -> SplitResults | None:
        return self.tests.get(split) or self.tests.get(f"tests/{split}")

    def by_article(self) -> Self:
        tests = {folder: test.by_article() for folder, test in self.tests.items()}
        return super().by_article().model_copy(update={"tests": tests})

    def on(self, split: str) -> "Scores | None":
        """With a test set's scores in the place of dev's. None if the run has no such set."""
        if split == DEV or self.is_system or self.split != DEV:
            return self
        if (test := self.test_set(split)) is None:
            return None
        changes = {key: getattr(test, key) for key in Results.model_fields} | {
            "split": split.removeprefix("tests/"),
            "dev": test.sha256,
            # Dev chose the checkpoint, so here it is one more setting.
            "settings": self.settings | {"data.dev": self.dev[:HASH_SHOWN]},
            "metrics": test.metrics | {DEV_F1: self.metrics["f1"]},
            "paragraphs": test.paragraphs | {DEV_F1: self.paragraphs["f1"]},
            "tests": {},
        }
        return self.model_copy(update=changes)

    @classmethod
    def load(cls, path: Path) -> "Scores":
        stored = check_stamp(read_json(path), "scores", path)
        try:
            return cls.model_validate(stored)
        except ValidationError as error:
            raise damaged(path, first_fault(error)) from error

    def save(self, path: Path) -> None:
        """One field a line, and the long ones last, so that the file can be read in a diff."""
        fields = self.model_dump()
        long = {key: fields.pop(key) for key in (*Results.model_fields, "tests") if key in fields}
        lines = (f'"{k}":{ujson.dumps(v)}' for k, v in (stamp("scores") | fields | long).items())
        write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def first_fault(error: ValidationError) -> str:
    """The first of pydantic's complaints, on one line."""
    fault = error.errors()[0]
    place, message = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def summarise(rows: Rows) -> dict[str, Any]:
    """The `paragraphs`, `articles` and `slices` of a `Results`, from its questions' rows."""
    rows = [row | {"AvNA": bool(row["answer"]) == row["answerable"]} for row in rows]
    paragraph = np.array([row["paragraph"] for row in rows])
    # Where a measure does not apply to a question, its None becomes NaN.
    values = {k: m.scale * np.array([row[k] for row in rows], float) for k, m in MEASURES.items()}
    totals = {
        key: Totals(
            sums=np.bincount(paragraph, np.nan_to_num(each)).round(2).tolist(),
            counts=np.bincount(paragraph, ~np.isnan(each)).astype(int).tolist(),
        )
        for key, each in values.items()
    }

    def slice_of(inside: np.ndarray) -> Slice:
        known = {key: each[inside & ~np.isnan(each)] for key, each in values.items()}
        means = {key: round(float(v.mean()), 3) if len(v) else None for key, v in known.items()}
        return Slice(questions=int(inside.sum()), means=means)

    def binned(kinds: dict[str, Any], key: str) -> np.ndarray:
        return np.array(list(kinds))[np.searchsorted([*kinds.values()], [row[key] for row in rows])]

    aspects = {
        "question word": np.array([row["question_word"] for row in rows]),
        "answer length": binned(ANSWER_KINDS, "answer_words"),
        "context length": binned(CONTEXT_KINDS, "context_words"),
    }
    slices = {
        aspect: {kind: slice_of(kinds == kind) for kind in np.unique(kinds).tolist()}
        for aspect, kinds in aspects.items()
    }
    firsts = np.unique(paragraph, return_index=True)[1]
    articles = [rows[first]["article"] for first in firsts if "article" in rows[first]]
    return {"paragraphs": totals, "articles": articles, "slices": slices}
