"""A convolution of each channel along padded rows."""

from typing import Any

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from squadxl.ops.kernels import library


def depthwise(
    states: Float[Tensor, "rows columns width"],
    layer: nn.Conv2d,
    mask: Bool[Tensor, "rows columns"],
    lengths: Int[Tensor, " rows"],
    left_pad: int,
) -> Float[Tensor, "rows columns width"]:
    """`left_pad` is how many earlier tokens the filter reads. Padding reads as zero."""
    weight, columns = layer.weight, states.shape[1]
    if library.can_run(states):
        by_tap = weight.flatten(1).T.float().contiguous()
        library.check_lengths(lengths, states)
        library.check_shapes("depthwise", weight=(by_tap, (len(by_tap), states.shape[2])))
        if not 0 <= left_pad < len(by_tap):
            raise ValueError(f"A filter of {len(by_tap)} taps cannot read {left_pad} tokens back")
        return _Kernel.apply(states.contiguous(), by_tap, lengths, left_pad)
    masked = states * mask[:, :, None]
    if torch.compiler.is_compiling():
        # Shifted sums fuse with their neighbours, and unlike conv2d add no guards on the sizes.
        taps = weight.flatten(1).unbind(1)
        padded = F.pad(masked, (0, 0, left_pad, len(taps) - 1 - left_pad))
        terms = [padded[:, n : n + columns] * tap for n, tap in enumerate(taps)]
        return sum(terms[1:], terms[0])
    image = masked.unsqueeze(1).permute(0, 3, 1, 2)
    # Through a flat view, its gradient gets the weight's own strides, which DDP's buckets have.
    weight = weight.flatten().view_as(weight)
    mixed = F.conv2d(image, weight, padding=(0, left_pad), groups=len(weight))
    mixed = mixed.permute(0, 2, 3, 1).squeeze(1)
    return mixed if mixed.shape[1] == columns else mixed[:, :columns]


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, lengths: Tensor, left_pad: int) -> Tensor:
        ctx.parts = torch.get_num_threads()
        ctx.fields = (ctx.parts, *states.shape, len(weight), left_pad, lengths)
        out = torch.empty_like(states)
        library.call("Depthwise_forward", out.dtype, *ctx.fields, states, weight, out, None, None)
        ctx.save_for_backward(states, weight)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        states, weight = ctx.saved_tensors
        d_states, d_weight = torch.empty_like(states), weight.new_empty(ctx.parts, *weight.shape)
        outputs = (gradient.contiguous(), d_states, d_weight)
        library.call("Depthwise_backward", states.dtype, *ctx.fields, states, weight, *outputs)
        return d_states, d_weight.sum(0), None, None
