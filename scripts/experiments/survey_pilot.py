"""The runs that choose the survey's rates and lengths, on a seed that the survey does not use.

python -m scripts.experiments.survey_pilot [--only 'survey_pilot/txl_small/*'] [overrides]
"""

from scripts.experiments.recording import Job, record_all

SEED = 0
# Each model gets the same tries, so that neither is tuned more.
LEARNING_RATES = {"txl_small": 3e-3, "bidaf_small": 5e-3}
_TENTH = "data.fraction=0.1 trainer.val_check_interval=600"
TRIES = {
    "none": ("2%, 800 updates, no dropout", "trainer.val_check_interval=200"),
    "half-lr": ("half the learning rate", "optim.lr={half}"),
    "twice-lr": ("twice the learning rate", "optim.lr={twice}"),
    "standard-0.3": ("standard 0.3", "dropout=standard dropout.p=0.3"),
    "standard-0.5": ("standard 0.5", "dropout=standard dropout.p=0.5"),
    "discrete-0.1": ("discrete 0.1", "dropout=discrete dropout.p=0.1"),
    "discrete-0.3": ("discrete 0.3", "dropout=discrete dropout.p=0.3"),
    "longer-discrete-0.3": (
        "discrete 0.3, 1,600 updates",
        "trainer.max_steps=1600 dropout=discrete dropout.p=0.3",
    ),
    "tenth-none": ("10%, 2,400 updates, no dropout", f"{_TENTH} trainer.max_steps=2400"),
    "tenth-shorter": ("1,800 updates", f"{_TENTH} trainer.max_steps=1800"),
    "tenth-shorter-twice-lr": (
        "1,800 updates, twice the learning rate",
        f"{_TENTH} trainer.max_steps=1800 optim.lr={{twice}}",
    ),
}
JOBS = [
    Job(
        f"survey_pilot/{model}/{name}",
        [
            *f"experiment=study_2_percent model={model} seed={SEED}".split(),
            "trainer.precision=auto",
            *overrides.format(half=rate / 2, twice=rate * 2).split(),
        ],
    )
    for name, (_, overrides) in TRIES.items()
    for model, rate in LEARNING_RATES.items()
]

if __name__ == "__main__":
    record_all(JOBS, __doc__)
