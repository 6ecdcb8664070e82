"""What a report needs of one run. It holds no text of the data, so it can be kept and shared."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import ujson
from pydantic import (
    BaseModel,
    NonNegativeInt,
    ValidationError,
    field_serializer,
    field_validator,
    model_validator,
)

from squadxl.files import write_text
from squadxl.report.measures import DEV_F1, MEASURES
from squadxl.runs.formats import check_stamp, damaged, read_json, stamp
from squadxl.runs.recipe import RENAMED

SUFFIX = ".scores.json"
DEV, SYSTEM, INIT_FROM = "dev", "system", "init_from"
HASH_SHOWN = 12
CLUSTERS = PARAGRAPH, ARTICLE = "paragraph", "article"


class Totals(BaseModel):
    """A measure's sum and count of questions, for each paragraph."""

    sums: list[float]
    counts: list[int]


class Slice(BaseModel):
    questions: int
    means: dict[str, float | None]


class Results(BaseModel):
    """The scores on one file of questions."""

    metrics: dict[str, float | None]
    paragraphs: dict[str, Totals]  # by measure
    articles: list[NonNegativeInt] = []  # each paragraph's; earlier releases did not record them
    slices: dict[str, dict[str, Slice]]  # by aspect, then by kind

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
    sha256: str


class Scores(Results):
    name: str
    seed: int | None = None  # a system has none: it is one fixed set of answers
    settings: dict[str, Any]  # flat; files are known by their content
    files: dict[str, str] = {}  # the names of those files, by their key in `settings`
    choices: dict[str, str] = {}
    weights: str | None = None  # their hash, where another run's `init_from` has told it
    split: str = DEV  # the questions that `metrics`, `paragraphs` and `slices` are of
    dev: str  # the hash of their file
    examples: int | None = None
    seconds: float | None = None
    parameters: int | None = None
    machine: dict[str, Any] = {}
    curve: list[dict[str, float | None]] = []  # always on dev
    tests: dict[str, SplitResults] = {}  # by folder: "test" or "tests/NAME"

    @property
    def is_system(self) -> bool:
        return self.seed is None

    @property
    def init_from(self) -> str | None:
        return self.settings.get(INIT_FROM)

    def folder_of(self, split: str) -> str | None:
        return next((each for each in (split, f"tests/{split}") if each in self.tests), None)

    def by_article(self) -> Self:
        tests = {folder: test.by_article() for folder, test in self.tests.items()}
        return super().by_article().model_copy(update={"tests": tests})

    def on(self, split: str) -> "Scores | None":
        """With a test set's scores in the place of dev's. None if the run has no such set."""
        if split == DEV or self.is_system or self.split != DEV:
            return self
        if (folder := self.folder_of(split)) is None:
            return None
        test = self.tests[folder]
        return self.model_copy(
            update={
                "split": folder.removeprefix("tests/"),
                "dev": test.sha256,
                # Dev chose the checkpoint, so here it is one more setting.
                "settings": self.settings | {"data.dev": self.dev[:HASH_SHOWN]},
                "metrics": test.metrics | {DEV_F1: self.metrics["f1"]},
                "paragraphs": test.paragraphs | {DEV_F1: self.paragraphs["f1"]},
                "articles": test.articles,
                "slices": test.slices,
                "tests": {},
            }
        )

    @classmethod
    def load(cls, path: Path) -> "Scores":
        try:
            scores = cls.model_validate(check_stamp(read_json(path), "scores", path))
        except ValidationError as error:
            raise damaged(path, first_fault(error)) from error
        scores.settings = {RENAMED.get(key, key): value for key, value in scores.settings.items()}
        return scores

    def save(self, path: Path) -> None:
        fields = self.model_dump()
        long = {key: fields.pop(key) for key in (*Results.model_fields, "tests")}
        lines = (f'"{k}":{ujson.dumps(v)}' for k, v in (stamp("scores") | fields | long).items())
        write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    place = ".".join(map(str, fault["loc"]))
    return f"{place}: " * bool(place) + fault["msg"].removeprefix("Value error, ")
