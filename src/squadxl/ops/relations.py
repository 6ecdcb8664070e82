"""One index for the relation between each query and each key.

Masks, distances and word matches are all folded into it, once for all layers. Attention then
needs one look-up in a short table of scores, where each would cost a pass over all pairs.
kernels/relations.h computes the same indices on the fly.

    HIDDEN                     the key is padding, or lies ahead under causal attention
    TO_PREFIX + match level    a text token looks at a prefix token
    TO_TEXT + match level      a prefix token looks at a text token
    FIRST_DISTANCE and above   both lie on one side: query minus key, from -max_distance up
"""

import torch
from jaxtyping import Bool, Int
from torch import Tensor

MATCH_LEVELS = 3  # no match, a similar vector, the same stem
HIDDEN = 0
TO_PREFIX = 1
TO_TEXT = TO_PREFIX + MATCH_LEVELS
FIRST_DISTANCE = TO_TEXT + MATCH_LEVELS


def relate(
    mask: Bool[Tensor, "rows columns"],
    layout: Int[Tensor, "rows 5"],
    mem_len: int,
    matches: Int[Tensor, "batch tokens prefix"] | None,
    causal: bool,
    max_distance: int,
) -> Int[Tensor, "rows columns keys"]:
    """A row's keys are `mem_len` tokens of memory, and then its own."""
    example, start, prefix_len, n_mems, size = layout[:, :, None].unbind(1)
    key_column = torch.arange(-mem_len, mask.shape[1], device=mask.device)
    in_prefix = (key_column >= 0) & (key_column < prefix_len)
    real = (key_column >= -n_mems) & (key_column < prefix_len + size)
    in_text = start + key_column - prefix_len * (key_column >= 0)
    positions = torch.where(in_prefix, key_column, in_text)

    positions32 = positions.int()
    distance = positions32[:, mem_len:, None] - positions32[:, None, :]
    relations = distance.clamp(-max_distance, max_distance) + (FIRST_DISTANCE + max_distance)
    if matches is not None:
        batch, tokens, prefix = matches.shape
        # Of each key, taken as a text token, against each prefix token.
        levels = matches[example.clamp(max=batch - 1), positions.clamp(0, tokens - 1)].int()
        column = key_column.clamp(0, prefix - 1)
        to_text = (levels + TO_TEXT).index_select(2, column[mem_len:]).mT
        to_prefix = (levels[:, mem_len:] + TO_PREFIX).index_select(2, column)
        query_in_prefix = in_prefix[:, mem_len:, None]
        crossing = torch.where(query_in_prefix, to_text, to_prefix)
        relations = torch.where(query_in_prefix == in_prefix[:, None, :], relations, crossing)

    visible = real[:, None, :]
    if causal:
        visible = visible & (key_column <= key_column[mem_len:, None])
    return (relations * visible).long()  # HIDDEN is zero
