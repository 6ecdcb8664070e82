"""The answers in Label Studio's exports. Each function gives fields to add to the question's."""

from typing import Any

KEYS = ("annotations", "completions")  # the second is from before version 1


def is_task(node: dict[str, Any]) -> bool:
    """The full export keeps the text under "data", beside the annotations."""
    return isinstance(node.get("data"), dict) and any(key in node for key in KEYS)


def task_answers(task: dict[str, Any]) -> dict[str, Any]:
    """A task that nobody has done is unlabelled. One done with no answer is unanswerable."""
    annotations = [each for key in KEYS for each in _objects(task.get(key))]
    done = [each for each in annotations if not each.get("was_cancelled")]
    values = _objects([part.get("value") for each in done for part in _objects(each.get("result"))])
    typed = [value for value in values if "text" in value]
    spans = [value for value in values if "start" in value]
    return {"answers": spans or typed} if done else {}


def row_answers(row: dict[str, Any]) -> dict[str, Any]:
    """The minimal export names the spans as the project does, and omits them if there are none."""
    if not row.get("annotation_id"):
        return {}
    spans = [each for value in row.values() for each in _objects(value) if "start" in each]
    return {"answers": spans or None}


def _objects(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
