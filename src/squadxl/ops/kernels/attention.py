"""Attention with the relative term, fused. See attention.cpp."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from squadxl.ops.kernels.library import call, check_lengths, check_shapes

_MATCH_LEVELS = 3  # as in relations.h


class Plan(NamedTuple):
    layout: Tensor  # [rows, (example, start, lead, remembered, size)]
    matches: Tensor | None  # [batch, tokens, prefix]
    max_distance: int
    causal: bool


def attention(
    own: Tensor, memory: Tensor, bias: Tensor, vectors: Tensor, fixed: Tensor, plan: Plan
) -> Tensor:
    """`vectors` and `fixed` are in the order of relations.h."""
    (rows, columns, _), (heads, head_width) = own.shape, bias.shape
    relations = 2 * plan.max_distance + 1 + 2 * _MATCH_LEVELS
    check_shapes(
        "attention",
        own=(own, (rows, columns, 3 * bias.numel())),
        memory=(memory, (min(len(memory), rows), memory.shape[1], 2 * bias.numel())),
        vectors=(vectors, (heads, relations, head_width)),
        fixed=(fixed, (heads, relations)),
        layout=(plan.layout, (rows, 5)),
    )
    _check_plan(plan, own, memory)
    tables = (table.float().contiguous() for table in (bias, vectors, fixed))
    inputs = (own.contiguous(), memory.to(own.dtype).contiguous(), *tables)
    return _Attend.apply(plan, torch.is_grad_enabled(), *inputs)


def _check_plan(plan: Plan, own: Tensor, memory: Tensor) -> None:
    check_lengths(plan.layout[:, 2] + plan.layout[:, 4], own)
    layout, first_rows = plan.layout.numpy(), len(own) - len(memory)
    example, start, lead, remembered, size = layout[
        layout[:, 2] > 0
    ].T  # the rows that read matches
    batch, tokens, prefix = (0, 0, 0) if plan.matches is None else plan.matches.shape
    outside = (example >= batch) | (lead > prefix) | (remembered > start) | (start + size > tokens)
    forgets = layout[:first_rows, 3].any() or (layout[:, 3] > memory.shape[1]).any()
    if plan.max_distance < 1 or (layout < 0).any() or outside.any() or forgets:
        raise ValueError("The segments' layout does not fit their states, memory or matches")
    if plan.matches is not None and plan.matches.numel():
        least, most = plan.matches.aminmax()
        if plan.matches.dtype != torch.int64 or least < 0 or most >= _MATCH_LEVELS:
            raise ValueError(f"A match level is an int64 from 0 to {_MATCH_LEVELS - 1}")


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plan: Plan, trains: bool, *inputs: Tensor) -> Tensor:
        own, memory, bias, *_ = inputs
        (rows, columns, _), (later_rows, reach, _) = own.shape, memory.shape
        matches = (0, 0) if plan.matches is None else plan.matches.shape[1:]
        sizes = (rows, rows - later_rows, columns, reach, *bias.shape)
        ctx.parts = torch.get_num_threads()
        ctx.fields = (ctx.parts, *sizes, plan.max_distance, plan.causal, *matches, *plan[:2])
        weights = own.new_empty(rows, len(bias), columns, reach + columns) if trains else None
        out = own.new_empty(rows, columns, bias.numel())
        call("Attention_forward", own.dtype, *ctx.fields, *inputs, weights, out, *[None] * 5)
        ctx.save_for_backward(*inputs, weights)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        own, memory, *tables, _ = saved = ctx.saved_tensors
        d_states = (torch.empty_like(own), torch.zeros_like(memory))
        d_tables = [table.new_empty(ctx.parts, *table.shape) for table in tables]
        outputs = (gradient.contiguous(), *d_states, *d_tables)
        call("Attention_backward", own.dtype, *ctx.fields, *saved, *outputs)
        return None, None, *d_states, *(parts.sum(0) for parts in d_tables)
