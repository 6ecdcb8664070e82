"""Overlapping windows, for a model that cannot read a whole context at once."""

import numpy as np


def plan_windows(
    length: int, window: int, stride: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each window's first token, and the window in which each token is most central.

    Windows start `stride` tokens apart: by default half a window.
    """
    last = max(length - window, 0)
    starts = np.append(np.arange(0, last, stride or max(window // 2, 1)), last)
    middles = (starts[1:] + starts[:-1] + window) / 2
    return starts, middles.searchsorted(np.arange(length), side="right")
