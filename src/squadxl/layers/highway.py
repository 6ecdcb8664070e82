"""Highway layers (Srivastava et al. 2015)."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from squadxl.kernels import highway, library
from squadxl.layers.projecting import project


class Highway(nn.Module):
    """Each layer passes on a gated mix of its input and a transform of it."""

    def __init__(self, *, width: int, depth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(width, 2 * width) for _ in range(depth))

    def forward(self, states: Float[Tensor, "*any width"]) -> Float[Tensor, "*any width"]:
        row = states.reshape(1, -1, states.shape[-1])
        for layer in self.layers:
            row = _mix(row, project(row, None, *layer.parameters()))
        return row.view(states.shape)


def _mix(states: Tensor, projected: Tensor) -> Tensor:
    if library.can_run(projected):
        return highway.mix(states, projected)
    gate, transformed = projected.chunk(2, -1)
    return torch.lerp(states.to(gate.dtype), transformed.relu(), gate.sigmoid())
