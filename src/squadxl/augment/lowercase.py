"""Text as people type it in a hurry, so that a model reads no meaning into its form."""

from random import Random

from squadxl.data.examples import Example, Gold
from squadxl.ranges import Chance, checked


class Lowercase:
    """Lower-cases the question. Half the time it also loses its question mark.

    Lines in capitals are read in lower case, so this prepares a model for them too.

    Args:
        context: The chance that the context is lower-cased as well.
    """

    uses_vectors = False
    keeps_answerable = True

    @checked
    def __init__(self, *, context: Chance) -> None:
        self.context = context

    def __call__(self, example: Example, rng: Random) -> Example | None:
        question = example.question.lower()
        if rng.random() < 0.5:
            question = question.rstrip("? ") or question
        example, context = example._replace(question=question), example.context.lower()
        # A few letters grow in lower case, which would move the answers.
        if rng.random() >= self.context or len(context) != len(example.context):
            return example
        spans = [(each.start, len(each.text)) for each in example.answers or ()]
        answers = tuple(Gold(context[at : at + n], at) for at, n in spans if at is not None)
        return example._replace(context=context, answers=answers)
