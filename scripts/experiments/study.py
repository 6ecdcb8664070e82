"""The study's runs; docs/study.md has the design. A size's runs wait for the pilot's choices.

python -m scripts.experiments.study [--only 'study/2_percent/*'] [overrides of squadxl.train]
"""

from collections.abc import Iterator

from scripts.experiments.design import CELLS, MODELS, SIZES, Cell
from scripts.experiments.pilot import Pilot
from scripts.experiments.recording import Job, record_all

TEST_SET = "new_wiki"
ARM_SEEDS = range(11, 14)
WORD_UPDATES = 1600
WORD_CELLS = {
    Cell("10_percent", model, each): f"word/{model}/{each}"
    for each in ("nothing", "discrete", "augmentation")
    for model in MODELS
}
SEGMENTS, MEMORIES, MEMORY_UPDATES = (16, 32, 64, 128), (0, 64), 1200


def study_job(name: str, overrides: list[str], seed: int) -> Job:
    test_set = f"+data.tests.{TEST_SET}=null"  # unlike a list, this can be given a file later
    return Job(f"study/{name}/seed{seed}", [*overrides, test_set, f"{seed=}"])


def main_jobs(pilot: Pilot, size: str) -> Iterator[Job]:
    cells = [cell for cell in CELLS if cell.size == size]
    tuned = {
        cell: cell.overrides(rate, updates)
        for cell in cells
        if (rate := pilot.learning_rate(cell)) and (updates := pilot.length(cell))
    }
    if len(tuned) == len(cells):
        for seed in SIZES[size].seeds:
            yield from (study_job(cell.name, overrides, seed) for cell, overrides in tuned.items())


def word_jobs(pilot: Pilot) -> Iterator[Job]:
    for seed in ARM_SEEDS:
        for cell, name in WORD_CELLS.items():
            if rate := pilot.learning_rate(cell):
                # Transformer-XL loses more weights with its match features than BiDAF does.
                wider = ["model.width=120"] * (cell.model == "txl")
                overrides = [*cell.overrides(rate, WORD_UPDATES), "embedding=word", *wider]
                yield study_job(name, overrides, seed)


def memory_overrides(segment: int, memory: int) -> list[str]:
    return [
        *f"experiment=levers_txl data.fraction=1.0 trainer.max_steps={MEMORY_UPDATES}".split(),
        *f"model.segment_length={segment} model.memory_length={memory}".split(),
    ]


def memory_jobs() -> Iterator[Job]:
    for seed in ARM_SEEDS:
        for segment in SEGMENTS:
            for memory in MEMORIES:
                yield study_job(
                    f"memory/{segment}-{memory}", memory_overrides(segment, memory), seed
                )


def jobs(pilot: Pilot) -> list[Job]:
    """Seed by seed, so that a study that was stopped has whole comparisons."""
    main = [job for size in SIZES for job in main_jobs(pilot, size)]
    return sorted([*main, *memory_jobs(), *word_jobs(pilot)], key=lambda job: job.overrides[-1])


JOBS = jobs(Pilot())

if __name__ == "__main__":
    record_all(JOBS, __doc__)
