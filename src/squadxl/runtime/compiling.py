"""torch.compile, applied from outside a model: one graph for all shapes of batch."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from squadxl.batch import Batch

_MOST_GRAPHS = 64


def compile_step(
    step: Callable[..., Any],
    device: torch.device | str,
    *,
    backend: str | Callable[..., Any] = "inductor",
    fullgraph: bool = False,
    cuda_graphs: bool = True,
) -> Callable[..., Any]:
    """Compile a model, or a function of one, whose arguments are batches and per-example tensors.

    Compiling takes minutes, so the graph is made once, for any sizes. A GPU then records a CUDA
    graph for each new shape: pad batches to few, with `Collator.fit_shapes`. The next
    call overwrites a CUDA graph's outputs and gradients, so they cannot accumulate under one.
    """
    cuda_graphs = cuda_graphs and backend == "inductor" and torch.device(device).type == "cuda"
    mode = "reduce-overhead" if cuda_graphs else None
    if cuda_graphs:
        from torch._inductor import config

        # Torch takes more than 8 shapes for an accident. Not a patch: the backward pass looks too.
        config.triton.cudagraph_dynamic_shape_warn_limit = _MOST_GRAPHS
    compiled = torch.compile(step, backend=backend, mode=mode, fullgraph=fullgraph)

    def run(*arguments: Any, **keywords: Any) -> Any:
        for argument in (*arguments, *keywords.values()):
            _mark_sizes(argument)
        if cuda_graphs:
            torch.compiler.cudagraph_mark_step_begin()
        # DDP would cut the graph in pieces, and past the default limit a sweep's jobs run eagerly.
        with torch._dynamo.config.patch(optimize_ddp=False, cache_size_limit=_MOST_GRAPHS):
            return compiled(*arguments, **keywords)

    return run


def _mark_sizes(argument: object) -> None:
    """Only those that vary: `dynamic=True` would make symbols of widths and rates too."""
    if isinstance(argument, Tensor):
        _mark(argument, min(argument.ndim, 1))
    elif isinstance(argument, Batch):
        for column in vars(argument.words).values():
            _mark(column, 1)
        for text in (argument.context, argument.question):
            for tensor in (text.ids, text.mask, text.lengths):
                _mark(tensor, tensor.ndim)
        for plan in argument.plans.values():
            for tensor in plan:
                _mark(tensor, 1 if tensor is plan.layout else 2)


def _mark(tensor: Tensor, axes: int) -> None:
    for axis in range(axes):
        torch._dynamo.maybe_mark_dynamic(tensor, axis)
