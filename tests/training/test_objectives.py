"""Each objective against its formula, worked one example at a time."""

import pytest
import torch
from support.building import mixed_batch, small_model
from support.running import assert_same_end, curve, last, refusal, train
from torch.nn import functional as F

from squadxl import Reader
from squadxl.objectives import FGM, Labels, LabelSmoothing, RDrop, SpanLoss

START, END = torch.tensor([4, 0, 14]), torch.tensor([6, 0, 14])
LABELS = Labels(START, END, torch.arange(3), torch.zeros(3, dtype=torch.int64))


def rows(logits, batch):
    """Each example's start and end logits, as [2, its own slots]."""
    return [torch.stack(logits)[:, n, : 1 + size] for n, size in enumerate(batch.context.lengths)]


def nlls(logits, batch, **options):
    targets = torch.stack([START, END], 1)
    pairs = zip(rows(logits, batch), targets, strict=True)
    return torch.stack([F.cross_entropy(*pair, reduction="sum", **options) for pair in pairs])


def assert_same_loss(model, found, expected):
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    ours, theirs = (torch.autograd.grad(x.sum(), [*model.parameters()]) for x in (found, expected))
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("objective", "share"), [(SpanLoss(), 0), (LabelSmoothing(smoothing=0.2), 0.2)]
)
def test_the_span_loss_is_cross_entropy_over_real_slots(objective, share):
    model, batch = small_model("txl").eval(), mixed_batch()
    expected = nlls(model(batch), batch, label_smoothing=share)
    assert_same_loss(model, objective(model, batch, LABELS)["loss"], expected)


def test_r_drop_adds_the_symmetric_divergence_of_two_passes():
    model, batch = small_model("txl"), mixed_batch()
    torch.manual_seed(1)
    found = RDrop(weight=3.0, start=0.5)(model, batch, LABELS, progress=0.5)["loss"]
    torch.manual_seed(1)
    first, second = model(batch), model(batch)
    divergences = [
        sum(
            F.kl_div(a.log_softmax(1), b.softmax(1), reduction="sum") for a, b in (pair, pair[::-1])
        )
        for pair in zip(rows(first, batch), rows(second, batch), strict=True)
    ]
    assert min(divergences) > 0.01
    expected = (nlls(first, batch) + nlls(second, batch) + 3 * torch.stack(divergences)) / 2
    assert_same_loss(model, found, expected)
    assert "KL" not in RDrop(weight=3.0, start=0.5)(model, batch, LABELS, progress=0.49)


@pytest.mark.parametrize("family", ["txl", "bidaf", "qanet_xl"])
def test_fgm_steps_each_examples_tokens_up_its_gradient(family):
    model, batch = small_model(family).eval(), mixed_batch()
    found = FGM(epsilon=0.5)(model, batch, LABELS, progress=0.0)

    embedded = model.embed(batch)

    def nll_at(context, question):
        changed = embedded._replace(context=context, question=question)
        with model.embed.register_forward_hook(lambda *_: changed):
            return nlls(model(batch), batch)

    sides = (embedded.context, embedded.question)
    context, question = torch.autograd.grad(nll_at(*sides).sum(), sides)
    context = context * F.pad(batch.context.mask, (1, 0))[:, :, None]
    question = question * batch.question.mask[:, :, None]
    size = 0.5 / torch.cat([context, question], 1).norm(dim=(1, 2), keepdim=True)
    adversarial = nll_at(sides[0] + size * context, sides[1] + size * question)
    assert (found["adversarial_NLL"] > found["NLL"]).all()
    assert_same_loss(model, found["loss"], (nll_at(*sides) + adversarial) / 2)


def test_a_student_of_its_own_start_has_nothing_to_learn_and_another_comes_closer(run, tiny):
    taught = ["objective=distillation", f"objective.teachers=[{run}]", "objective.weight=1.0"]
    common = [*tiny, *taught, "dropout=none", "data.max_context_tokens=20"]
    still = train("still", *common, f"init_from={run}", "optim.lr=1e-12", "trainer.max_steps=3")
    assert abs(curve(still, "train/KL")[0][1]) < 1e-5 < curve(still, "train/NLL")[0][1]
    other = train("other", *common, "data.fraction=0.5", "optim.lr=0.02", "trainer.max_steps=30")
    divergence = curve(other, "train/KL")
    assert divergence[-1][1] < divergence[0][1] / 2
    assert last(other)["training"]["objective"] == {}


def test_an_objective_owns_weights_reads_extra_outputs_and_logs_terms(fickle, monkeypatch):
    own = ["objective._target_=support.own.Answerability", "+objective.width=16"]
    overrides = [*fickle, "model._target_=support.own.Telling", *own]
    overrides += ["+callbacks.stop._target_=support.own.Stop"]
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setenv("STOP_AT", "batch_end:4")
        train("run", *overrides)
    before = last("run")["training"]["objective"]["head.weight"]
    run = train("run", *overrides)
    assert not torch.equal(last(run)["training"]["objective"]["head.weight"], before)
    assert_same_end(run, train("unbroken", *overrides))
    loss, nll, extra = (
        curve(run, f"train/{tag}")[0][1] for tag in ("loss", "NLL", "answerability")
    )
    assert loss == pytest.approx(nll + extra) and extra > 0
    assert [value for _, value in curve(run, "train/progress")] == pytest.approx(
        [1 / 12, 4 / 12, 7 / 12, 10 / 12]
    )
    assert Reader.load(run, trust=["support.own.Telling"]).answer("Who?", "Ada").n_best


def test_an_objective_that_averages_by_itself_is_refused(fickle, capsys):
    averaged = "objective._target_=support.own.Averaged"
    assert "a loss for each example" in refusal(capsys, train, "run", *fickle, averaged)


def test_the_weight_of_unanswerable_questions_is_the_objectives(fickle):
    def norm(folder, *overrides):
        run = train(folder, *fickle, "trainer.max_steps=1", *overrides)
        return curve(run, "train/grad_norm")[0][1]

    assert norm("muon") == norm("adam", "optim=adam")
    assert norm("heavier", "objective.unanswerable_weight=3") != norm("muon")
