"""Changing a context while its answers stay right."""

from collections.abc import Iterable

from squadxl.data.examples import Example, Gold
from squadxl.data.text.cached import EditedText


def edit_context(example: Example, edits: Iterable[tuple[int, int, str]]) -> Example:
    """Replace parts of an example's context, and move its answers along.

    Args:
        example: It is left as it is, and a new one returned.
        edits: Each (start, end, text) replaces `context[start:end]`; start == end inserts.

    Raises:
        ValueError: If edits overlap each other or an answer, or leave the context.

    Examples:
        >>> example = Example("q1", "Who won?", "Ada won.", (Gold("Ada", 0),))
        >>> edit_context(example, [(0, 0, "So ")]).answers
        (Gold(text='Ada', start=3),)
    """
    edits, pieces, done = sorted(edits), [], 0
    for start, end, text in edits:
        if not done <= start <= end <= len(example.context):
            raise ValueError(f"The edit at {start}:{end} overlaps another, or leaves the context.")
        pieces += [example.context[done:start], text]
        done = end

    def moved(gold: Gold) -> Gold:
        if (first := gold.start) is None:
            return gold
        shift, stop = 0, first + len(gold.text)
        for start, end, text in edits:
            if end <= first:
                shift += len(text) - (end - start)
            elif start < stop:
                raise ValueError(f"An edit lies inside the answer {gold.text!r}.")
        return Gold(gold.text, first + shift)

    context = EditedText("".join(pieces) + example.context[done:])
    context.base, context.edits = example.context, edits
    answers = example.answers and tuple(map(moved, example.answers))
    return example._replace(context=context, answers=answers)


def answer_spans(example: Example) -> list[tuple[int, int]]:
    golds = example.answers or ()
    return [(gold.start, gold.start + len(gold.text)) for gold in golds if gold.start is not None]
