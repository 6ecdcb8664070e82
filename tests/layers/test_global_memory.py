import pytest
import torch
from support.building import VECTOR_WIDTH, batch_of, small_model, words

from squadxl.layers import Segmenter
from squadxl.layers.global_memory import GlobalMemory
from squadxl.layers.segments import Prefix
from squadxl.testing import check_built_model

pytestmark = pytest.mark.usefixtures("on_both_paths")


def test_it_follows_its_equation():
    lengths, prefix_lengths = torch.tensor([20, 5, 9]), torch.tensor([2, 4, 3])
    segmenter = Segmenter(segment_length=8, memory_length=0, max_distance=4, causal=False)
    prefix = Prefix(prefix_lengths, torch.zeros(3, 20, 4, dtype=torch.int64))
    segments = segmenter(torch.arange(20) < lengths[:, None], lengths, prefix)
    layer, states = GlobalMemory(width=6), torch.randn(*segments.mask.shape, 6)

    expected = states.clone()
    for example, length in enumerate(prefix_lengths):
        rows = segments.example == example
        own = layer.norm(states[rows, :length])
        expected[rows, :length] += layer.project(own.amax(0) - own)
    torch.testing.assert_close(layer(states, segments), expected)


@pytest.mark.parametrize("reaches", [False, True])
def test_the_last_segment_reaches_the_first(reaches):
    model = small_model("txl", "embedding=word", f"model.global_memory={reaches}").eval()
    one, other = (
        model(batch_of(("Who?", text))).start[0, 1:13]
        for text in (words(96), words(96).replace("w95", "other"))
    )
    assert torch.allclose(one, other, atol=1e-6) != reaches


def test_it_keeps_the_contract_with_a_verifier_and_checkpointing():
    model = small_model("txl_verified", "model.global_memory=true", "model.checkpointing=true")
    check_built_model(model, VECTOR_WIDTH)
