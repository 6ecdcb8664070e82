"""The survey of dropout kinds and rates; docs/survey.md has the design.

python -m scripts.experiments.survey [--only 'survey/2_percent/*'] [overrides of squadxl.train]
"""

from typing import NamedTuple

from scripts.experiments.recording import Job, record_all

# The pilot had seed 0.
SEEDS, MAIN_SEEDS = (1, 2, 3), (1, 2, 3, 4, 5)
MODELS = {"bidaf_small": "_bidaf", "txl_small": ""}  # the ending of each one's experiment=
MAIN = ("discrete-0.1", "standard-0.5")
_RATES = ("discrete-0.1", "discrete-0.3", "standard-0.1", "standard-0.5")


class Arm(NamedTuple):
    title: str
    experiment: str
    dropouts: tuple[str, ...]  # beside none
    embedding: str = "rich"

    @property
    def is_main(self) -> bool:
        return self.embedding == "rich"

    def seeds(self, dropout: str) -> tuple[int, ...]:
        return MAIN_SEEDS if self.is_main and dropout in ("none", *MAIN) else SEEDS

    def overrides(self, model: str, dropout: str) -> list[str]:
        kind, _, rate = dropout.partition("-")
        return [
            f"experiment={self.experiment}{MODELS[model]}",
            f"embedding={self.embedding}",
            f"dropout={kind}",
            *([f"dropout.p={rate}"] if rate else []),
        ]


ARMS = {
    "2_percent": Arm("2%", "study_2_percent", (*_RATES, "word_type-0.1", "locked-0.3")),
    "10_percent": Arm("10%", "study_10_percent", _RATES),
    "word": Arm("10%, vectors alone", "study_10_percent", ("discrete-0.1", "standard-0.1"), "word"),
}
# Seed by seed, so that a survey that was stopped has whole comparisons.
JOBS = [
    Job(f"survey/{name}/{model}/{dropout}/seed{seed}", [*arm.overrides(model, dropout), f"{seed=}"])
    for name, arm in ARMS.items()
    for seed in MAIN_SEEDS
    for dropout in ("none", *arm.dropouts)
    for model in MODELS
    if seed in arm.seeds(dropout)
]

if __name__ == "__main__":
    record_all(JOBS, __doc__)
