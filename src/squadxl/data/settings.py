"""The `data` and `vectors` sections of a config. conf/ has their defaults."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from squadxl.data.text.languages import ENGLISH, find_language
from squadxl.errors import SquadxlError, quote
from squadxl.ranges import Count, Rate, Section, Share, Size, UserPath, expects

UNLABELLED = "unlabelled"  # read and bundled like a split, but never scored
_Name = Annotated[str, BeforeValidator(str)]


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _by_name(value: object) -> object:
    names = [value] if isinstance(value, str) else value
    return dict.fromkeys(names) if isinstance(names, list) else names


class DataSettings(Section):
    source: Literal["squad", "squad_full_dev", "demo"]
    train: (
        Annotated[
            list[UserPath],
            Field(min_length=1),
            BeforeValidator(_as_list),
            expects("a file, or a list of files"),
        ]
        | None
    )
    dev: UserPath | None
    test: UserPath | None
    dir: UserPath
    cache_dir: UserPath
    fraction: Share
    batch_size: Size
    max_context_tokens: Size
    max_question_tokens: Size
    given_language: Annotated[str | None, Field(alias="language")] = None
    overfit: bool = False
    negatives: Rate = 0.0
    tokens_per_example: Size | None = None
    workers: Annotated[Count | Literal["auto"], expects("a count of processes, or auto")] = "auto"
    holdout: Annotated[Share, Field(lt=1)] = 0.1
    bundle: UserPath | None = None
    unlabelled: UserPath | None = None
    # A name without a file is a published set's, or a bundle's. Unset, all of a bundle's count.
    tests: (
        Annotated[
            dict[_Name, UserPath | None],
            BeforeValidator(_by_name),
            expects("set as +data.tests.NAME=FILE, or be a list of names"),
        ]
        | None
    ) = None
    columns: dict[_Name, _Name] | None = None  # for the user's own files

    def check(self) -> None:
        find_language(self.language)
        if self.dev and not (self.train or self.bundle or self.source == "demo"):
            raise SquadxlError(
                "data.dev is set but data.train is not. Give both files, or neither to use SQuAD."
            )
        for name in self.tests or {}:
            if name.casefold() in ("train", "dev", "test"):
                raise SquadxlError(
                    f"A test set cannot be named {name}, which is the name of the run's own "
                    f"split. Give it another name, or give the file as data.{name.casefold()}."
                )
            if not re.fullmatch(r"\w[\w.-]{0,99}", name):
                raise SquadxlError(
                    f"The test set {quote(name)} cannot name a folder. Give it as "
                    "+data.tests.NAME=FILE, with a name of letters, digits, _ and -."
                )

    @property
    def language(self) -> str:
        return self.given_language or ENGLISH

    @property
    def holds_out(self) -> bool:
        return self.train is not None and self.dev is None

    @property
    def files(self) -> dict[str, list[Path]]:
        """Those that the user gave, by split."""
        tests = {f"tests/{name}": path for name, path in (self.tests or {}).items()}
        single = {"dev": self.dev, "test": self.test, **tests, UNLABELLED: self.unlabelled}
        several = {"train": self.train} if self.train else {}
        return several | {name: [path] for name, path in single.items() if path is not None}


class VectorSettings(Section):
    kind: Literal["spacy", "glove", "random", "inherited"]
    path: UserPath | None
    width: Size = 300  # a guess at a file's, until it is read
    center: Literal["train_tokens", "first_rows"] = "train_tokens"  # only stored runs differ
    language: str | None = None  # of the vectors, where they serve another than their own
