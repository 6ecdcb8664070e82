"""Which examples share a batch, and in what order the batches come."""

import math

import numpy as np

_BATCHES_PER_POOL = 100
_BUCKET = 8  # tokens; it divides the usual segment lengths
_SHARE_STREAM, _ORDER_STREAM, _MIX_STREAM = range(3)


def share_of_paragraphs(paragraph: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """True for the examples in the share. For one seed, smaller shares lie inside larger ones."""
    count = int(paragraph.max()) + 1
    rank = np.random.default_rng([seed, _SHARE_STREAM]).permutation(count)
    return rank[paragraph] < math.ceil(round(fraction * count, 6))


def length_keys(context: np.ndarray, question: np.ndarray) -> np.ndarray:
    """Sorted by these, neighbours have as many segments, and near-equal rows with the question."""
    bucket = -(-context // _BUCKET)
    total = context + question
    # Up in one bucket and down in the next, so that a batch across the two has no jump.
    return bucket * 2 * (total.max() + 1) + np.where(bucket % 2, total, -total)


def training_batches(lengths: np.ndarray, size: int, seed: int, epoch: int) -> list[np.ndarray]:
    """One epoch: shuffled, sorted by length within pools, and shuffled again by batch.

    A function of seed and epoch alone, so that a run can resume anywhere. A short batch comes last.
    """
    rng = np.random.default_rng([seed, _ORDER_STREAM, epoch])
    whole = len(lengths) // size * size
    shuffled, rest = np.split(rng.permutation(len(lengths)), [whole])
    pool = np.arange(whole) // (size * _BATCHES_PER_POOL)
    batches = shuffled[np.lexsort((lengths[shuffled], pool))].reshape(-1, size)
    return [*rng.permutation(batches), *([rest] if len(rest) else [])]


def batch_sizes(lengths: np.ndarray, size: int, tokens_per_example: int | None) -> np.ndarray:
    """The size of each example's batch: `size`, halved until the batch's tokens fit."""
    if tokens_per_example is None:
        return np.full(len(lengths), size)
    halvings = np.ceil(np.log2(np.maximum(lengths / tokens_per_example, 1))).astype(int)
    return np.maximum(size >> halvings, 1)


def count_batches(sizes: np.ndarray) -> int:
    """In each epoch of `epoch_batches`."""
    each, examples = np.unique(sizes, return_counts=True)
    return int(np.ceil(examples / each).sum())


def epoch_batches(
    lengths: np.ndarray, sizes: np.ndarray, seed: int, epoch: int
) -> list[np.ndarray]:
    """`training_batches` of the examples of each size, shuffled together."""
    groups = {int(size): np.flatnonzero(sizes == size) for size in np.unique(sizes)}
    batches = [
        members[batch]
        for size, members in groups.items()
        for batch in training_batches(lengths[members], size, seed, epoch)
    ]
    if len(groups) == 1:
        return batches
    order = np.random.default_rng([seed, _MIX_STREAM, epoch]).permutation(len(batches))
    return [batches[index] for index in order]


def inference_batches(lengths: np.ndarray, max_tokens: int) -> list[np.ndarray]:
    """Every example once, longest first, in batches of at most `max_tokens` with padding."""
    order = np.argsort(-lengths, kind="stable")
    batches, start = [], 0
    while start < len(order):
        size = max(max_tokens // max(int(lengths[order[start]]), 1), 1)
        batches.append(order[start : start + size])
        start += size
    return batches
