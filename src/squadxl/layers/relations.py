"""One number for how each query stands to each key.

Masks, distances and word matches are all folded into it, once for all layers. Attention then
needs one look-up in a short table of scores, where each would cost a pass over all pairs.
kernels/relations.h works the same out as it goes.

    HIDDEN                     the key is padding, or lies ahead under causal attention
    TO_PREFIX + match level    a text token looks at a prefix token
    TO_TEXT + match level      a prefix token looks at a text token
    FIRST_DISTANCE and above   both lie on one side: query minus key, from -max_distance up
"""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Int
from torch import Tensor

from squadxl.layers.matching import MATCH_LEVELS

HIDDEN = 0
TO_PREFIX = 1
TO_TEXT = TO_PREFIX + MATCH_LEVELS
FIRST_DISTANCE = TO_TEXT + MATCH_LEVELS


class Places(NamedTuple):
    positions: Int[Tensor, "rows places"]
    in_text: Bool[Tensor, "rows places"]
    real: Bool[Tensor, "rows places"]


def relate(
    row: Places,
    memory: Places,
    example: Int[Tensor, " rows"],
    matches: Int[Tensor, "batch tokens prefix"] | None,
    causal: bool,
    max_distance: int,
) -> Int[Tensor, "rows columns keys"]:
    keys = Places(*(torch.cat(pair, 1) for pair in zip(memory, row, strict=True)))
    remembered, columns = memory.real.shape[1], row.real.shape[1]
    distance = row.positions.int()[:, :, None] - keys.positions.int()[:, None, :]
    relations = distance.clamp_(-max_distance, max_distance).add_(FIRST_DISTANCE + max_distance)

    if matches is not None:
        # A prefix token's column is its position, so only these two thin blocks can cross sides.
        lead = min(matches.shape[2], columns)
        levels = matches[example[:, None], keys.positions.clamp(0, matches.shape[1] - 1), :lead]
        crosses = keys.in_text[:, :, None] & ~row.in_text[:, None, :lead]
        block = relations[:, :lead]
        block.copy_(torch.where(crosses, TO_TEXT + levels, block.mT).mT)
        block = relations[:, :, remembered : remembered + lead]
        block.copy_(torch.where(crosses[:, remembered:], TO_PREFIX + levels[:, remembered:], block))

    relations.mul_(keys.real[:, None, :].int())  # HIDDEN is zero
    return (relations.tril_(remembered) if causal else relations).long()
