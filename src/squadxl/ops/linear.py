"""A linear layer over padded rows: on the kernel that skips padding, where that is faster."""

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.modules import module

from squadxl.ops.kernels import library
from squadxl.ops.kernels import linear as kernel


def is_plain(layer: nn.Module, kind: type[nn.Module] = nn.Linear) -> bool:
    """Whether using the layer's weights is all that calling it would do."""
    return type(layer) is kind and not (
        "forward" in layer.__dict__
        or layer._forward_hooks
        or layer._forward_pre_hooks
        or layer._backward_hooks
        or layer._backward_pre_hooks
        or module._global_forward_hooks
        or module._global_forward_pre_hooks
        or module._global_backward_hooks
        or module._global_backward_pre_hooks
    )


def linear(
    layer: nn.Module,
    states: Float[Tensor, "rows columns inputs"],
    lengths: Int[Tensor, " rows"] | None = None,
    *,
    relu: bool = False,
) -> Float[Tensor, "rows columns outputs"]:
    """Outputs past a row's length are arbitrary. Without `lengths`, every token is real."""
    if isinstance(layer, nn.Linear) and library.can_run(states) and is_plain(layer):
        return project(states, lengths, layer.weight, layer.bias, relu=relu)
    return layer(states).relu() if relu else layer(states)


def project(
    states: Float[Tensor, "rows columns inputs"],
    lengths: Int[Tensor, " rows"] | None,
    weight: Float[Tensor, "outputs inputs"],
    bias: Float[Tensor, " outputs"] | None = None,
    *,
    relu: bool = False,
) -> Float[Tensor, "rows columns outputs"]:
    """`linear`, for weights that are no one layer's."""
    if library.beats_torch_products(states) and states.numel():
        if lengths is None:
            lengths = torch.full([len(states)], states.shape[1])
        return kernel.linear(states, weight, bias, lengths, relu)
    projected = F.linear(states, weight, bias)
    return projected.relu_() if relu else projected
