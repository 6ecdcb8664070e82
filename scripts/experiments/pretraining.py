"""The study's fourth lever: a pretrained encoder, with the first of the study's seeds.

python -m scripts.experiments.pretraining [overrides of squadxl.train]
"""

from scripts.experiments.design import ANSWER_TOKENS, TREATMENTS
from scripts.experiments.recording import record_all
from scripts.experiments.study import ARM_SEEDS, study_job

RECIPE = f"experiment=levers_pretrained max_answer_tokens={ANSWER_TOKENS}"
# Its dropout is that inside it, at the rate of its pretraining.
SETTINGS = {
    "nothing": RECIPE,
    "dropout": f"{RECIPE} model.dropout=0.1 trainer.max_steps=1000",
    "augmentation": f"{RECIPE} {TREATMENTS['augmentation']} trainer.max_steps=1600",
}
# Five times the data, and so five times the updates.
LARGER = f"{RECIPE} data.fraction=0.1 trainer.max_steps=2500"
JOBS = [
    study_job(f"pretrained/{name}", overrides.split(), seed)
    for seed in ARM_SEEDS
    for name, overrides in SETTINGS.items()
]
JOBS += [study_job("pretrained/10_percent", LARGER.split(), seed) for seed in ARM_SEEDS[:2]]

if __name__ == "__main__":
    record_all(JOBS, __doc__)
