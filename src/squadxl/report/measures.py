"""What a report can be judged on. A key is in both metrics.json and questions.jsonl."""

from typing import NamedTuple


class Measure(NamedTuple):
    """How a score is shown and compared."""

    title: str
    digits: int = 1
    scale: int = 100  # from a question's score to the run's
    better: int = 1  # the sign of an improvement
    margin: float = 1.5  # by default, a smaller difference does not matter
    unit: str = "points"
    counts_abstaining: bool = True  # then it cannot tell apart runs that always abstain


MEASURES = {
    "exact": Measure("EM"),
    "f1": Measure("F1"),
    "forced_f1": Measure("Forced F1", counts_abstaining=False),
    "AvNA": Measure("AvNA"),
    "nll": Measure("NLL", 3, scale=1, better=-1, margin=0.1, unit="nats", counts_abstaining=False),
}
DEV_F1 = "dev_f1"  # shown beside a test set's scores
COLUMNS = MEASURES | {DEV_F1: Measure("Dev F1", counts_abstaining=False)}
