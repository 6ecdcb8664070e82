"""Keeping padding out of softmaxes."""

import torch
from torch import Tensor


def hidden_score(dtype: torch.dtype) -> float:
    """A score that no softmax sees. Half the minimum, so that adding to it cannot overflow."""
    return torch.finfo(dtype).min / 2


def hide(scores: Tensor, mask: Tensor) -> Tensor:
    return scores.masked_fill(~mask, hidden_score(scores.dtype))


def masked_softmax(scores: Tensor, mask: Tensor, dim: int) -> Tensor:
    """Weights over the real positions; all zero where there is none."""
    return hide(scores, mask).softmax(dim) * mask
