import re

import numpy as np
import pytest
import torch
from support.building import FAMILIES, VECTOR_WIDTH, batch_of, settings_of, shrunk, words

from squadxl import Reader, SquadxlError
from squadxl.data.text.vocabulary import Vocabulary
from squadxl.data.vectors.table import WordVectors
from squadxl.inference import explanation
from squadxl.inference.predictor import TrainedModel
from squadxl.layers import Attention, CoAttention, encoder
from squadxl.layers.attention_maps import record_attention

QUESTION, CONTEXT = "Where is w3 or W20 ?", words(31)


def reader_of(family, *overrides):
    architecture = settings_of(*shrunk(family), *overrides).architecture
    model = architecture.build(VECTOR_WIDTH).eval()
    for weight in model.parameters():  # so that no term starts at zero
        weight.data += 0.3 * torch.randn_like(weight)
    member = TrainedModel(model, architecture, Vocabulary([]), WordVectors.random(VECTOR_WIDTH))
    return Reader([member], []), model


def watch(model, kind):
    calls = []
    for module in model.modules():
        if isinstance(module, kind):
            module.register_forward_hook(lambda *call: calls.append(call))
    return calls


@pytest.mark.usefixtures("on_both_paths")
@pytest.mark.parametrize(
    "model",
    [["txl"], ["txl", "model.causal=true", "model.memory_length=20"], ["qanet"], ["qanet_xl"]],
    ids=" ".join,
)
@torch.no_grad()
def test_the_maps_give_what_attention_gave(model):
    _, model = reader_of(*model)
    calls = watch(model, Attention)
    found = record_attention(model, batch_of((QUESTION, CONTEXT)))
    maps = iter(each for each in found if "coattend" not in each.layer)
    for layer, (states, segments), output in calls:
        values, by_token = layer.value(layer.norm(states)), {}
        for row in range(len(states)):
            each = next(maps)
            # Values are fetched by the tokens that the map names, so those are tested too.
            by_token |= zip(each.queries.tolist(), values[row], strict=False)
            seen = torch.stack([by_token[key] for key in each.keys.tolist()])
            heads = each.weights @ seen.unflatten(1, (layer.heads, -1)).transpose(0, 1)
            ours = layer.output(heads.transpose(0, 1).flatten(1))
            torch.testing.assert_close(ours, output[row, : len(ours)], atol=1e-3, rtol=1e-3)
            assert len(ours) == segments.lengths[row]
    assert calls and next(maps, None) is None


@pytest.mark.parametrize("family", ["bidaf", "qanet"])
@torch.no_grad()
def test_the_maps_give_what_coattention_gave(family):
    _, model = reader_of(family)
    calls = watch(model, CoAttention)
    found = record_attention(model, batch_of((QUESTION, CONTEXT)))
    to_question, to_context = (each.weights[0] for each in found if "coattend" in each.layer)
    ((_, (context, question, _), output),) = calls
    context, question = context[0, :32], question[0, :6]
    asked, related = to_question @ question, to_question @ to_context @ context
    ours = torch.cat([context, asked, context * asked, context * related], 1)
    torch.testing.assert_close(ours, output[0, :32], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_an_explanation_agrees_with_the_answer(family):
    reader, model = reader_of(family, "data.max_context_tokens=20")
    found = reader.explain(QUESTION, CONTEXT, threshold=1)
    assert found.answer == reader.answer(QUESTION, CONTEXT, threshold=1)
    assert (found.tokens[1:], found.context_start) == ((*QUESTION.split(), *CONTEXT.split()), 7)
    answer = found.answer.text.split()
    first, last = (found.tokens.index(answer[at], found.context_start) for at in (0, -1))
    assert found.offsets[first, 0] == found.answer.start
    joint = found.start_probabilities[first] * found.end_probabilities[last]
    assert joint == pytest.approx(np.exp(found.answer.n_best[0].score), rel=1e-4)
    assert found.start_probabilities.sum() == pytest.approx(1, abs=1e-4)
    read = {int(query) for each in found.attention for query in each.queries}
    assert {0, 6, first} <= read  # the whole question, and perhaps a window of the context
    assert len(read) == 7 + (31 if "xl" in family else 20)
    assert not any(module._forward_pre_hooks for module in model.modules())


def test_memory_is_the_text_before_a_segment_however_the_rows_are_run(monkeypatch):
    reader, _ = reader_of("txl")
    found = reader.explain(QUESTION, CONTEXT)
    second = found.attention[1]
    assert (second.layer, second.segment, second.memory) == ("encoder.blocks.0.attention", 1, 9)
    keys = [found.tokens[key] for key in second.keys]
    assert keys == [*words(9, 2).split(), "<null>", *QUESTION.split(), *words(11, 11).split()]
    monkeypatch.setattr(encoder, "_CHUNK_TOKENS", 8)
    for one, other in zip(
        found.attention, reader.explain(QUESTION, CONTEXT).attention, strict=True
    ):
        assert (one.layer, one.segment) == (other.layer, other.segment)
        np.testing.assert_allclose(one.weights, other.weights, atol=1e-4)


@pytest.mark.parametrize("family", ["txl", "qanet_xl"])
def test_a_long_context_keeps_the_maps_round_the_answer_as_they_were(family, monkeypatch):
    reader, _ = reader_of(family)
    whole = reader.explain(QUESTION, words(200)).attention
    monkeypatch.setattr(explanation, "_KEPT_TOKENS", 15)
    found = reader.explain(QUESTION, words(200))
    best = found.tokens.index(found.answer.forced_text.split()[0], found.context_start)
    near = [
        each
        for each in whole
        if "(question)" in each.layer
        or "coattend" in each.layer
        or (abs(each.queries[each.queries >= found.context_start] - best) <= 15).any()
    ]
    assert len(near) < len(whole) / 2
    for one, other in zip(found.attention, near, strict=True):
        assert (one.layer, one.segment) == (other.layer, other.segment)
        np.testing.assert_array_equal(one.weights, other.weights)


def test_a_whole_paper_opens_at_the_answer():
    reader, _ = reader_of("txl")
    found = reader.explain(QUESTION, words(20_000), threshold=1)
    assert len({int(query) for each in found.attention for query in each.queries}) < 2100
    page = found._repr_html_()
    unfolded = re.sub("<.*?>", "", re.sub(r"(?s)<details ?>.*?</details>", "", page))
    assert unfolded.count(found.answer.text) >= 2 and len(unfolded.split()) < 500
    assert f"{found.answer.text.split()[0]} looks most at" in unfolded
    assert {*found.tokens[found.context_start :]} <= {*re.findall(r"w\d+", page)}


def test_it_draws_itself_and_text_stays_text():
    reader, _ = reader_of("txl")
    page = reader.explain("<img src=x>?", "<script>alert(1)</script> \ud800 & so")._repr_html_()
    assert "<script" not in page and "<img src=x" not in page and "&lt;img src=x&gt;" in page
    assert page.encode().count(b"data:image/png") >= 4
    for question, context in [(" ", "Ada"), ("Who?", ""), ("Who?", None)]:
        with pytest.raises(SquadxlError):
            reader.explain(question, context)
