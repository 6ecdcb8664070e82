import pytest
import torch
from support.building import VECTOR_WIDTH, mixed_batch, settings_of, shrunk
from support.running import read, train

from squadxl import Reader
from squadxl.layers import FeedForward, Segmenter, SwiGLU
from squadxl.runs.recipe import differences


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_swiglu_follows_its_equation(dtype, on_both_paths):
    lengths = torch.tensor([8, 5])
    segmenter = Segmenter(segment_length=None, memory_length=0, max_distance=1, causal=False)
    segments = segmenter(torch.arange(8) < lengths[:, None], lengths)
    layer, states = SwiGLU(width=12, expansion=2), torch.randn(2, 8, 12)
    x = layer.norm(states)
    gate = x @ layer.gate.weight.T
    expected = (gate * gate.sigmoid() * (x @ layer.expand.weight.T)) @ layer.contract.weight.T
    with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
        found = layer(states, segments)
    assert found.dtype == dtype
    real, tolerance = segments.mask, 1e-5 if dtype == torch.float32 else 0.01
    torch.testing.assert_close(found[real].float(), expected[real], atol=tolerance, rtol=0)


@pytest.mark.parametrize(("width", "expansion"), [(96, 2), (128, 1), (128, 2), (256, 4)])
def test_swiglu_has_about_as_many_weights_as_relu(width, expansion):
    relu, swiglu = (
        sum(weight.numel() for weight in kind(width=width, expansion=expansion).parameters())
        for kind in (FeedForward, SwiGLU)
    )
    assert swiglu == pytest.approx(relu, rel=0.04)


@pytest.mark.parametrize("family", ["txl", "qanet"])
def test_a_config_without_the_key_means_relu(family):
    default = settings_of(*shrunk(family)).architecture
    without = settings_of(*shrunk(family), "~model.feed_forward").architecture
    assert "feed_forward" not in without.model
    assert not differences(without.model_dump(), default.model_dump())
    logits = []
    for architecture in (default, without):
        torch.manual_seed(0)
        logits.append(architecture.build(VECTOR_WIDTH)(mixed_batch()).start[0])
    assert torch.equal(*logits)


def test_a_swiglu_run_opens_without_trust(tiny):
    run = train("run", *tiny, "model/feed_forward=swiglu")
    assert read(run / "run.json")["status"] == "finished"
    context = "Ada built the mill."
    assert Reader.load(run).answer("Who built it?", context).text in context
