"""Layer normalisation, on the fused kernel where it runs."""

from torch import Tensor, nn

from squadxl.kernels import library
from squadxl.kernels.norm import normalise


class LayerNorm(nn.LayerNorm):
    def __init__(self, width: int) -> None:
        super().__init__(width)

    def forward(self, states: Tensor) -> Tensor:
        if library.can_run(states) and states.shape[-1:] == self.weight.shape:
            return normalise(states, self.weight, self.bias)
        return super().forward(states)
