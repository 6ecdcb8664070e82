"""BiDAF's attention between context and question. See coattention.cpp."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from squadxl.kernels.library import autocast_dtype, call, check_lengths

Pair = tuple[Tensor, Tensor]  # the context's and the question's


def coattend(
    texts: Pair, factors: Pair, lengths: Pair, shifts: Tensor, bonus: Tensor, levels: Tensor
) -> Tensor:
    """A pair's score is the product of its `factors`, its word's shift and its level's bonus."""
    (batch, slots, width), words = texts[0].shape, texts[1].shape[1]
    for text, factor, length in zip(texts, factors, lengths, strict=True):
        check_lengths(length, text)
        if factor.shape != (batch, text.shape[1], width) or factor.shape != text.shape:
            raise ValueError(f"A question of shape {list(texts[1].shape)} met another context")
    if levels.shape != (batch, slots, words) or bool(((levels < 0) | (levels >= len(bonus))).any()):
        raise ValueError(f"Each slot and word need a match level, from 0 to {len(bonus) - 1}")
    states = (each.to(autocast_dtype(texts[0])).contiguous() for each in (*texts, *factors))
    additions = (shifts.float().contiguous(), bonus.float(), levels.long().contiguous())
    return _Coattend.apply(*lengths, *states, *additions)


class _Coattend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> Tensor:
        _, _, context, *_, bonus, levels = tensors
        ctx.fields = (torch.get_num_threads(), *levels.shape, context.shape[2], len(bonus))
        out = context.new_empty(*context.shape[:2], 4 * context.shape[2])
        call("Coattention_forward", out.dtype, *ctx.fields, *tensors, out, *[None] * 6)
        ctx.save_for_backward(*tensors)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        _, _, *inputs, bonus, _ = saved = ctx.saved_tensors
        d_inputs = [torch.empty_like(each) for each in inputs]
        d_bonus = bonus.new_empty(len(gradient), len(bonus))
        outputs = (gradient.contiguous(), *d_inputs, d_bonus)
        call("Coattention_backward", gradient.dtype, *ctx.fields, *saved, *outputs)
        return None, None, *d_inputs, d_bonus.sum(0), None
