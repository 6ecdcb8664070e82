"""Reading a context longer than a model's window."""

import numpy as np
import torch
from torch import nn

from squadxl.batch import NULL_SLOT, Batch, SpanLogits
from squadxl.data.batching.batcher import Batcher
from squadxl.scoring.spans import log_probabilities

_WINDOWS_AT_ONCE = 16


def plan_windows(length: int, window: int) -> tuple[np.ndarray, np.ndarray]:
    """Each window's first token, and the window in which each token is most central."""
    starts = np.append(np.arange(0, length - window, max(window // 2, 1)), length - window)
    middles = (starts[1:] + starts[:-1] + window) / 2
    return starts, middles.searchsorted(np.arange(length), side="right")


def read_in_windows(
    model: nn.Module, batcher: Batcher, example: int, window: int, device: torch.device
) -> SpanLogits:
    """Logits for one whole context, from windows that overlap by half.

    Each token takes its logits from the window in which it is most central, as odds against that
    window's null. So windows compare, and the null wins only if no span beats its own window's.
    """
    length = int(batcher.context_lengths[example])
    starts, nearest = plan_windows(length, window)
    odds = []
    for first in range(0, len(starts), _WINDOWS_AT_ONCE):
        skip = starts[first : first + _WINDOWS_AT_ONCE]
        batch: Batch = batcher(np.full(len(skip), example), skip, window).to(device)
        both = torch.stack(tuple(log_probabilities(model(batch), batch.context.mask)))
        odds.append(both[:, :, 1:] - both[:, :, NULL_SLOT, None])

    stitched = torch.cat(odds, 1)[:, nearest, np.arange(length) - starts[nearest]]
    start, end = nn.functional.pad(stitched, (1, 0))[:, None]
    return SpanLogits(start, end)
