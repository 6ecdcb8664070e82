from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
from support.building import (
    FAMILIES,
    VECTOR_WIDTH,
    batch_of,
    collator_of,
    labels_of,
    mixed_batch,
    options,
    small_model,
)
from torch import nn

from squadxl import SpanLogits
from squadxl.data.readers.reading import read_dataset
from squadxl.layers import Verifier
from squadxl.runtime.hardware import has_fast_bf16
from squadxl.scoring.spans import best_spans, log_probabilities, span_nll
from squadxl.testing import check_built_model, check_model

SWIGLU = ["txl", "model/feed_forward=swiglu"]
SWITCHES = [
    "model.memory_length=0",
    "model.memory_length=3",
    "model.segment_length=7",
    "model.segment_length=null",
    "model/attention=absolute",
    "model/feed_forward=swiglu",
    "model.causal=true",
    "model/pointer=recurrent",
    "model.pointer.pooled_null=false",
    "model.convolutions=0",
    "model.kernel_size=4",
    "embedding.match_features=false",
    "embedding.characters=true",
]


def loss_and_gradients(model, device="cpu"):
    batch = mixed_batch().to(device)
    labels = torch.tensor([[4, 6], [0, 0], [14, 14]], device=device)
    torch.manual_seed(5)
    loss = span_nll(log_probabilities(model(batch), batch.context.mask), labels_of(labels)).mean()
    return loss, torch.autograd.grad(loss, list(model.parameters()))


@pytest.mark.parametrize("embedding", options("embedding"))
@pytest.mark.parametrize("model", options("model"))
class TestEveryModelWithEveryEmbedding:
    def test_padding_and_batch_mates_change_nothing(self, model, embedding):
        check_built_model(small_model(model, f"embedding={embedding}"), VECTOR_WIDTH)

    def test_it_fits_a_few_examples_exactly(self, model, embedding, files: Path):
        collator = collator_of(read_dataset(files / "train.json").examples[:6])
        batch, labels = collator(np.arange(6)), torch.from_numpy(collator.corpus.labels)
        reader = small_model(model, f"embedding={embedding}").eval()
        optimizer = torch.optim.Adam(reader.parameters(), 0.01, (0.9, 0.95), fused=True)
        for _ in range(400):
            log_probs = log_probabilities(reader(batch), batch.context.mask)
            nll = span_nll(log_probs, labels_of(labels))
            if nll.max() < 0.5:
                break
            optimizer.zero_grad()
            nll.mean().backward()
            optimizer.step()
        best = best_spans(log_probs, batch.context.ids, 15)
        answers = best.log_probability > best.null_log_probability[:, None]
        assert ((torch.cat([best.first, best.last], 1) + 1) * answers).equal(labels)


@pytest.mark.parametrize("switch", SWITCHES)
@pytest.mark.parametrize("family", ["txl", "qanet_xl"])
def test_each_switch_changes_the_model_and_keeps_the_contract(family, switch):
    models = []
    for overrides in ([], [switch]):
        torch.manual_seed(0)
        models.append(small_model(family, *overrides).eval())
    assert loss_and_gradients(models[0])[0] != loss_and_gradients(models[1])[0]
    check_built_model(models[1], VECTOR_WIDTH)


@pytest.mark.parametrize("model", options("model"))
def test_each_dropout_kind_changes_training(model):
    gradients = set()
    for kind in options("dropout"):
        torch.manual_seed(0)
        reader = small_model(model, f"dropout={kind}", "dropout.p=0.3", "model.dropout=0")
        gradients.add(float(loss_and_gradients(reader)[1][1].sum()))
    assert len(gradients) == len(options("dropout"))


@pytest.mark.parametrize("choices", [["txl"], ["qanet"], ["qanet_xl"], SWIGLU])
def test_checkpointing_gives_the_same_loss_and_gradients_from_fewer_saved_tensors(choices):
    results, saved = [], []
    for checkpointing in (False, True):
        torch.manual_seed(0)
        model, sizes = small_model(*choices, f"model.checkpointing={checkpointing}"), []

        def count(tensor, sizes=sizes):
            sizes.append(tensor.numel())
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
            results.append(loss_and_gradients(model))
        saved.append(sum(sizes))
    torch.testing.assert_close(*results, atol=0, rtol=0)
    assert saved[1] < saved[0] / 2


@pytest.mark.skipif(not has_fast_bf16("cpu"), reason="this CPU has no bf16 instructions")
@pytest.mark.parametrize("choices", [*([family] for family in FAMILIES), SWIGLU])
def test_bf16_is_near_fp32(choices):
    model = small_model(*choices, "embedding.characters=true").eval()
    with torch.autocast("cpu", torch.bfloat16):
        rough, _ = loss_and_gradients(model)
    assert rough.item() == pytest.approx(loss_and_gradients(model)[0].item(), rel=0.03)


@pytest.mark.gpu
@pytest.mark.parametrize("model", options("model"))
class TestOnCuda:
    def test_it_equals_the_cpu(self, model):
        quiet = ["dropout=none", "model.dropout=0"]
        if "qanet" in model:
            quiet.append("model.stochastic_depth=0")
        reader = small_model(model, "embedding.characters=true", *quiet)
        expected = loss_and_gradients(reader)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            found = loss_and_gradients(reader.cuda(), "cuda")
        torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-2, check_device=False)

    @pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
    def test_a_step_never_waits_for_the_device(self, model, dtype):
        if dtype == torch.bfloat16 and not has_fast_bf16("cuda"):
            pytest.skip("this GPU has no bf16")
        reader, batch = small_model(model).cuda(), mixed_batch().to("cuda")
        torch.cuda.set_sync_debug_mode("error")
        try:
            with torch.autocast("cuda", dtype):
                loss = -log_probabilities(reader(batch), batch.context.mask).start[:, 0].mean()
            loss.backward()
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert loss.isfinite()


class Flawed(nn.Module):
    def __init__(self, embedding, flaw):
        super().__init__()
        self.embed, self.flaw, self.score = embedding, flaw, nn.Linear(8, 2)
        self.spare = nn.Linear(1, 1) if flaw == "spare.weight" else None

    def forward(self, batch):
        embedded = self.embed(batch)
        asked = embedded.question.sum(1, keepdim=True)
        if self.flaw == "padding":
            asked = embedded.question.mean(1, keepdim=True)
        if self.flaw == "other examples":
            asked = asked.mean(0)
        if self.flaw == "not finite":
            asked = asked / embedded.question_mask.sum(1)[:, None, None]
        logits = self.score(embedded.context * asked)
        return SpanLogits(*logits[:, int(self.flaw == "shape") :].unbind(2))


@pytest.mark.parametrize(
    "flaw", ["padding", "other examples", "not finite", "shape", "spare.weight"]
)
def test_the_checks_catch_each_flaw(flaw):
    check_model(lambda embedding: Flawed(embedding, None), width=8)
    with pytest.raises(AssertionError, match=flaw):
        check_model(lambda embedding: Flawed(embedding, flaw), width=8)


class Outputs(NamedTuple):
    hidden: list
    start: torch.Tensor
    end: torch.Tensor
    answerable: torch.Tensor


class Talkative(Flawed):
    def __init__(self, embedding, flaw):
        super().__init__(embedding, flaw)
        self.verify = nn.Linear(1, 1)

    def forward(self, batch):
        start, end = super().forward(batch)
        return Outputs([None, start.detach()], start, end, self.verify(start[:, :1]))


def test_the_checks_take_further_outputs_and_the_weights_behind_them():
    check_model(lambda embedding: Talkative(embedding, None), width=8)
    for flaw in ("padding", "spare.weight"):
        with pytest.raises(AssertionError, match=flaw):
            check_model(lambda embedding, flaw=flaw: Talkative(embedding, flaw), width=8)


def test_stochastic_depth_acts_on_a_transformer_xl_in_training_alone():
    still = ["dropout=none", "model.dropout=0"]
    plain, batch = small_model("txl", *still), mixed_batch()
    skipping = small_model("txl", *still, "+model.stochastic_depth=0.9")
    skipping.load_state_dict(plain.state_dict())
    assert not torch.equal(skipping(batch).start, plain(batch).start)
    assert torch.equal(skipping.eval()(batch).start, plain.eval()(batch).start)


@pytest.mark.parametrize(
    "choices",
    [*FAMILIES, "txl embedding=word", "txl model.segment_length=7", "bidaf embedding=word"],
)
def test_the_verifier_moves_the_null_alone_and_keeps_the_contract(choices):
    verified = small_model(*choices.split(), "model.verifier=true")
    check_built_model(verified, VECTOR_WIDTH)
    found = torch.stack(verified.eval()(mixed_batch()))
    verified.verify = None
    plain = torch.stack(verified(mixed_batch()))
    assert found[..., 1:].equal(plain[..., 1:]) and (found[..., 0] != plain[..., 0]).all()


def test_the_verifier_reads_the_sentence_that_the_pointer_chose():
    batch = batch_of(("Who built it ?", "Ada built a mill . Bo sold the old red barn ."))
    torch.manual_seed(0)
    verify, states, question = Verifier(width=8), torch.randn(1, 12, 8), torch.randn(1, 4, 8)
    start = torch.zeros(1, 13).index_fill(1, torch.tensor([1]), 30)

    def moved_by_a_match(token):
        matches = torch.zeros(2, 1, 12, 4, dtype=torch.int64)
        matches[1, 0, token, 1] = 2
        logits = [verify(SpanLogits(start, start), states, question, m, batch) for m in matches]
        return (logits[0].start - logits[1].start).abs().max()

    assert moved_by_a_match(2) > 50 * moved_by_a_match(7)
