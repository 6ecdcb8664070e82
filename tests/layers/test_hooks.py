"""Hooks and replaced layers act, whichever way an operation runs."""

from copy import deepcopy

import pytest
import torch
from support.building import FAMILIES, batch_of, mixed_batch, small_model
from torch import nn

from scripts.benchmarks.simulated_gpu import SimulatedGpu
from squadxl.layers import AbsoluteAttention, Attention


class LoRA(nn.Module):
    def __init__(self, base):
        super().__init__()
        self.base = base
        self.down = nn.Parameter(0.2 * torch.randn(base.in_features, 2))
        self.up = nn.Parameter(0.2 * torch.randn(2, base.out_features))

    def forward(self, states):
        return self.base(states) + states @ self.down @ self.up


def linears(model):
    return {name: part for name, part in model.named_modules() if isinstance(part, nn.Linear)}


def logits(model, batch):
    mask = nn.functional.pad(batch.context.mask, (1, 0), value=True)
    return torch.stack(model(batch), 2)[mask]


def watch(model, kind):
    fired = set()
    for name, layer in linears(model).items():
        getattr(layer, f"register_{kind}_hook")(lambda *_, name=name: fired.add(name))
    return fired


@pytest.mark.parametrize("kind", ["forward", "forward_pre"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_hook_on_each_linear_layer_fires_and_changes_nothing(family, kind, on_both_paths):
    model = small_model(family, "embedding.characters=true").eval()
    batches = [mixed_batch(), batch_of(("Who?", "One segment"))]
    expected, fired = [logits(model, batch) for batch in batches], watch(model, kind)
    found = [logits(model, batch) for batch in batches]
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    assert fired == set(linears(model))


def test_hooks_fire_on_a_gpu():
    model = small_model("qanet_xl").to("meta")
    fired = watch(model, "forward")
    with SimulatedGpu():
        model(mixed_batch().to("meta"))
    assert fired == set(linears(model))


def test_a_hook_on_all_modules_sees_each_linear_layer():
    model, seen = small_model("txl"), set()
    with nn.modules.module.register_module_forward_hook(lambda part, *_: seen.add(part)):
        model(mixed_batch())
    assert seen >= set(linears(model).values())


@pytest.mark.parametrize("family", FAMILIES)
def test_lora_on_each_linear_layer_equals_the_merged_weights(family, on_both_paths):
    merged = small_model(family).eval()
    wrapped = deepcopy(merged)
    for name, layer in linears(wrapped).items():
        wrapped.set_submodule(name, lora := LoRA(layer))
        merged.get_submodule(name).weight.data += (lora.down @ lora.up).T
    found, expected = (logits(model, mixed_batch()) for model in (wrapped, merged))
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)
    found.square().sum().backward()
    assert all(weight.grad is not None for weight in wrapped.parameters())


@pytest.mark.parametrize("base", [Attention, AbsoluteAttention])
def test_a_block_applies_the_positions_of_a_subclass(base):
    class Doubled(base):
        def add_positions(self, states, segments):
            return 2 * super().add_positions(states, segments)

    model = small_model("txl", "model.depth=1").eval()
    block, states = model.encoder.blocks[0], torch.randn(1, 8, 16)
    segments = model.segment(torch.ones(1, 8).bool(), torch.tensor([8]))
    block.attention, entered = Doubled(width=16, heads=2), []
    block.convolutions[0].register_forward_pre_hook(lambda _, inputs: entered.append(inputs[0]))
    block(states, segments)
    assert entered[0].equal(2 * base(width=16, heads=2).add_positions(states, segments))
