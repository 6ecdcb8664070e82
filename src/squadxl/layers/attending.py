"""From queries, keys and values to attention's output: fused on a CPU, else in torch."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional as F

from squadxl.kernels import attention, library
from squadxl.layers.masking import hidden_score
from squadxl.layers.relations import FIRST_DISTANCE, TO_PREFIX
from squadxl.layers.segments import Segments


class Terms(NamedTuple):
    """A score is (query + bias)·(key + the relation's vector) + the relation's fixed score."""

    bias: Float[Tensor, "heads head_width"]
    vectors: Float[Tensor, "heads relations head_width"]
    fixed: Float[Tensor, "heads relations"]


def attend(
    own: Float[Tensor, "rows columns query_key_value"],
    memory: Float[Tensor, "later_rows reach key_value"],
    terms: Terms,
    segments: Segments,
) -> Float[Tensor, "rows columns width"]:
    if library.can_run(own):
        plan = (segments.layout, segments.matches, segments.max_distance, segments.causal)
        # The kernel's table has the distances first, from the largest down, and no HIDDEN.
        falling = torch.arange(terms.fixed.shape[1] - 1, FIRST_DISTANCE - 1, -1)
        order = torch.cat([falling, torch.arange(TO_PREFIX, FIRST_DISTANCE)])
        vectors, fixed = (table.index_select(1, order) for table in (terms.vectors, terms.fixed))
        return attention.attend(own, memory, terms.bias, vectors, fixed, attention.Plan(*plan))

    own, memory = (each.unflatten(2, (-1, *terms.bias.shape)) for each in (own, memory))
    first, later = own.split([segments.first_rows, len(memory)])
    visible = (first[:, :, 1:], torch.cat([memory, later[:, :, 1:]], 1))
    groups = zip((first, later), visible, segments.relations, strict=True)
    results = [_attend(rows[:, :, 0], keys, how, terms) for rows, keys, how in groups if len(rows)]
    return torch.cat(results).flatten(2)


def _attend(queries: Tensor, visible: Tensor, relations: Tensor, terms: Terms) -> Tensor:
    query = (queries + terms.bias.to(queries.dtype)).permute(2, 0, 1, 3).contiguous()
    key, value = (each.permute(2, 0, 1, 3).contiguous() for each in visible.unbind(2))
    fixed = F.pad(terms.fixed[:, None, 1:].float(), (1, 0), value=hidden_score(query.dtype))
    table = torch.baddbmm(fixed, query.flatten(1, 2), terms.vectors.mT)
    table = table.unflatten(1, query.shape[1:3])
    if table.is_cuda:  # there the gradients of all far keys would add up in low precision
        table = table.float()
    bias = table.gather(3, relations.expand(len(query), -1, -1, -1)).to(query.dtype)
    if query.is_cuda:
        result = F.scaled_dot_product_attention(query, key, value, bias, scale=1.0)
    else:  # torch's fused CPU kernel gives no gradient for the bias, and its fallback is fp32
        scores = torch.baddbmm(bias.flatten(0, 1), query.flatten(0, 1), key.flatten(0, 1).mT)
        result = torch.bmm(scores.softmax(2), value.flatten(0, 1)).view(query.shape)
    return result.permute(1, 2, 0, 3)
