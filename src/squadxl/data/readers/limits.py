"""Bounds on input, far above real use. An environment variable raises each."""

import os
from typing import NamedTuple

from squadxl.errors import SquadxlError, quote


class Limit(NamedTuple):
    variable: str
    default: int
    unit: str

    @property
    def value(self) -> int:
        given = os.environ.get(self.variable, str(self.default))
        if not given.isdecimal():
            raise SquadxlError(f"{self.variable}={quote(given)} must be a whole number.")
        return int(given)

    def refusal(self, what: str) -> SquadxlError:
        return SquadxlError(
            f"{what} is over the limit of {self.value:,} {self.unit}. "
            f"If that is meant, raise the environment variable {self.variable}."
        )


FILE_SIZE = Limit("SQUADXL_MAX_FILE_MB", 1024, "MB")
NESTING = Limit("SQUADXL_MAX_NESTING", 64, "levels")
CONTEXT_LENGTH = Limit("SQUADXL_MAX_CONTEXT_CHARS", 2_000_000, "characters")
QUESTION_LENGTH = Limit("SQUADXL_MAX_QUESTION_CHARS", 100_000, "characters")


def check_lengths(question: str, context: str) -> None:
    for what, text, limit in (
        ("question", question, QUESTION_LENGTH),
        ("context", context, CONTEXT_LENGTH),
    ):
        if len(text) > limit.value:
            raise limit.refusal(f"a {what} of {len(text):,} characters")
