"""Attention of each row over its memory and itself, with a learned score for each relation."""

from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from squadxl.ops.kernels import library
from squadxl.ops.linear import is_plain, project
from squadxl.ops.relations import FIRST_DISTANCE, HIDDEN, MATCH_LEVELS, TO_PREFIX

if TYPE_CHECKING:
    from squadxl.layers.segments import Segments

# The score of a masked key. It fits fp16, and a fully masked row still has finite gradients.
_HIDDEN_SCORE = -30_000.0


class Projections(NamedTuple):
    norm: nn.Module
    query: nn.Linear
    key: nn.Linear
    value: nn.Linear

    def are_plain(self) -> bool:
        plain = is_plain(self.query) and is_plain(self.key) and is_plain(self.value)
        biased = [layer.bias is not None for layer in self[1:]] if plain else []
        return biased == [True, False, False]


class Terms(NamedTuple):
    """A score is query·(key + the relation's vector) / sqrt(head width) + its fixed score."""

    vectors: Float[Tensor, "heads relations head_width"]
    fixed: Float[Tensor, "heads relations"]


def attention(
    states: Float[Tensor, "rows columns width"],
    layers: Projections,
    terms: Terms,
    segments: "Segments",
) -> Float[Tensor, "rows columns width"]:
    """The heads' outputs, concatenated."""
    memory, first = segments.get_mems(states), segments.first_rows
    if library.can_run(states):
        return _on_kernel(states, memory, layers, terms, segments)
    relations, mem_len = segments.relations, memory.shape[1]
    if mem_len == 0:
        return _in_torch(states, layers, terms, relations)
    if states.is_cpu and not torch.compiler.is_compiling():
        parts = [
            (states[:first], relations[:first, :, mem_len:]),
            (torch.cat([memory, states[first:]], 1), relations[first:]),
        ]
        return torch.cat([_in_torch(rows, layers, terms, how) for rows, how in parts if len(rows)])
    # First rows get a masked memory: on a GPU that is cheaper than a second set of launches.
    memory = F.pad(memory, (0, 0, 0, 0, states.shape[0] - memory.shape[0], 0))
    return _in_torch(torch.cat([memory, states], 1), layers, terms, relations)


def _on_kernel(
    states: Tensor, memory: Tensor, layers: Projections, terms: Terms, segments: "Segments"
) -> Tensor:
    norm, query, key, value = layers
    heads, relations, head_width = terms.vectors.shape
    states, memory, scale = norm(states), norm(memory), head_width**-0.5
    if layers.are_plain():
        # The scale goes on the weights, which are far fewer than the queries.
        weight = torch.cat([query.weight * scale, key.weight, value.weight])
        qkv, bias = project(states, segments.lengths, weight), query.bias * scale
        memory = project(memory, None, weight[heads * head_width :])
    else:
        qkv = torch.cat([query(states) * scale, key(states), value(states)], 2)
        bias = torch.zeros(heads * head_width)
        if memory.numel():
            memory = torch.cat([key(memory), value(memory)], 2)
        else:
            memory = qkv.new_zeros(*memory.shape[:2], 2 * heads * head_width)
    # The kernel's table has the distances first, from the largest down, and no HIDDEN.
    falling = torch.arange(relations - 1, FIRST_DISTANCE - 1, -1)
    order = torch.cat([falling, torch.arange(TO_PREFIX, FIRST_DISTANCE)])
    vectors, fixed = (table.index_select(1, order) for table in terms)
    bias = bias.view(heads, -1)
    _check_kernel_inputs(qkv, memory, bias, vectors, fixed, segments)
    tables = (table.float().contiguous() for table in (bias, vectors, fixed))
    inputs = (qkv.contiguous(), memory.to(qkv.dtype).contiguous(), *tables)
    return _Kernel.apply(segments, torch.is_grad_enabled(), *inputs)


def _in_torch(visible: Tensor, layers: Projections, terms: Terms, relations: Tensor) -> Tensor:
    """`visible` is each row's memory and then the row."""
    heads, _, head_width = terms.vectors.shape
    rows, columns, keys = relations.shape
    scale = head_width**-0.5
    query, key, value = (
        each.unflatten(2, (heads, head_width))
        for each in _project(layers.norm(visible), layers, keys - columns)
    )
    by_head = query.flatten(0, 1).transpose(0, 1)
    table = torch.baddbmm(terms.fixed.unsqueeze(1), by_head, (terms.vectors * scale).mT)
    bias = _look_up(table.unflatten(1, (rows, columns)), relations)
    query, key, value = (each.transpose(1, 2) for each in (query, key, value))
    # If only the bias needs a gradient, the efficient kernel reads out of bounds (pytorch 148476).
    trains = bias.requires_grad and any(each.requires_grad for each in (query, key, value))
    if trains and not bias.is_cpu and not torch.compiler.is_compiling():
        # Not cuDNN's, which builds a graph for each new shape. The setting is process-wide,
        # so inference, which may run in threads, leaves it alone.
        with sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
            result = F.scaled_dot_product_attention(query, key, value, bias)
    else:  # The compiler fuses the look-up into this softmax. Torch's CPU kernel would be fp32.
        result = torch.add(bias, query @ key.mT, alpha=scale).softmax(3) @ value
    return result.transpose(1, 2).flatten(2)


def _project(visible: Tensor, layers: Projections, mem_len: int) -> tuple[Tensor, Tensor, Tensor]:
    _, query, key, value = layers
    if visible.is_cpu or torch.compiler.is_compiling() or not layers.are_plain():
        return query(visible[:, mem_len:]), key(visible), value(visible)
    weight = torch.cat([query.weight, key.weight, value.weight])
    queries, keys, values = F.linear(visible, weight).chunk(3, 2)
    queries = queries[:, mem_len:] if mem_len else queries
    return queries + query.bias.to(queries.dtype), keys, values


def _look_up(table: Tensor, relations: Tensor) -> Tensor:
    """From [heads, rows, columns, relations] to [rows, heads, columns, keys]."""
    index = relations.unsqueeze(1).expand(-1, table.shape[0], -1, -1)
    if torch.compiler.is_compiling():
        found = table.float().transpose(0, 1).gather(3, index)
        return found.masked_fill(index == HIDDEN, _HIDDEN_SCORE)
    return _LookUp.apply(table, index)


class _LookUp(torch.autograd.Function):
    """Gathers in the table's precision, but adds up the gradients of all far keys in fp32."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, index: Tensor) -> Tensor:
        ctx.save_for_backward(index)
        ctx.shape = table.shape
        # In place: nothing else reads the table, and a hidden key's gradient is zero as it is.
        table.select(3, HIDDEN).fill_(_HIDDEN_SCORE)
        return table.transpose(0, 1).gather(3, index)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        precise = gradient.to(torch.promote_types(gradient.dtype, torch.float32))
        sums = precise.new_zeros(ctx.shape)
        sums.transpose(0, 1).scatter_add_(3, ctx.saved_tensors[0], precise)
        return sums.to(gradient.dtype), None


def _check_kernel_inputs(
    qkv: Tensor, memory: Tensor, bias: Tensor, vectors: Tensor, fixed: Tensor, segments: "Segments"
) -> None:
    (rows, columns, _), (heads, head_width) = qkv.shape, bias.shape
    relations, matches = 2 * segments.max_distance + 1 + 2 * MATCH_LEVELS, segments.matches
    library.check_shapes(
        "attention",
        qkv=(qkv, (rows, columns, 3 * bias.numel())),
        memory=(memory, (min(len(memory), rows), memory.shape[1], 2 * bias.numel())),
        vectors=(vectors, (heads, relations, head_width)),
        fixed=(fixed, (heads, relations)),
        layout=(segments.layout, (rows, 5)),
    )
    library.check_lengths(segments.layout[:, 2] + segments.layout[:, 4], qkv)
    layout, first_rows = segments.layout.numpy(), rows - len(memory)
    # Only rows with a prefix read the matches.
    example, start, prefix_len, n_mems, size = layout[layout[:, 2] > 0].T
    batch, tokens, prefix = (0, 0, 0) if matches is None else matches.shape
    outside = (example >= batch) | (prefix_len > prefix)
    outside |= (n_mems > start) | (start + size > tokens)
    lacks_memory = layout[:first_rows, 3].any() or (layout[:, 3] > memory.shape[1]).any()
    if segments.max_distance < 1 or (layout < 0).any() or outside.any() or lacks_memory:
        raise ValueError("The segments' layout does not fit their states, memory or matches")
    if matches is not None and matches.numel():
        least, most = matches.aminmax()
        if matches.dtype != torch.int64 or least < 0 or most >= MATCH_LEVELS:
            raise ValueError(f"A match level is an int64 from 0 to {MATCH_LEVELS - 1}")


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, segments: "Segments", trains: bool, *inputs: Tensor) -> Tensor:
        qkv, memory, bias, *_ = inputs
        (rows, columns, _), (later_rows, mem_len, _) = qkv.shape, memory.shape
        matches = (0, 0) if segments.matches is None else segments.matches.shape[1:]
        sizes = (rows, rows - later_rows, columns, mem_len, *bias.shape)
        ctx.parts = torch.get_num_threads()
        settings = (segments.max_distance, segments.causal, *matches)
        ctx.fields = (ctx.parts, *sizes, *settings, segments.layout, segments.matches)
        weights = qkv.new_empty(rows, len(bias), columns, mem_len + columns) if trains else None
        out = qkv.new_empty(rows, columns, bias.numel())
        outputs = (weights, out, *[None] * 5)  # the gradients are for the backward pass
        library.call("Attention_forward", qkv.dtype, *ctx.fields, *inputs, *outputs)
        ctx.save_for_backward(*inputs, weights)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        qkv, memory, *tables, _ = saved = ctx.saved_tensors
        d_states = (torch.empty_like(qkv), torch.zeros_like(memory))
        d_tables = [table.new_empty(ctx.parts, *table.shape) for table in tables]
        outputs = (gradient.contiguous(), *d_states, *d_tables)
        library.call("Attention_backward", qkv.dtype, *ctx.fields, *saved, *outputs)
        return None, None, *d_states, *(parts.sum(0) for parts in d_tables)
