"""The runs that choose the study's learning rates and lengths, by forced F1 on dev.

python -m scripts.experiments.pilot [--only 'pilot/2_percent/*'] [overrides of squadxl.train]

Each try depends on the kept scores of earlier ones, so run it until nothing is left.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from scripts.experiments.design import CELLS, Cell
from scripts.experiments.recording import RESULTS, Job, record_all
from squadxl.report.sources.scores import SUFFIX, Scores

SEED = 0
LEARNING_RATES = {"bidaf": (5e-3, 1e-2), "txl": (3e-3, 6e-3)}  # the default, and twice it
RATE_JUDGED_ON = ("nothing", "augmentation")
TOLERANCE = 0.5
LONGEST = 3200


def first_length(cell: Cell) -> int:
    if cell.size == "10_percent":
        return 1600
    return 400 if cell.treatment in ("nothing", "discrete") else 800


def job(cell: Cell, rate: float, updates: int) -> Job:
    overrides = [*cell.overrides(rate, updates), f"seed={SEED}"]
    return Job(f"pilot/{cell.name}/lr{rate}-{updates}", overrides)


@cache
def kept_score(cell: Cell, rate: float, updates: int) -> float | None:
    path = RESULTS / f"{job(cell, rate, updates).name}{SUFFIX}"
    return Scores.load(path).metrics["forced_f1"] if path.exists() else None


@dataclass(frozen=True)
class Pilot:
    """A choice is None until all the tries that it rests on have a score."""

    score: Callable[[Cell, float, int], float | None] = kept_score

    def rate_tries(self, cell: Cell) -> list[tuple[Cell, float, int]]:
        judges = [cell._replace(treatment=each) for each in RATE_JUDGED_ON]
        rates = LEARNING_RATES[cell.model]
        return [(each, rate, first_length(each)) for each in judges for rate in rates]

    def learning_rate(self, cell: Cell) -> float | None:
        """One for each model and size."""
        totals = dict.fromkeys(LEARNING_RATES[cell.model], 0.0)
        for each, rate, updates in self.rate_tries(cell):
            if (score := self.score(each, rate, updates)) is None:
                return None
            totals[rate] += score
        return max(totals, key=totals.__getitem__)

    def lengths(self, cell: Cell) -> dict[int, float | None]:
        """Two lengths, and then one more beyond whichever end is clearly the best."""
        if (rate := self.learning_rate(cell)) is None:
            return {}
        tried = [first_length(cell), 2 * first_length(cell)]
        while True:
            scores = {updates: self.score(cell, rate, updates) for updates in tried}
            near_best = _near_best(scores)
            if near_best == tried[:1]:
                tried.insert(0, tried[0] // 2)
            elif near_best == tried[-1:] and tried[-1] < LONGEST:
                tried.append(2 * tried[-1])
            else:
                return scores

    def length(self, cell: Cell) -> int | None:
        return min(_near_best(self.lengths(cell)), default=None)

    def jobs(self) -> list[Job]:
        tries = []
        for cell in CELLS:
            tries += self.rate_tries(cell)
            if rate := self.learning_rate(cell):
                tries += [(cell, rate, updates) for updates in self.lengths(cell)]
        return [job(*each) for each in dict.fromkeys(tries)]


def _near_best(scores: dict[int, float | None]) -> list[int]:
    known = {updates: score for updates, score in scores.items() if score is not None}
    if len(known) < len(scores):
        return []
    return [at for at, score in known.items() if score >= max(known.values()) - TOLERANCE]


JOBS = Pilot().jobs()

if __name__ == "__main__":
    record_all(JOBS, __doc__)
