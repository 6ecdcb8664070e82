"""Training batches in two steps: indices and plans on the host, then one copy to the device."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from squadxl.batch import Batch, SegmentPlan, Text, send
from squadxl.data.batching.batcher import Batcher, Indices, WordTable, look_up_words
from squadxl.data.batching.segment_plans import (
    Cuts,
    RowShape,
    SegmentSpec,
    plan_key,
    text_and_prefix,
)
from squadxl.data.batching.shapes import CONTEXT, FIRST_PLAN, QUESTION, WORDS, Shapes

__all__ = ["Collator", "HostBatch", "send"]


@dataclass(frozen=True)
class HostBatch:
    indices: Indices
    plans: dict[str, list[np.ndarray]]
    new_words: WordTable | None


class Collator:
    """Plans the segments of each part of `model` that has a `segment_specs()`."""

    def __init__(self, batcher: Batcher, model: nn.Module, shapes: Shapes | None = None) -> None:
        self.batcher, self.shapes = batcher, shapes
        askers = (getattr(part, "segment_specs", list) for part in model.modules())
        self.specs: list[SegmentSpec] = list(dict.fromkeys(s for ask in askers for s in ask()))
        self._tables: dict[torch.device, dict[str, Tensor]] = {}

    def fit_shapes(self, batches: Iterable[tuple[Any, ...]]) -> Shapes:
        """From now on, pad to a few shapes that suit these arguments of `__call__`."""
        self.shapes = Shapes(np.stack([self.sizes(*batch) for batch in batches]))
        return self.shapes

    def sizes(
        self,
        examples: np.ndarray,
        skip: np.ndarray | int = 0,
        window: int | None = None,
        batcher: Batcher | None = None,
    ) -> np.ndarray:
        """The shape that a batch needs."""
        indices = (batcher or self.batcher).indices(examples, skip, window)
        return _sizes(indices, self._cut(indices))

    def __call__(
        self,
        examples: np.ndarray,
        skip: np.ndarray | int = 0,
        window: int | None = None,
        batcher: Batcher | None = None,
    ) -> HostBatch:
        """`batcher` is for other texts, from `Batcher.reading`."""
        batcher = batcher or self.batcher
        indices = batcher.indices(examples, skip, window)
        cuts = self._cut(indices)
        shape = _sizes(indices, cuts)
        if self.shapes is not None:
            shape = self.shapes.choose(shape)
            indices = indices._replace(
                words=_widen(indices.words, shape[WORDS]),
                context=_widen(indices.context, shape[CONTEXT]),
                question=_widen(indices.question, shape[QUESTION]),
            )
        plans = {}
        for spec, cut, rows in zip(
            self.specs, cuts, shape[FIRST_PLAN:].reshape(-1, 3), strict=True
        ):
            widths = text_and_prefix(spec.cut, int(shape[CONTEXT]), int(shape[QUESTION]))
            plans[plan_key(spec)] = cut.plan(*widths, RowShape(*rows.tolist()))
        return HostBatch(indices, plans, batcher.new_words)

    def to_device(self, host: HostBatch, device: torch.device | str) -> Batch:
        device = torch.device(device)
        if device not in self._tables:
            table = self.batcher.word_table
            self._tables[device] = {name: send(column, device) for name, column in table.items()}
        words, context, question, *lengths = host.indices
        masks = [
            np.arange(ids.shape[1]) < length[:, None]
            for ids, length in zip((context, question), lengths, strict=True)
        ]
        arrays = [words, context, masks[0], question, masks[1]]
        arrays += [array for plan in host.plans.values() for array in plan]
        sent = _send_together(arrays, device)
        # A compiled graph would take each view's offset and base for further sizes.
        tensors = iter(sent if self.shapes is None else map(Tensor.clone, sent))
        new = host.new_words and {name: send(part, device) for name, part in host.new_words.items()}
        batch = Batch(
            look_up_words(self._tables[device], next(tensors), new),
            *(Text(next(tensors), next(tensors), torch.from_numpy(each)) for each in lengths),
        )
        for key, plan in host.plans.items():
            batch.plans[key] = SegmentPlan(*(next(tensors) for _ in plan))
        return batch

    def _cut(self, indices: Indices) -> list[Cuts]:
        lengths = (indices.context_lengths, indices.question_lengths)
        return [
            Cuts(*text_and_prefix(spec.cut, *lengths), spec.segment_length, spec.memory_length)
            for spec in self.specs
        ]


def _sizes(indices: Indices, cuts: list[Cuts]) -> np.ndarray:
    (examples, context), question = indices.context.shape, indices.question.shape[1]
    rows = (size for cut in cuts for size in cut.shape)
    return np.array([examples, len(indices.words), context, question, *rows])


def _widen(array: np.ndarray, width: int) -> np.ndarray:
    wide = np.zeros((*array.shape[:-1], width), array.dtype)
    wide[..., : array.shape[-1]] = array
    return wide


def _send_together(arrays: list[np.ndarray], device: torch.device) -> list[Tensor]:
    tensors = [torch.from_numpy(array) for array in arrays]
    if device.type == "cpu":
        return tensors
    # NumPy packs them: torch would wake its threads for so small a copy.
    starts = np.cumsum([0, *(array.nbytes + -array.nbytes % 16 for array in arrays)]).tolist()
    packed = torch.empty(starts.pop(), dtype=torch.uint8, pin_memory=device.type == "cuda")
    for start, array in zip(starts, arrays, strict=True):
        packed.numpy()[start : start + array.nbytes] = array.ravel().view(np.uint8)
    packed = packed.to(device, non_blocking=True)
    return [
        packed[start : start + tensor.nbytes].view(tensor.dtype).view(tensor.shape)
        for start, tensor in zip(starts, tensors, strict=True)
    ]
