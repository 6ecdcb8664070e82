"""A few shapes that a run's batches are padded to, so that a GPU can replay a graph for each."""

import numpy as np

from squadxl.data.batching.segment_plans import ROW_MULTIPLE

MOST_SHAPES = 16
# A shape is these four sizes, and then a RowShape for each plan of segments.
EXAMPLES, WORDS, CONTEXT, QUESTION, FIRST_PLAN = range(5)
_WORD_MARGIN = 1.1  # for later batches; a word costs far less than a token


class Shapes:
    """Fitted to the sizes that batches need, one batch a row. Examples are never padded.

    The batches are split in two, again and again, at the size that saves the most padding. A
    group's shape is the largest of each of its sizes, and a batch takes the cheapest that it fits.
    """

    def __init__(self, needs: np.ndarray, most: int = MOST_SHAPES) -> None:
        # A compiled graph serves all sizes but 0 and 1, so a size that varies stays above them.
        self._least = np.minimum(needs.max(0), ROW_MULTIPLE)
        self._least[FIRST_PLAN::3] = 2 * (self._least[FIRST_PLAN::3] > 0)
        self._least[EXAMPLES] = 0
        needs = np.maximum(needs, self._least)
        groups = [needs[needs[:, EXAMPLES] == size] for size in np.unique(needs[:, EXAMPLES])]
        while len(groups) < most:
            savings, halves = zip(*map(_best_split, groups), strict=True)
            best = int(np.argmax(savings))
            if savings[best] <= 0:
                break
            groups[best : best + 1] = halves[best]
            groups = _regroup(needs, _regroup(needs, groups))
        self.shapes = _shapes_of(groups)
        self.shapes[:, WORDS] = _round_up(self.shapes[:, WORDS] * _WORD_MARGIN, 64)

    def choose(self, need: np.ndarray) -> np.ndarray:
        """A function of the need alone, so that a resumed run pads as the unbroken one would."""
        fitting = self.shapes[_fits(need, self.shapes)]
        if len(fitting):
            return fitting[_cost(fitting).argmin()]
        # The nearest shape, with coarse steps up in the sizes that it lacks.
        grown = np.where(need > self.shapes, _round_up(need, 2 * ROW_MULTIPLE), self.shapes)
        grown[:, EXAMPLES] = need[EXAMPLES]
        # A mem_len above the model's memory_length would change its answers.
        mem_len = slice(FIRST_PLAN + 2, None, 3)
        grown[:, mem_len] = np.maximum(need[mem_len], self.shapes[:, mem_len])
        return grown[_cost(grown).argmin()]


def _cost(shapes: np.ndarray) -> np.ndarray:
    """Roughly the work, in tokens. Where there are segments, most of it is on their rows."""
    examples = shapes[:, EXAMPLES, None]
    later_rows, columns, mem_len = (shapes[:, FIRST_PLAN + n :: 3] for n in range(3))
    texts = examples[:, 0] * (shapes[:, CONTEXT] + shapes[:, QUESTION])
    return texts / 8 + ((examples + later_rows) * (columns + mem_len / 8)).sum(1)


def _fits(needs: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    return (needs <= shapes).all(-1) & (needs[..., EXAMPLES] == shapes[:, EXAMPLES])


def _shapes_of(groups: list[np.ndarray]) -> np.ndarray:
    return np.stack([group.max(0) for group in groups])


def _best_split(group: np.ndarray) -> tuple[float, list[np.ndarray]]:
    best: tuple[float, list[np.ndarray]] = (0, [group])
    count = np.arange(1, len(group) + 1)
    for size in group.T[CONTEXT:] if len(group) > 1 else ():
        rising = group[size.argsort(kind="stable")]
        below, above = (count * _cost(np.maximum.accumulate(rising[::step])) for step in (1, -1))
        savings = below[-1] - below[:-1] - above[-2::-1]
        if savings.max() > best[0]:
            best = (savings.max(), np.split(rising, [savings.argmax() + 1]))
    return best


def _regroup(needs: np.ndarray, groups: list[np.ndarray]) -> list[np.ndarray]:
    shapes = _shapes_of(groups)
    shapes[:, WORDS] = needs[:, WORDS].max()
    choice = np.where(_fits(needs[:, None], shapes), _cost(shapes), np.inf).argmin(1)
    return [needs[choice == number] for number in np.unique(choice)]


def _round_up(sizes: np.ndarray, multiple: int) -> np.ndarray:
    return np.ceil(sizes / multiple).astype(np.int64) * multiple
