"""The study's grid, which its pilot and its runs share; docs/study.md has the reasons."""

from collections.abc import Sequence
from typing import NamedTuple

FIRST_SEEDS = range(11, 16)  # the survey had 1 to 5, and the pilots 0
NEW_SEEDS = range(16, 25)  # the replication's, whose number was chosen on seeing the first


class Size(NamedTuple):
    fraction: float
    standard_rate: float  # the survey's best for standard dropout
    augmented_rate: float  # its rate beside augmentation: small_data's, at 2%
    seeds: Sequence[int]


SIZES = {
    "2_percent": Size(0.02, 0.5, 0.2, (*FIRST_SEEDS, *NEW_SEEDS)),
    "10_percent": Size(0.1, 0.1, 0.1, FIRST_SEEDS),
}
ANSWER_TOKENS = 15
MODELS = ("bidaf", "txl")
_AUGMENT = "augment=[cloze,unanswerable]"
TREATMENTS = {
    "nothing": "",
    "discrete": "dropout=discrete dropout.p=0.1",
    "standard": "dropout=standard dropout.p={standard_rate}",
    "augmentation": _AUGMENT,
    "both": _AUGMENT + " dropout=standard dropout.p={augmented_rate}",
}


class Cell(NamedTuple):
    size: str
    model: str
    treatment: str

    @property
    def name(self) -> str:
        return "/".join(self)

    def overrides(self, learning_rate: float, updates: int) -> list[str]:
        size = SIZES[self.size]
        return [
            f"experiment=levers_{self.model}",
            f"data.fraction={size.fraction}",
            *TREATMENTS[self.treatment].format(**size._asdict()).split(),
            f"optim.lr={learning_rate}",
            f"trainer.max_steps={updates}",
            f"max_answer_tokens={ANSWER_TOKENS}",
        ]


CELLS = [Cell(size, model, each) for size in SIZES for each in TREATMENTS for model in MODELS]
