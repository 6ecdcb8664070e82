"""A linear layer over padded rows: on the kernel that skips padding, where that is faster."""

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional as F

from squadxl.kernels import library, linear


def project(
    states: Float[Tensor, "rows columns inputs"],
    lengths: Int[Tensor, " rows"] | None,
    weight: Float[Tensor, "outputs inputs"],
    bias: Float[Tensor, " outputs"] | None = None,
    *,
    rectify: bool = False,
) -> Float[Tensor, "rows columns outputs"]:
    """Outputs past a row's length are arbitrary. Without `lengths`, every token is real."""
    if len(states) and library.beats_torch_products(states):
        if lengths is None:
            lengths = torch.full([len(states)], states.shape[1])
        return linear.project(states, weight, bias, lengths, rectify)
    projected = F.linear(states, weight, bias)
    return projected.relu_() if rectify else projected
