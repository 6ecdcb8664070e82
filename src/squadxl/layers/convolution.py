"""Depthwise-separable convolution along a row of tokens."""

from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from squadxl.kernels import library
from squadxl.kernels.depthwise import convolve
from squadxl.layers.norm import LayerNorm
from squadxl.layers.projecting import project
from squadxl.layers.segments import Segments


class SeparableConvolution(nn.Module):
    """Normalise, mix each channel along the row, then mix the channels."""

    def __init__(self, *, width: int, kernel_size: int) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.norm = LayerNorm(width)
        # Two-dimensional, because channels-last kernels then read the rows as they lie.
        self.depthwise = nn.Conv2d(width, width, (1, kernel_size), groups=width, bias=False)
        self.pointwise = nn.Linear(width, width)

    def forward(
        self, states: Float[Tensor, "rows columns width"], segments: Segments
    ) -> Float[Tensor, "rows columns width"]:
        behind = self.kernel_size - 1 if segments.causal else self.kernel_size // 2
        mixed = self._mix_along(self.norm(states), segments, behind)
        weight, bias = self.pointwise.weight, self.pointwise.bias
        return project(mixed, segments.lengths, weight, bias, rectify=True)

    def _mix_along(self, states: Tensor, segments: Segments, behind: int) -> Tensor:
        weight = self.depthwise.weight
        if library.can_run(states):
            return convolve(states, weight.flatten(1), segments.lengths, behind)
        masked = states * segments.mask[:, :, None].to(states.dtype)
        image = masked[:, None].permute(0, 3, 1, 2)
        mixed = F.conv2d(image, weight, padding=(0, behind), groups=len(weight))
        return mixed.permute(0, 2, 3, 1).squeeze(1)[:, : states.shape[1]]
