"""From our tokens to an encoder's pieces and back."""

import unicodedata
from copy import deepcopy
from functools import cache

import numpy as np
import pytest
import torch
import transformers
from hypothesis import example, given
from hypothesis import strategies as st
from support.building import batch_of, collator_of, settings_of, words
from support.encoders import KINDS, MAX_PIECES, tokenizer_of
from torch import Tensor
from torch.autograd.graph import saved_tensors_hooks

from squadxl.data.batching.pieces import CONTEXT, PADDING, QUESTION, PieceTokenizer
from squadxl.data.examples import Example
from squadxl.data.text.cleaning import clean_text
from squadxl.models import pretrained
from squadxl.ops.encoder_dropout import CheapDropout
from squadxl.testing import check_built_model
from squadxl.training.start import architecture_of

AWKWARD = [" ", "  ", "\r\n", "\t", "\xa0", "\xad", "\u200b", "\ud800", "\ufffd", "\x00", "\ue000"]
AWKWARD += ["the", "Ada", "don't", "U.S.", "1,902", "),", "(", "-", "é", "e\u0301", "ﬁ", "İ", "ß"]
AWKWARD += ["👩‍👩‍👧", "😀", "北京大学", "[SEP]", "</s>", "<mask>", "½", "…", "x" * 120]
TEXTS = st.lists(st.sampled_from(AWKWARD), max_size=25).map("".join)


@cache
def pieces_of(kind):
    return PieceTokenizer(tokenizer_of(kind).backend_tokenizer.to_str())


def model_of(folder, *overrides):
    chosen = ["model=pretrained", f"model.name={folder}", f"model.window={MAX_PIECES}"]
    return architecture_of(settings_of(*chosen, *overrides)).build(1).eval()


def check_offsets(tokenizer, question, context, window):
    """Against a double loop over tokens and pieces. It also serves for the real tokenizers."""
    collator = collator_of([Example("", "Who?", "Nobody"), Example("", question, context)])
    batch = collator(np.arange(2))
    text, tokens = batch.context.strings[1]
    for (start, end), (first, stop) in zip(collator.corpus.context_offsets(1), tokens, strict=True):
        given = clean_text(context[start:end])[0].replace("\ud800", "\ufffd")
        assert text[first:stop].lower() == unicodedata.normalize("NFC", given).lower()

    rows, links = tokenizer.windows(batch.question.strings, batch.context.strings, window)
    ids, pieces = tokenizer.encode(text)
    expected = {
        (token, ids[piece])
        for token, (first, stop) in enumerate(tokens)
        for piece, (start, end) in enumerate(pieces)
        if start < stop and first < end
    }
    ours = links.example == 1
    places = links.row[ours], links.column[ours]
    assert set(zip(links.token[ours], rows.ids[places], strict=True)) == expected
    assert (rows.kinds[places] == CONTEXT).all() and rows.ids.shape[1] <= window
    spelled = [n for n, (first, stop) in enumerate(tokens) if text[first:stop].isalnum()]
    assert set(spelled) <= set(links.token[ours])
    asked, _ = tokenizer.encode(batch.question.strings[1].text)
    assert set(asked) <= set(rows.ids[rows.kinds == QUESTION])


@pytest.mark.parametrize("kind", KINDS)
@given(question=TEXTS, context=TEXTS, window=st.sampled_from([16, 37, 512]))
@example(question="", context="", window=16)
def test_each_token_is_linked_to_exactly_the_pieces_on_its_characters(
    kind, question, context, window
):
    check_offsets(pieces_of(kind), question, context, window)


@pytest.mark.parametrize("kind", KINDS)
def test_a_row_is_what_transformers_makes_of_the_pair(kind):
    pair = ("Who built the mill?", "Ada (of the north), didn't.")
    batch = batch_of(pair)
    rows, _ = pieces_of(kind).windows(batch.question.strings, batch.context.strings, 384)
    theirs, real = tokenizer_of(kind)(*pair, return_token_type_ids=True), rows.kinds != PADDING
    assert rows.ids[real].tolist() == theirs["input_ids"]
    assert rows.token_types[real].tolist() == theirs["token_type_ids"]


@pytest.mark.parametrize("kind", KINDS[:3])  # XLM-R's are ordinary pieces of its vocabulary too
def test_the_names_of_special_pieces_stay_text(kind, encoders):
    special = tokenizer_of(kind).sep_token_id
    ids, _ = deepcopy(model_of(encoders / kind)).tokenizer.encode("a [SEP] b </s> c")
    assert special not in ids


def test_a_tokenizers_own_truncation_and_padding_are_switched_off():
    backend = tokenizer_of("bert").backend_tokenizer
    backend.enable_truncation(8)
    backend.enable_padding(length=128)
    assert len(PieceTokenizer(backend.to_str()).encode("a " * 50)[0]) == 50


def test_a_window_of_a_context_is_spelled_alone():
    collator = collator_of([Example("", "Who?", "Ada's mill,\r\n  the  old one.")])
    batch = collator(np.arange(1), skip=1, window=5).to("cpu")
    assert [each.text for each in batch.context.strings[:]] == ["'s mill, the old"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_model_keeps_the_contract(kind, encoders):
    check_built_model(model_of(encoders / kind, "model.checkpointing=true"), 16)


@pytest.mark.parametrize("kind", KINDS)
def test_a_tokens_logit_is_its_best_pieces_odds_in_plain_transformers(kind, encoders):
    model, pair = model_of(encoders / kind), ("Who sold it?", "Quentin sold the mill")
    inputs = transformers.AutoTokenizer.from_pretrained(encoders / kind)(*pair, return_tensors="pt")
    output = model.network(**inputs)
    pieces = torch.cat([output.start_logits, output.end_logits])
    expected = []
    for word in pair[1].split():
        start = pair[1].index(word)
        own = {inputs.char_to_token(0, at, 1) for at in range(start, start + len(word))}
        lone_space = [min(own) + 1] if kind == "xlm-roberta" and word == "Quentin" else []
        expected.append(pieces[:, [*own, *lone_space]].amax(1) - pieces[:, 0])
    found = torch.cat(model(batch_of(pair)))
    torch.testing.assert_close(found[:, 1:], torch.stack(expected, 1))
    assert not found[:, 0].any()


def test_the_kernel_gives_torchs_logits_and_gradients(encoders, monkeypatch):
    model, batch, found = model_of(encoders / "bert"), batch_of(("Who?", words(40))), []
    for kernels in "01":
        monkeypatch.setenv("SQUADXL_KERNELS", kernels)
        logits = torch.cat(model(batch))
        found.append((logits, torch.autograd.grad(logits.square().sum(), [*model.parameters()])))
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_checkpointing_gives_the_same_gradients_under_dropout(kind, encoders):
    batch, found = batch_of(("Who?", words(40)), ("Who else?", words(9))), []
    for checkpointing in (False, True):
        torch.manual_seed(0)
        model = model_of(encoders / kind, f"model.{checkpointing=}", "model.dropout=0.3").train()
        loss = torch.cat(model(batch)).tanh().sum()
        found.append(torch.autograd.grad(loss, [*model.parameters()]))
    torch.testing.assert_close(*found)


def test_attention_drops_torchs_weights_and_keeps_none_for_the_backward_pass():
    torch.manual_seed(0)
    query, key = torch.randn(2, 3, 2, 50, 4)
    value = torch.eye(50).repeat(3, 2, 1, 1).requires_grad_()  # so the result is the weights
    seen, kept = (torch.arange(50) < torch.tensor([[50], [30], [9]]))[:, None, None], []
    attend = torch.nn.functional.scaled_dot_product_attention
    with saved_tensors_hooks(lambda each: kept.append(each) or each, Tensor.clone), CheapDropout():
        dropped = attend(query, key, value, attn_mask=seen, dropout_p=0.25)
    assert not [each for each in kept if each.shape == dropped.shape and not each.equal(value)]
    weights = attend(query, key, value, seen)
    torch.testing.assert_close(dropped, weights * (dropped > 0) / 0.75)
    assert (dropped == 0)[weights > 0].float().mean() == pytest.approx(0.25, abs=0.02)
    (gradient,) = torch.autograd.grad(dropped.sum(), value)
    torch.testing.assert_close(gradient[..., 0], dropped.sum(2))


def test_a_piece_on_two_tokens_starts_at_the_first_and_ends_at_the_last(encoders):
    start, end = model_of(encoders / "roberta")(batch_of(("Who?", "(Ada), too")))
    assert start[0, 3] > start[0, 4] + 4 and end[0, 4] > end[0, 3] + 4


def test_answering_gives_the_logits_of_one_pass_in_training(encoders, monkeypatch):
    model, batch = model_of(encoders / "bert", "model.dropout=0"), batch_of(("Who?", words(1500)))
    with torch.no_grad():
        in_chunks = model(batch)
    monkeypatch.setitem(pretrained._CHUNK_PIECES, "cpu", 10**6)
    at_once = model.train()(batch)
    torch.testing.assert_close(in_chunks, at_once)
    assert at_once.start.min() > -30


def test_reading_in_chunks_changes_no_logit_or_gradient(encoders, monkeypatch):
    model, found = model_of(encoders / "bert"), []
    batch = batch_of(*(("Who?", words(count)) for count in (20, 300, 3, 11, 1)))
    for pieces in (1, 2 * MAX_PIECES, 10**6):
        monkeypatch.setitem(pretrained._CHUNK_PIECES, "cpu", pieces)
        logits = torch.cat(model(batch))
        found.append((logits, torch.autograd.grad(logits.square().sum(), [*model.parameters()])))
    for chunked in found[:2]:
        torch.testing.assert_close(chunked, found[2], atol=1e-4, rtol=1e-4)
    assert logits[1].min() > -30


@pytest.mark.parametrize("training", [False, True])
def test_only_training_looks_up_the_whole_batchs_vectors_at_once(training, encoders):
    model, sizes = model_of(encoders / "bert").train(training), []
    model.embed.register_forward_hook(lambda _, given, __: sizes.append(given[1].numel()))
    model(batch_of(("Who?", words(1500))))
    assert (len(sizes) == 1) == (max(sizes) > pretrained._CHUNK_PIECES["cpu"]) == training
