"""The dropout inside a network that is not ours, on a CPU.

Torch's draws a float for each element and keeps it. Its attention then also leaves the fused
kernel, and keeps three matrices of pieces by pieces for each head of each layer.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import checkpoint

from squadxl.ops.dropout import dropout


class CheapDropout(TorchFunctionMode):
    """Within it, torch's dropout is ours, and attention with dropout keeps no matrix."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return _REPLACED.get(func, func)(*args, **kwargs or {})


def _dropout(states: Tensor, p: float, training: bool, inplace: bool) -> Tensor:
    return dropout(states, p) if training and p else states


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    **others: Any,
) -> Tensor:
    if is_causal or others or not (dropout_p and query.is_cpu):
        return F.scaled_dot_product_attention(
            query, key, value, attn_mask, dropout_p, is_causal, scale=scale, **others
        )
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = torch.where(attn_mask, query.new_zeros(()), torch.finfo(query.dtype).min)
    query = query * (scale or query.shape[-1] ** -0.5)
    return checkpoint(_attend, query, key, value, attn_mask, dropout_p, use_reentrant=False)


def _attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, p: float) -> Tensor:
    scores = query @ key.mT
    return dropout((scores if bias is None else scores.add_(bias)).softmax(-1), p) @ value


_REPLACED: dict[Callable[..., Any], Callable[..., Any]] = {
    F.dropout: _dropout,
    F.scaled_dot_product_attention: _attention,
}
