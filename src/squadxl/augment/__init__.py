"""Data augmentation, from examples to examples, as text.

An augmentation is called as `augmentation(example, rng)` and returns an `Example`, or None to
leave it as it was. If it has a `setup(source)`, that is called first with the run's `Source`.
"""

from squadxl.augment.cloze import Cloze
from squadxl.augment.crop import Crop
from squadxl.augment.distractor import Distractor
from squadxl.augment.document import Document, WrongContext
from squadxl.augment.eda import EDA
from squadxl.augment.edits import edit_context
from squadxl.augment.lowercase import Lowercase
from squadxl.augment.source import Source
from squadxl.augment.unanswerable import Unanswerable
from squadxl.data.examples import Example, Gold

__all__ = [
    "EDA",
    "Cloze",
    "Crop",
    "Distractor",
    "Document",
    "Example",
    "Gold",
    "Lowercase",
    "Source",
    "Unanswerable",
    "WrongContext",
    "edit_context",
]
