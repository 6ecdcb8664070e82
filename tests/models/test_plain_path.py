"""The fast layers against those of the benchmark's plain path."""

import pytest
import torch
from support.building import FAMILIES, batch_of, mixed_batch, small_model, words
from support.running import merged
from torch.utils.flop_counter import FlopCounterMode

from scripts.benchmarks.flops import useful_flops
from scripts.benchmarks.plain import plain_copy
from scripts.benchmarks.training import PLAIN, measure_plain
from squadxl.scoring.spans import log_probabilities


@pytest.mark.parametrize("family", FAMILIES)
def test_the_fast_path_equals_packed_lstms_and_a_loop_over_segments(
    family, on_both_paths, monkeypatch
):
    fast, batch, results = small_model(family).eval(), mixed_batch(), []
    for model in (fast, plain_copy(fast)):
        if model is not fast:
            monkeypatch.setenv("SQUADXL_KERNELS", "0")
        log_probs = torch.stack(log_probabilities(model(batch), batch.context.mask))
        log_probs[:, :, 3].sum().backward()
        gradients = {n.replace(".fast", ""): weight.grad for n, weight in model.named_parameters()}
        # The LSTMs' weights have other names there; the embedding's gradient passes through them.
        shared = {n: g for n, g in gradients.items() if "_l0" not in n}
        results.append((log_probs, shared))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_useful_flops_are_most_of_those_computed_and_never_more(family, monkeypatch):
    segments = ["model.segment_length=128"] if "xl" in family else []
    model = small_model(family, "model.width=128", *segments)
    monkeypatch.setenv("SQUADXL_KERNELS", "0")
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # its LSTM cannot be counted
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        model(batch_of((words(11), words(100))))
    assert 0.7 < useful_flops(model, 100, 11) / (3 * counter.get_total_flops()) <= 1


def test_the_benchmark_trains_on_the_plain_path(tiny):
    its_own = (*(each.partition("=")[0] for each in PLAIN), "trainer.")
    overrides = [each for each in merged(tiny) if not each.startswith(its_own)]
    assert float(measure_plain([*overrides, "trainer.accelerator=cpu"], seconds=0.01)) > 0
