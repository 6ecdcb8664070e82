"""The runs behind docs/documents.md. `document_measures` then reads documents with them.

python -m scripts.experiments.documents [--only 'documents/bidaf/*'] [overrides of squadxl.train]
"""

from typing import NamedTuple

from scripts.experiments.recording import Job, record_all


class Arm(NamedTuple):
    title: str
    overrides: str
    seeds: tuple[int, ...] = (1, 2, 3)  # the recipe was tuned on seed 0


def _txl(length: int, is_global: bool) -> str:
    return f"experiment=documents model.memory_length={length} model.global_memory={is_global}"


ARMS = {
    "no_memory": Arm("No memory", _txl(0, False)),
    "memory": Arm("Memory of 64 tokens: `documents`", _txl(64, False)),
    "global_memory": Arm("That and the global memory", _txl(64, True)),
    "bidaf": Arm("BiDAF, in windows of 1,024", "experiment=documents model=bidaf_small"),
    "paragraphs": Arm("`speedrun`, which saw only paragraphs", "experiment=speedrun", (3,)),
}
RECIPE = "memory"
BF16 = "trainer.precision=bf16-mixed"
JOBS = [
    Job(f"documents/{name}/seed{seed}", [*arm.overrides.split(), BF16, f"{seed=}"], timed=True)
    for name, arm in ARMS.items()
    for seed in arm.seeds
]

if __name__ == "__main__":
    record_all(JOBS, __doc__)
