"""The only code of the report that knows an older format."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from squadxl.runs.recipe import RENAMED, is_recipe_key

_Rows = Sequence[dict[str, Any]]


def upgrade_scores(
    fields: dict[str, Any], rows: _Rows = (), dev: tuple[str, str, _Rows] | None = None
) -> dict[str, Any]:
    """The fields of a `Scores` in today's format. Those that format 1 lacks have defaults there.

    Args:
        fields: From a scores file, or from the output of `evaluate`.
        rows: That output's questions.jsonl, if it has no evaluation.json to say what was scored.
        dev: The hash, name and rows of the file that the user says those questions are from.
    """

    def fingerprint(rows: _Rows) -> str:
        keys = ("id", "paragraph", "answer_words", "context_words")
        return hashlib.sha256(json.dumps([[r[k] for k in keys] for r in rows]).encode()).hexdigest()

    if isinstance(settings := fields.get("settings"), dict):
        fields = fields | {
            "settings": {RENAMED.get(k, k): v for k, v in settings.items() if is_recipe_key(k)}
        }
    if rows and dev and fingerprint(dev[2]) == fingerprint(rows):
        return fields | {"dev": dev[0], "split": dev[1]}
    if rows:
        return fields | {"dev": fingerprint(rows), "split": "an unnamed file"}
    return fields
