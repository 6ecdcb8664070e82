"""The matmuls that one example needs, forward and backward.

Real tokens only. Left out, so that the count errs low: padding, the further copies of the question,
keys and values of the memory, the relative term, the embedding, the verifier and the
optimiser.
"""

import math

from torch import nn

from squadxl.layers import Encoder, RecurrentPointer, Segmenter
from squadxl.models import BiDAF, QANet, TransformerXL

_FORWARD_AND_BACKWARD = 2 * 3  # a multiply and an add, in one matmul forward and two back


def useful_flops(model: nn.Module, context: int, question: int) -> float:
    matmuls = (
        _weights(model.point.reread) * context if isinstance(model.point, RecurrentPointer) else 0
    )
    if isinstance(model, TransformerXL):
        matmuls += _encoder(model.encoder, model.segment, context, question)
    else:
        matmuls += _weights(model.highway) * (context + question)
        matmuls += 4 * context * question * len(model.coattend.product_weight)
    if isinstance(model, BiDAF):
        matmuls += _weights(model.encoder) * (context + question) + _weights(model.model) * context
    if isinstance(model, QANet):
        matmuls += sum(_encoder(model.encoder, model.segment, n) for n in (context, question))
        matmuls += _weights(model.narrow) * context + 3 * _encoder(
            model.model, model.segment, context
        )
    return _FORWARD_AND_BACKWARD * matmuls


def _weights(module: nn.Module) -> int:
    """Of the matrices that each token passes through."""
    return sum(
        weight.numel()
        for name, weight in module.named_parameters()
        if weight.ndim > 1 and "weight" in name and "distance" not in name
    )


def _encoder(encoder: Encoder, plan: Segmenter, text: int, prefix: int = 0) -> float:
    count = max(math.ceil(text / (plan.segment_length or math.inf)), 1)
    size = text / count
    pairs = sum(
        (prefix + size) * (prefix + size + min(n * size, plan.memory_length)) for n in range(count)
    )
    attention = 2 * pairs * encoder.norm.normalized_shape[0] * len(encoder.blocks)
    return _weights(encoder) * (text + prefix) + attention
