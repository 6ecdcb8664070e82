"""Scoring a split with every rank's help, each question exactly once."""

import math

from squadxl.hardware import computing_in
from squadxl.inference.evaluation import Evaluation
from squadxl.inference.predictor import Predictor, TrainedModel
from squadxl.training.datamodule import Steps
from squadxl.training.inputs import Split
from squadxl.training.world import World

_LEAST_VALIDATIONS = 4


class SplitScorer:
    def __init__(self, model: TrainedModel, split: Split, world: World) -> None:
        self.predictor = Predictor([model], split.dataset.examples, split.corpus)
        self.device_type, self.world = model.device.type, world

    def __call__(self, precision: str) -> Evaluation:
        # Whole batches are dealt out, so not even rounding depends on the number of ranks.
        mine = self.predictor.batches()[self.world.rank :: self.world.size]
        with computing_in(precision, self.device_type):
            shares = self.world.gather(self.predictor.predict(mine))
        merged = dict(sorted(item for share in shares for item in share.items()))
        return Evaluation(self.predictor.examples, merged)


def validation_interval(asked: float | None, steps: Steps) -> int:
    """In updates. By default: four times a run, and at least once an epoch."""
    if asked is None:
        return min(math.ceil(steps.updates / _LEAST_VALIDATIONS), steps.updates_per_epoch)
    return asked if isinstance(asked, int) else math.ceil(asked * steps.updates_per_epoch)
