"""A moving average of a model's weights."""

from copy import deepcopy

import torch
from torch import nn
from torch.optim.swa_utils import get_ema_multi_avg_fn


class WeightAverage:
    """The decay ramps up as (1 + n) / (10 + n), so that a short run forgets its random start."""

    def __init__(self, model: nn.Module, decay: float) -> None:
        # Moving a copy, even to where it is, packs an LSTM's weights again as cuDNN wants them.
        self.model = (
            deepcopy(model).to(next(model.parameters()).device).requires_grad_(False).eval()
        )
        self.decay = decay

    @torch.no_grad()
    def update(self, model: nn.Module, updates: int) -> None:
        blend = get_ema_multi_avg_fn(min(self.decay, (1 + updates) / (10 + updates)))
        blend(list(self.model.parameters()), list(model.parameters()), updates)
        for ours, theirs in zip(self.model.buffers(), model.buffers(), strict=True):
            ours.copy_(theirs)
