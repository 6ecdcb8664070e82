"""Running a GPU's code without one: on the `meta` device, which has shapes and no numbers.

    with SimulatedGpu() as gpu:
        with gpu.autocast(torch.bfloat16):
            loss = ...
        loss.backward()
    gpu.count

It refuses what would crash or stall on a card, and counts the operations sent to it.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_ALLOCATIONS = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
_UNDECLARED_VIEWS = {"_unsafe_view", "unsafe_split", "lift_fresh"}
# Their result, or its shape, is a value that the host must wait for.
_READS = {"_local_scalar_dense", "equal", "allclose", "is_nonzero", "nonzero", "masked_select"}
_READS |= {"_unique2", "unique_dim", "unique_consecutive", "bincount"}
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
# What CUDA's autocast does, for the functions that readers use.
_IN_HALF = {"linear", "matmul", "__matmul__", "mm", "bmm", "addmm", "baddbmm", "einsum"}
_IN_HALF |= {"conv1d", "conv2d", "scaled_dot_product_attention"}
_IN_FLOAT = {"layer_norm", "group_norm", "exp", "log", "pow", "softplus", "nll_loss", "kl_div"}
_TO_FLOAT = {"softmax", "log_softmax", "sum", "cumsum"}


class DeviceError(AssertionError):
    """Something that would crash a GPU's update, or make it wait."""


def require_gradients(model: nn.Module) -> None:
    """After a backward pass. Training on several devices hangs on a weight without one."""
    weights = model.named_parameters()
    if unused := [name for name, each in weights if each.requires_grad and each.grad is None]:
        raise DeviceError(f"Unused weights: {', '.join(unused)}.")


class SimulatedGpu:
    """`operations` counts by name all but views and allocations; a foreach is one, as is an LSTM.

    `copies` counts those of them that come from the host.
    """

    def __init__(self) -> None:
        self._watch, self._kernels = _Watch(), _CudaKernels()
        self.operations = self._watch.operations

    def __enter__(self) -> "SimulatedGpu":
        self._modes = ExitStack()
        self._modes.enter_context(self._kernels)
        self._modes.enter_context(self._watch)
        return self

    def __exit__(self, *_: object) -> None:
        self._modes.close()

    @property
    def count(self) -> int:
        return self.operations.total()

    @property
    def copies(self) -> int:
        return self._watch.copies

    @contextmanager
    def autocast(self, dtype: torch.dtype = torch.bfloat16) -> Iterator[None]:
        """CUDA's flags, which act on no `meta` tensor: `_CudaKernels` reads them and casts."""
        enabled, before = torch.is_autocast_enabled("cuda"), torch.get_autocast_dtype("cuda")
        torch.set_autocast_enabled("cuda", dtype != torch.float32)
        torch.set_autocast_dtype("cuda", dtype)
        try:
            yield
        finally:
            torch.set_autocast_enabled("cuda", enabled)
            torch.set_autocast_dtype("cuda", before)
            self._kernels.cast_weights.clear()


class _Watch(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.operations: Counter[str] = Counter()
        self.copies = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func.overloadpacket.__name__, kwargs or {}
        inputs = _tensors([args, kwargs])
        on_device = any(each.is_meta for each in inputs)
        if name == "_to_copy":
            target = torch.device(kwargs.get("device") or args[0].device)
            self._check_copy(args[0], target, kwargs.get("non_blocking", False))
        elif name == "copy_":
            self._check_copy(args[1], args[0].device, any(args[2:]) or kwargs.get("non_blocking"))
        elif on_device:
            masks = _tensors(args[1]) if name in _INDEXING else []
            fills = name != "index" and masks and args[2].is_cpu and args[2].ndim == 0
            if name in _READS or (any(each.dtype == torch.bool for each in masks) and not fills):
                raise DeviceError(f"Host read: {func} waits for a value from the device.")
            if any(each.is_cpu and each.ndim for each in inputs):
                raise DeviceError(f"Mixed devices: {func} has tensors on the host and the device.")
        result = func(*args, **kwargs)
        if name == "convolution" and args[0].ndim == 4 and args[0].stride(1) == 1:
            result = result.contiguous(memory_format=torch.channels_last)  # as cuDNN leaves it
        free = func.is_view or name in _ALLOCATIONS or name in _UNDECLARED_VIEWS
        if not free and (on_device or any(each.is_meta for each in _tensors(result))):
            self.operations[name] += 1
        return result

    def _check_copy(self, source: Any, target: torch.device, non_blocking: object) -> None:
        if not isinstance(source, Tensor) or source.device.type == target.type:
            return
        if source.is_meta:
            raise DeviceError("Host read: a tensor is copied from the device.")
        if not non_blocking:
            raise DeviceError("Blocking copy: a tensor goes to the device without non_blocking.")
        self.copies += 1


class _CudaKernels(TorchFunctionMode):
    """Autocast, and the fused kernels that torch would pick on a card and not on `meta`."""

    def __init__(self) -> None:
        super().__init__()
        self.cast_weights: dict[Tensor, Tensor] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name in ("tensor", "as_tensor", "new_tensor"):  # these copy unseen by `_Watch`
            made = func(*args, **kwargs)
            if made.is_meta and not isinstance(args[name == "new_tensor"], Tensor):
                raise DeviceError(f"Blocking copy: {name}() makes Python values a device's.")
            return made
        if not any(each.is_meta for each in _tensors(args)):
            return func(*args, **kwargs)
        if name in ("tolist", "numpy", "item"):
            raise DeviceError(f"Host read: {name}() waits for a value from the device.")
        if torch.is_autocast_enabled("cuda"):
            if name in _IN_HALF or name in _IN_FLOAT:
                dtype = torch.float32 if name in _IN_FLOAT else torch.get_autocast_dtype("cuda")
                args = [self._cast(each, dtype) for each in args]
            elif name in _TO_FLOAT and args[0].is_floating_point() and not kwargs.get("dtype"):
                kwargs = kwargs | {"dtype": torch.float32}
        return _FUSED.get(func, func)(*args, **kwargs)

    def _cast(self, value: object, dtype: torch.dtype) -> object:
        if not isinstance(value, Tensor) or not value.is_floating_point() or value.dtype == dtype:
            return value
        if not (value.is_leaf and value.requires_grad):
            return value.to(dtype)
        if value not in self.cast_weights:
            self.cast_weights[value] = value.to(dtype)
        return self.cast_weights[value]


def _attention(*tensors: Any, **options: Any) -> Tensor:
    if len(tensors) != 4 or options:
        return F.scaled_dot_product_attention(*tensors, **options)
    return torch.ops.aten._scaled_dot_product_efficient_attention(*tensors, True)[0]


def _dropout(states: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Any:
    return torch.native_dropout(states, p, True)[0] if training and p else states


def _lstm(states: Tensor, hidden: Any, weights: Any, *options: Any) -> Any:
    if len(options) != 6 or isinstance(hidden, Tensor):  # packed
        return torch.lstm(states, hidden, weights, *options)
    if any(each.is_cpu for each in (states, *hidden, *weights)):
        raise DeviceError("Mixed devices: an LSTM has tensors on the host and the device.")
    width = hidden[0].shape[2] * (2 if options[4] else 1)
    return _Recurrence.apply(width, states, *weights), *hidden


class _Recurrence(torch.autograd.Function):
    """cuDNN's one call each way, where `meta` would loop over the tokens."""

    @staticmethod
    def forward(ctx: Any, width: int, states: Tensor, *weights: Tensor) -> Tensor:
        ctx.save_for_backward(states, *weights)
        return states.new_zeros(*states.shape[:-1], width)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        states, *weights = ctx.saved_tensors
        return None, torch.zeros_like(states), *map(torch.empty_like, weights)


_FUSED: dict[Any, Callable[..., Any]] = {
    F.scaled_dot_product_attention: _attention,
    F.dropout: _dropout,
    torch.lstm: _lstm,
}


def _tensors(tree: object) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]
