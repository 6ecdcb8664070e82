"""Depthwise-separable convolution along a row of tokens."""

from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from squadxl.layers.segments import Segments


class SeparableConvolution(nn.Module):
    """Normalise, mix each channel along the row, then mix the channels."""

    def __init__(self, *, width: int, kernel_size: int) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.norm = nn.LayerNorm(width)
        # Two-dimensional, because channels-last kernels then read the rows as they lie.
        self.depthwise = nn.Conv2d(width, width, (1, kernel_size), groups=width, bias=False)
        self.pointwise = nn.Linear(width, width)

    def forward(
        self, states: Float[Tensor, "rows columns width"], segments: Segments
    ) -> Float[Tensor, "rows columns width"]:
        normed = self.norm(states) * segments.mask[:, :, None].to(states.dtype)
        behind = self.kernel_size - 1 if segments.causal else self.kernel_size // 2
        weight, image = self.depthwise.weight, normed[:, None].permute(0, 3, 1, 2)
        mixed = F.conv2d(image, weight, padding=(0, behind), groups=len(weight))
        mixed = mixed.permute(0, 2, 3, 1).squeeze(1)[:, : states.shape[1]]
        return self.pointwise(mixed).relu()
