"""The fast attention and segments against slow code that follows the equations."""

import math

import pytest
import torch
from support.building import batch_of, mixed_batch, small_model, words

from squadxl.layers import RelativeAttention, Segmenter
from squadxl.layers.segments import Prefix

pytestmark = pytest.mark.usefixtures("on_both_paths")


def sinusoid(distance, width):
    angles = [distance / 10_000 ** (channel / width) for channel in range(0, width, 2)]
    return torch.tensor([*map(math.sin, angles), *map(math.cos, angles)])


def double_loop(layer, memory, row, prefix_len, levels, causal, max_distance):
    """One segment. `row` is the prefix, then text; `levels` covers memory, then text."""
    states = layer.norm(torch.cat([memory.detach(), row]))
    places = [("text", n) for n in range(len(memory))] + [("prefix", n) for n in range(prefix_len)]
    places += [("text", len(memory) + n) for n in range(len(row) - prefix_len)]
    shape = (layer.heads, layer.head_width)
    u = layer.query.bias.view(shape)
    v = u + layer.v_minus_u.view(shape)
    keys, values = layer.key(states).view(-1, *shape), layer.value(states).view(-1, *shape)
    outputs = []
    for i in range(len(memory), len(states)):
        q = (layer.query.weight @ states[i]).view(shape)
        scores = []
        for j in range(i + 1 if causal else len(states)):
            (my_side, me), (its_side, it) = places[i], places[j]
            if my_side == its_side:
                distance = max(-max_distance, min(max_distance, me - it))
                r, bonus = layer.distance(sinusoid(distance, layer.width)), 0
            else:
                kind = levels[me, it] if my_side == "text" else 3 + levels[it, me]
                r, bonus = layer.crossing[kind], layer.match_bonus[:, kind]
            score = ((q + u) * keys[j]).sum(1) + ((q + v) * r.view(shape)).sum(1)
            scores.append(score / math.sqrt(layer.head_width) + bonus)
        weights = torch.stack(scores).softmax(0)
        outputs.append(layer.output((weights[:, :, None] * values[: len(scores)]).sum(0).flatten()))
    return torch.stack(outputs)


def assert_same_with_gradients(fast, slow, inputs):
    torch.testing.assert_close(fast, slow, atol=2e-5, rtol=1e-4)
    probe = torch.randn_like(fast)
    found, expected = (
        torch.autograd.grad((each * probe).sum(), inputs, retain_graph=True)
        for each in (fast, slow)
    )
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=1e-3)


def shaken(module):
    for weight in module.parameters():
        weight.data += 0.2 * torch.randn_like(weight)
    return module.eval()


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("max_distance", [3, 50])
def test_relative_attention_equals_a_double_loop(causal, max_distance):
    layer = shaken(RelativeAttention(width=8, heads=2))
    text, prefix = torch.randn(1, 12, 8, requires_grad=True), torch.randn(1, 3, 8)
    levels = torch.randint(3, (1, 12, 3))
    segmenter = Segmenter(
        segment_length=6, memory_length=4, max_distance=max_distance, causal=causal
    )
    segments = segmenter(
        torch.ones(1, 12).bool(), torch.tensor([12]), Prefix(torch.tensor([3]), levels)
    )

    fast = layer(segments.split(text, prefix), segments)[1, :9]
    row = torch.cat([prefix[0], text[0, 6:]])
    slow = double_loop(layer, text[0, 2:6], row, 3, levels[0, 2:], causal, max_distance)
    assert_same_with_gradients(fast, slow, [text, *layer.parameters()])


def convolve(layer, row, causal):
    size = layer.kernel_size
    padding = (size - 1, 0) if causal else (size // 2, size // 2)
    padded = torch.nn.functional.pad(layer.norm(row).T, padding)
    mixed = torch.conv1d(padded, layer.depthwise.weight[:, :, 0], groups=len(padded))
    return layer.pointwise(mixed.T).relu()


def segment_by_segment(model, prefix, text, levels):
    plan = model.segment
    size = math.ceil(len(text) / math.ceil(len(text) / plan.segment_length))
    past = [text[:0] for _ in model.encoder.blocks]
    nulls, outputs = [], []
    for start in range(0, len(text), size):
        row, oldest = (
            torch.cat([prefix, text[start : start + size]]),
            max(start - plan.memory_length, 0),
        )
        for number, block in enumerate(model.encoder.blocks):
            for convolution in block.convolutions:
                row = row + convolve(convolution, row, plan.causal)
            memory = past[number][oldest:]
            past[number] = torch.cat([past[number], row[len(prefix) :]])
            row = row + double_loop(
                block.attention,
                memory,
                row,
                len(prefix),
                levels[oldest:],
                plan.causal,
                plan.max_distance,
            )
            feed = block.feed_forward
            row = row + feed.contract(feed.expand(feed.norm(row)).relu())
        row = model.encoder.norm(row)
        nulls.append(row[0])
        outputs.append(row[len(prefix) :])
    return torch.cat([torch.stack(nulls).mean(0, keepdim=True), *outputs])[None]


@pytest.mark.parametrize(("causal", "memory"), [(False, 5), (True, 30), (False, 0)])
def test_all_segments_at_once_equal_a_loop_over_segments(causal, memory):
    choices = [f"model.causal={causal}", f"model.memory_length={memory}"]
    model = shaken(small_model("txl", *choices, "model.verifier=false"))  # the loop has none
    batch = mixed_batch()
    logits, embedded = torch.stack(model(batch), 2), model.embed(batch)
    fast, slow = [], []
    for n, (length, asked) in enumerate(
        zip(batch.context.lengths, batch.question.lengths, strict=True)
    ):
        prefix = torch.cat([embedded.context[n, :1], embedded.question[n, :asked]])
        levels = torch.nn.functional.pad(embedded.matches[n, 1:], (1, 0)).long()
        states = segment_by_segment(model, prefix, embedded.context[n, 1 : 1 + length], levels)
        slow.append(
            torch.stack(model.point(states, states, torch.ones(1, 1 + length).bool()), 2)[0]
        )
        fast.append(logits[n, : 1 + length])
    assert_same_with_gradients(torch.cat(fast), torch.cat(slow), list(model.parameters()))


def encode(family, text, *overrides):
    model = small_model(family, *overrides).eval()
    segments = model.segment(torch.ones(1, 24).bool(), torch.tensor([24]))
    return segments.join(model.encoder(segments.split(text), segments))[0]


@pytest.mark.parametrize("family", ["txl", "qanet_xl"])
class TestMemory:
    def changes(self, family, token, *overrides):
        """Which outputs change with one input token. Segments have 12 tokens."""
        text = torch.randn(1, 24, 16)
        other = text.clone()
        other[0, token] = torch.randn(16)
        outputs = []
        for each in (text, other):
            torch.manual_seed(1)
            outputs.append(encode(family, each, *overrides))
        return (outputs[0] != outputs[1]).any(1)

    def test_an_earlier_segment_reaches_a_later_one(self, family):
        assert self.changes(family, 8).all()

    def test_a_later_segment_never_reaches_an_earlier_one(self, family):
        assert self.changes(family, 12).tolist() == [False] * 12 + [True] * 12

    def test_without_memory_a_later_segment_sees_nothing(self, family):
        assert (
            self.changes(family, 11, "model.memory_length=0").tolist() == [True] * 12 + [False] * 12
        )

    def test_causal_attention_never_looks_ahead(self, family):
        assert self.changes(family, 5, "model.causal=true").tolist() == [False] * 5 + [True] * 19

    def test_no_gradient_passes_through_the_memory(self, family):
        text = torch.randn(1, 24, 16, requires_grad=True)
        (encode(family, text)[12:] * torch.randn(12, 16)).sum().backward()
        assert text.grad[0].any(1).tolist() == [False] * 12 + [True] * 12


@pytest.mark.parametrize("family", ["txl", "qanet_xl"])
@pytest.mark.parametrize("changed", ["w0", "w17", "w35"])
def test_the_null_score_draws_on_every_segment(family, changed):
    model = small_model(
        family, "embedding=word", "model.causal=true", "model.memory_length=0"
    ).eval()
    one, other = (
        model(batch_of(("Who?", text))).start[0, 0]
        for text in (words(36), words(36).replace(changed, "other"))
    )
    assert one != other


@pytest.mark.parametrize("memory", ["memory_length=0", "memory_length=9", "global_memory=true"])
def test_answering_a_long_document_in_chunks_changes_nothing(memory):
    model = small_model("txl", f"model.{memory}").eval()
    batch = batch_of(("Where is w300 ?", words(2500)), ("Who?", words(20)))
    at_once = model(batch).start[0]
    with torch.no_grad():
        torch.testing.assert_close(model(batch).start[0], at_once)


@pytest.mark.parametrize("length", [1, 127, 128, 129, 256, 257, 809])
def test_segments_cover_the_text_within_their_length(length):
    segmenter = Segmenter(segment_length=128, memory_length=8, max_distance=4, causal=False)
    segments = segmenter(torch.ones(1, length).bool(), torch.tensor([length]))
    assert segments.mask.sum(1).max() <= 128
    assert segments.positions[segments.mask].tolist() == list(range(length))
