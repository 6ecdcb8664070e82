"""Dropout inside the network, which the `dropout=` choice never changes."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class HiddenDropout(nn.Module):
    """Element dropout that spends one random byte an element on a CPU, where drawing is the cost.

    There the rate is rounded to a multiple of 1/256, and survivors are scaled by the rounded rate.
    """

    def __init__(self, p: float) -> None:
        super().__init__()
        self.p = p

    def forward(self, states: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return states
        if states.device.type != "cpu":
            return F.dropout(states, self.p)
        dropped = min(max(round(self.p * 256), 1), 255)
        draws = torch.empty(states.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        keep = draws.view(torch.uint8)[: states.numel()].view(states.shape).ge_(dropped)
        return states * keep.to(states.dtype) * (256 / (256 - dropped))
