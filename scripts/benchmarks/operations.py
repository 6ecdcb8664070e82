"""One whole update through the CUDA branches, on the `meta` device."""

from copy import deepcopy
from unittest import mock

import torch
from torch import nn

from scripts.benchmarks.simulated_gpu import SimulatedGpu, require_gradients
from squadxl.training.callbacks.ema import EMA
from squadxl.training.datamodule import SquadDataModule
from squadxl.training.inputs import Inputs
from squadxl.training.module import ReaderModule
from squadxl.training.optim import build_optimizer
from squadxl.training.settings import Settings

_META = torch.device("meta")


def simulate_update(
    settings: Settings, inputs: Inputs, model: nn.Module | None = None
) -> SimulatedGpu:
    """The second update, on the longest of a few batches.

    Lightning has no `meta` accelerator, so the module's hooks are called here in its order.
    """
    with _META:
        model = model or inputs.metadata.architecture.build(inputs.vectors.width)
    averaged = deepcopy(model).requires_grad_(False)
    data = SquadDataModule(settings, inputs, model, averaged)
    module = ReaderModule(model, averaged, settings.objective.build(), settings, data).to(_META)
    optimizer = build_optimizer(model, settings.optim, "bf16-mixed", module.objective)
    steps = map(data.dataset.__getitem__, range(min(len(data.dataset), 8)))
    step = max(steps, key=lambda each: each.batch.indices.context.shape[1])
    for update in range(2):
        with SimulatedGpu() as gpu:
            batch = data.transfer_batch_to_device(step, _META, 0)
            with gpu.autocast(torch.bfloat16):
                loss = module.training_step(batch)
            optimizer.zero_grad()
            loss.backward()
            require_gradients(module)
            module.configure_gradient_clipping(optimizer, settings.trainer.gradient_clip_val)
            with mock.patch("torch.optim.adam._device_dtype_check_for_fused"):  # it wants "cuda"
                optimizer.step()
            EMA(settings.optim.average_decay).update(module.averaged, model, update)
    return gpu
