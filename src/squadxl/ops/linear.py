"""A linear layer over padded rows: on the kernel that skips padding, where that is faster."""

from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional as F
from torch.nn.modules import module

from squadxl.ops.kernels import library


def is_plain(layer: nn.Module, kind: type[nn.Module] = nn.Linear) -> bool:
    """Whether a kernel may bypass the layer's call: it is no subclass, and has no hooks."""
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


class KernelLinear(nn.Linear):
    """For the layers of a network that is not ours. In fp32, torch's own is slow on AMD's CPUs."""

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim == 3 and library.can_run(input) and not torch.is_autocast_enabled("cpu"):
            return project(input, None, self.weight, self.bias)
        return super().forward(input)


def project(
    states: Float[Tensor, "rows columns inputs"],
    lengths: Int[Tensor, " rows"] | None,
    weight: Float[Tensor, "outputs inputs"],
    bias: Float[Tensor, " outputs"] | None = None,
    *,
    relu: bool = False,
) -> Float[Tensor, "rows columns outputs"]:
    """`linear`, for weights that belong to no single layer."""
    if not (library.beats_torch_matmul(states) and states.numel()):
        projected = F.linear(states, weight, bias)
        return projected.relu_() if relu else projected
    if lengths is None:
        lengths = torch.full([len(states)], states.shape[1])
    library.check_lengths(lengths, states)
    library.check_shapes("linear", weight=(weight, (len(weight), states.shape[2])))
    if bias is not None:
        library.check_shapes("linear", bias=(bias, weight.shape[:1]))
        bias = bias.float()
    if torch.is_autocast_enabled("cpu"):
        states = states.to(torch.get_autocast_dtype("cpu"))
    return _Kernel.apply(states.contiguous(), weight.float().contiguous(), bias, lengths, relu)


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, states: Tensor, weight: Tensor, bias: Tensor | None, lengths: Tensor, relu: bool
    ) -> Tensor:
        ctx.parts = torch.get_num_threads()
        ctx.fields = (ctx.parts, *states.shape, len(weight), relu, lengths)
        out = states.new_empty(*states.shape[:2], len(weight))
        outputs = (out, *[None] * 4)  # the gradients are for the backward pass
        library.call("Linear_forward", out.dtype, *ctx.fields, states, weight, bias, *outputs)
        ctx.save_for_backward(states, weight, bias, out if relu else None)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        states, weight, bias, _ = saved = ctx.saved_tensors
        d_states, d_weight = torch.empty_like(states), weight.new_empty(ctx.parts, *weight.shape)
        d_bias = weight.new_empty(ctx.parts, len(weight))
        outputs = (gradient.contiguous(), d_states, d_weight, d_bias)
        library.call("Linear_backward", states.dtype, *ctx.fields, *saved, *outputs)
        bias_gradient = None if bias is None else library.add_parts(d_bias)
        return d_states, library.add_parts(d_weight), bias_gradient, None, None
