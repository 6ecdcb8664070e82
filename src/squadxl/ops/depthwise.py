"""A convolution of each channel along padded rows."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from squadxl.ops.kernels import depthwise as kernel
from squadxl.ops.kernels import library


def depthwise(
    states: Float[Tensor, "rows columns width"],
    layer: nn.Conv2d,
    mask: Bool[Tensor, "rows columns"],
    lengths: Int[Tensor, " rows"],
    behind: int,
) -> Float[Tensor, "rows columns width"]:
    """The first tap reads `behind` tokens back. Padding reads as zero."""
    weight, columns = layer.weight, states.shape[1]
    if library.can_run(states):
        return kernel.depthwise(states, weight.flatten(1), lengths, behind)
    masked = states * mask[:, :, None]
    if torch.compiler.is_compiling():
        # This fuses with its neighbours, and no choice of a library's kernel guards on the sizes.
        taps = weight.flatten(1).unbind(1)
        padded = F.pad(masked, (0, 0, behind, len(taps) - 1 - behind))
        terms = [padded[:, n : n + columns] * tap for n, tap in enumerate(taps)]
        return sum(terms[1:], terms[0])
    image = masked.unsqueeze(1).permute(0, 3, 1, 2)
    mixed = F.conv2d(image, weight, padding=(0, behind), groups=len(weight))
    mixed = mixed.permute(0, 2, 3, 1).squeeze(1)
    return mixed if mixed.shape[1] == columns else mixed[:, :columns]
