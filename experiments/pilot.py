"""The runs that choose the study's rates and lengths, on a seed that the study does not use.

python -m experiments.pilot [--only 'pilot/txl_small/*'] [overrides of squadxl.train]
"""

from experiments.recording import Job, record_all

SEED = 0
# Each model gets the same tries, so that neither is tuned more.
LEARNING_RATES = {"txl_small": 3e-3, "bidaf_small": 5e-3}
_TENTH_SHORTER = "data.fraction=0.1 trainer.max_steps=1800 trainer.val_check_interval=600"
TRIES = {
    "none": "trainer.val_check_interval=200",
    "discrete-0.3": "dropout=discrete dropout.p=0.3",
    "standard-0.3": "dropout=standard dropout.p=0.3",
    "discrete-0.1": "dropout=discrete dropout.p=0.1",
    "standard-0.5": "dropout=standard dropout.p=0.5",
    "half-lr": "optim.lr={half}",
    "twice-lr": "optim.lr={twice}",
    "longer-discrete-0.3": "trainer.max_steps=1600 dropout=discrete dropout.p=0.3",
    "tenth-none": "data.fraction=0.1 trainer.max_steps=2400 trainer.val_check_interval=600",
    "tenth-shorter": _TENTH_SHORTER,
    "tenth-shorter-twice-lr": _TENTH_SHORTER + " optim.lr={twice}",
}
JOBS = [
    Job(
        f"pilot/{model}/{name}",
        [
            *f"experiment=study_2_percent model={model} seed={SEED}".split(),
            *overrides.format(half=rate / 2, twice=rate * 2).split(),
        ],
    )
    for name, overrides in TRIES.items()
    for model, rate in LEARNING_RATES.items()
]

if __name__ == "__main__":
    record_all(JOBS, __doc__)
