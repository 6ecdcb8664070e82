"""The study's fourth lever: a pretrained encoder on 2%, with the study's pilot and three seeds.

python -m scripts.experiments.pretraining [overrides of squadxl.train]

The seeds wait for the pilot's choices, so run it until nothing is left.
"""

from scripts.experiments.design import PRETRAINED_CELLS
from scripts.experiments.pilot import Pilot
from scripts.experiments.recording import record_all
from scripts.experiments.study import ARM_SEEDS, tuned_jobs

JOBS = [
    *Pilot().jobs(PRETRAINED_CELLS),
    *(job for cell in PRETRAINED_CELLS for job in tuned_jobs(Pilot(), [cell], ARM_SEEDS)),
]

if __name__ == "__main__":
    record_all(JOBS, __doc__)
