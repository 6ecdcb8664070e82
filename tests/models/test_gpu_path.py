"""A GPU's branches, run on the `meta` device."""

import numpy as np
import pytest
import torch
from support.building import (
    VECTOR_WIDTH,
    collator_of,
    labels_of,
    options,
    settings_of,
    small_model,
    words,
)
from torch import nn

from scripts.benchmarks.simulated_gpu import DeviceError, SimulatedGpu, require_gradients
from squadxl.batch import send
from squadxl.data.examples import Example
from squadxl.layers.embedding import set_progress
from squadxl.scoring.spans import log_probabilities, span_nll

EXAMPLES = [Example("", words(3 + n), words(200 - 50 * n)) for n in range(3)]


def both_passes(model, collator, dtype=torch.bfloat16):
    model.zero_grad()
    with SimulatedGpu() as gpu:
        set_progress(model, 0.5)
        batch = collator(np.arange(3), device="meta")
        labels = labels_of(send(torch.ones(3, 2, dtype=torch.int64), "meta"))
        with gpu.autocast(dtype):
            loss = span_nll(log_probabilities(model(batch), batch.context.mask), labels).mean()
        loss.backward()
    require_gradients(model)
    return gpu


@pytest.mark.parametrize("verifier", [False, True])
@pytest.mark.parametrize("model", options("model"))
def test_both_passes_run_on_the_device_alone(model, verifier):
    extras = ["embedding.characters=true", "embedding.tune_words=5", "dropout=both"]
    extras.append(f"model.verifier={verifier}")
    reader = small_model(model, *extras, "dropout.side=context", "dropout.schedule=rising")
    dtype = torch.float32 if "small" in model else torch.bfloat16
    both_passes(reader.to("meta"), collator_of(EXAMPLES, reader), dtype)


@pytest.mark.parametrize("switch", ["model/feed_forward=swiglu", "model.global_memory=true"])
def test_optional_layers_run_on_the_device_alone(switch):
    reader = small_model("txl", switch)
    both_passes(reader.to("meta"), collator_of(EXAMPLES, reader))


def test_the_efficient_attention_is_not_used_where_only_its_bias_is_trained():
    model = small_model("txl", "model.depth=1").to("meta")
    for name, weight in model.named_parameters():
        weight.requires_grad_("match_bonus" in name)
    with SimulatedGpu() as gpu, gpu.autocast():
        model(collator_of(EXAMPLES, model)(np.arange(3), device="meta")).start.sum().backward()
    assert not gpu.operations["_scaled_dot_product_efficient_attention"]


def test_txl_takes_few_launches_and_one_copy_a_batch():
    with torch.device("meta"):
        model = settings_of("model=txl").architecture.build(VECTOR_WIDTH)
    collator = collator_of(EXAMPLES, model)
    both_passes(model, collator)  # sends the word table
    gpu = both_passes(model, collator)
    assert gpu.copies == 2  # the batch and the labels
    assert gpu.operations["_scaled_dot_product_efficient_attention"] == 5  # one a layer
    assert gpu.count <= 950, (gpu.count, gpu.operations)


FAULTS = {
    "Mixed devices": [lambda x: x + torch.ones(x.shape), lambda x: x[torch.tensor([0, 1, 2])]],
    "Host read": [
        lambda x: x * x.max().item(),
        lambda x: x if x.sum() > 0 else -x,
        lambda x: x + x[x > 0].sum(),
        lambda x: x + x.cpu().sum(),
        lambda x: x * len(x.tolist()),
    ],
    "Blocking copy": [
        lambda x: x + torch.ones(x.shape).to(x.device),
        lambda x: x + torch.tensor([1.0], device=x.device),
        lambda x: x + torch.empty_like(x).copy_(torch.ones(x.shape)),
    ],
}


@pytest.mark.parametrize(
    ("kind", "fault"), [(kind, fault) for kind, faults in FAULTS.items() for fault in faults]
)
def test_a_planted_fault_is_refused(kind, fault):
    model = small_model("txl").to("meta")
    model.embed.dropout.register_forward_hook(lambda _, __, output: fault(output))
    with pytest.raises(DeviceError, match=kind):
        both_passes(model, collator_of(EXAMPLES, model))


def test_an_unused_weight_is_named():
    model = small_model("txl")
    model.spare = nn.Linear(1, 1, bias=False)
    with pytest.raises(DeviceError, match=r"Unused weights: spare\.weight"):
        both_passes(model.to("meta"), collator_of(EXAMPLES, model))


def test_the_count_has_autocasts_casts_and_no_views():
    layer, states = nn.Linear(4, 4, device="meta"), torch.empty(2, 3, 4, device="meta")
    with SimulatedGpu() as gpu, gpu.autocast():
        assert layer(layer(states)).mT[0].dtype == torch.bfloat16
    assert gpu.operations == {"_to_copy": 3, "addmm": 2}
    assert not torch.is_autocast_enabled("cuda")
