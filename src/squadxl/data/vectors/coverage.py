"""How much of a text has word vectors."""

from itertools import islice

import numpy as np

from squadxl.data.vectors.table import WordVectors
from squadxl.errors import SquadxlError, first_few, log

_NEAR_ZERO, _LOW = 0.01, 0.5


def report_coverage(
    vectors: WordVectors, words: list[str], counts: np.ndarray, *, replaceable: bool
) -> float:
    """The share of tokens with a vector. Near zero is refused, if the run could have others."""
    if not vectors.rows:
        log.info("Word vectors: random, drawn from each word's spelling")
        return 0.0
    known = vectors.rows_of(words) >= 0
    share = float(counts[known].sum() / max(counts.sum(), 1))
    found = f"{share:.1%} of the training tokens have a word vector"
    if share >= _LOW:
        log.info(found)
        return share
    missed = np.argsort(-np.where(known, 0, counts), kind="stable")[:4]
    samples = (
        f"The vectors' keys begin {first_few(islice(vectors.rows, 4))}, and the commonest words "
        f"without one are {first_few(words[index] for index in missed)}."
    )
    if share < _NEAR_ZERO and replaceable:
        raise SquadxlError(
            f"Only {found}. {samples} "
            "Give vectors keyed by this language's plain words, or use vectors=random."
        )
    log.warning(f"only {found}. {samples}")
    return share
