from copy import deepcopy
from pathlib import Path

import pytest
import torch
from support.building import settings_of
from support.running import curve, last, refusal, train
from torch import nn

from squadxl.errors import SquadxlError
from squadxl.runs.folder import RunFolder
from squadxl.training.callbacks.ema import EMA
from squadxl.training.optim import build_optimizer, build_scheduler, refuse_unused_overrides
from squadxl.training.progress import Progress


def rates_of(optim, updates):
    optimizer = build_optimizer(nn.Linear(2, 2), optim, "32-true")
    scheduler, rates = build_scheduler(optimizer, optim, updates)["scheduler"], []
    for _ in range(updates):
        rates.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()
    return rates


def test_muon_follows_torchs_muon_and_adamw():
    ours = nn.Sequential(nn.Linear(20, 32), nn.Linear(32, 20), nn.Linear(20, 32))
    theirs, start = deepcopy(ours), deepcopy(ours)
    optim = settings_of("optim=muon", "optim.lr=0.01", "optim.weight_decay=0.5").optim
    optimizers = [
        build_optimizer(ours, optim, "32-true"),
        torch.optim.Muon(
            [each.weight for each in theirs], 0.01, 0.5, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.AdamW([each.bias for each in theirs], 0.01, optim.betas, weight_decay=0),
    ]
    for _ in range(4):
        for mine, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            mine.grad = torch.randn_like(mine)
            other.grad = mine.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for mine, other, first in zip(
        ours.parameters(), theirs.parameters(), start.parameters(), strict=True
    ):
        assert (mine - other).norm() < 0.04 * (other - first).norm()  # torch's iterates in bf16


@pytest.mark.parametrize("kernels", ["0", "1"])
@pytest.mark.parametrize(("option", "blocks"), [("muon", 1), ("muon_gates", 4)])
def test_muon_takes_an_lstms_gates_together_or_apart(option, blocks, kernels, monkeypatch):
    monkeypatch.setenv("SQUADXL_KERNELS", kernels)
    lstm, head = nn.LSTM(40, 24, bias=False), nn.Linear(24, 96, bias=False)

    def pieces(of):
        gates = [block for weight in lstm.parameters() for block in of(weight).chunk(blocks)]
        return [*gates, of(head.weight)]

    starts = [piece.clone() for piece in pieces(torch.Tensor.detach)]
    theirs = [start.clone() for start in starts]
    optim = settings_of(f"optim={option}", "optim.lr=0.01", "optim.weight_decay=0.5").optim
    ours = build_optimizer(model := nn.ModuleList([lstm, head]), optim, "32-true")
    reference = torch.optim.Muon(theirs, 0.01, 0.5, adjust_lr_fn="match_rms_adamw")
    for _ in range(4):
        for weight in model.parameters():
            weight.grad = torch.randn_like(weight)
        for other, gradient in zip(theirs, pieces(lambda weight: weight.grad), strict=True):
            other.grad = gradient.clone()
        ours.step()
        reference.step()
    for mine, other, first in zip(pieces(torch.Tensor.detach), theirs, starts, strict=True):
        assert (mine - other).norm() < 0.04 * (other - first).norm()


@pytest.mark.parametrize(
    ("overrides", "rates"),
    [
        (["optim.warmup=2"], [0.5, 1, 1, 0.75, 0.5, 0.25]),
        (["optim.warmup=0.5", "optim.schedule=cosine"], [1 / 3, 2 / 3, 1, 1, 0.75, 0.25]),
        (["optim.warmup=0", "optim.schedule=constant"], [1] * 6),
    ],
)
def test_schedules(overrides, rates):
    optim = settings_of("optim.lr=1", *overrides).optim
    assert rates_of(optim, 6) == pytest.approx(rates)


@pytest.mark.parametrize(("updates", "decay"), [(0, 0.1), (8, 0.5), (10**6, 0.9)])
def test_the_average_ramps_its_decay(updates, decay):
    model = nn.Linear(1, 1)
    nn.init.ones_(model.weight)
    average = deepcopy(model)
    nn.init.zeros_(model.weight)
    EMA(0.9).update(average, model, updates)
    assert average.weight.item() == pytest.approx(decay)


def test_the_best_checkpoint_goes_by_best_threshold_f1_then_nll():
    scores = [(52, 52, 6.0), (48, 55, 4.0), (47, 55, 3.0), (50, 54, 2.0)]
    progress = Progress(
        validations=[dict(zip(("f1", "best_f1", "nll"), s, strict=True)) for s in scores]
    )
    assert progress.best["nll"] == 3


def test_any_optimiser_gets_the_rate_decay_on_matrices_and_rates_by_name():
    model = nn.ModuleDict({"embed": nn.Linear(16, 16), "head": nn.Linear(16, 16)})
    own = ["optim.optimizer._target_=torch.optim.SGD", "+optim.optimizer.momentum=0.9"]
    rates = ["optim.lr=0.1", "optim.weight_decay=0.5", "+optim.lr_scale={embed.bias:0,embed.*:0.5}"]
    optimizer = build_optimizer(model, settings_of(*own, *rates).optim, "32-true")
    for weight in model.parameters():
        weight.grad = torch.ones_like(nn.init.ones_(weight))
    optimizer.step()
    found = {name: weight.mean().item() for name, weight in model.named_parameters()}
    expected = {"embed.weight": 0.925, "embed.bias": 1, "head.weight": 0.85, "head.bias": 0.9}
    assert found == pytest.approx(expected)
    assert optimizer.defaults["momentum"] == 0.9


def test_any_scheduler_is_told_the_length_of_the_run():
    cosine = "optim.scheduler._target_=torch.optim.lr_scheduler.CosineAnnealingLR"
    assert rates_of(settings_of("optim.lr=1", cosine).optim, 3) == pytest.approx([1, 0.75, 0.25])


@pytest.mark.parametrize(
    "scheduler",
    [
        "{_target_:torch.optim.lr_scheduler.StepLR,step_size:1,gamma:0.5,interval:epoch}",
        "{_target_:torch.optim.lr_scheduler.ReduceLROnPlateau,factor:0.5,patience:0,threshold:1}",
    ],
)
def test_a_scheduler_steps_at_epochs_or_validations(fickle, scheduler):
    length = ["trainer.max_steps=27", "trainer.val_check_interval=9", "trainer.log_every_n_steps=9"]
    run = train("run", *fickle, *length, "optim.lr=0.01", f"++optim.scheduler={scheduler}")
    assert [rate for _, rate in curve(run, "train/lr")] == pytest.approx([0.01, 0.005, 0.0025])


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("+optim.lr_scale={embd.*:0.1}", "embd.* matches no parameter. Try 'embed.*'"),
        ("+optim.lr_scale={*:0}", "freezes every parameter"),
        ("+optim.split_gates=true", "optim.split_gates would do nothing"),
        ("+optim.lr_scale={*:0.5,embed.*:0}", "embed.* would do nothing"),
        ("+optim.optimizer.momentum=0.9", "optim.optimizer names no class"),
        ("optim.optimizer._target_=torch.optim.Adamm", "torch.optim.Adamm cannot be imported"),
        ("optim.scheduler._target_=torch.optim.lr_scheduler.StepLR", "step_size"),
    ],
)
def test_a_mistake_in_the_optimiser_is_refused(tiny, capsys, override, said):
    assert said in refusal(capsys, train, "run", *tiny, override)


def test_rates_by_name_hold_under_a_scheduler_with_rates_of_its_own(fickle):
    cycle = "{_target_:torch.optim.lr_scheduler.OneCycleLR,max_lr:0.01}"
    overrides = [*fickle, f"++optim.scheduler={cycle}", "+optim.lr_scale={embed.*:0,head.1.*:0.5}"]
    one, other = (last(train(f"run-{n}", *overrides, f"trainer.max_steps={n}")) for n in (5, 8))
    for name, weight in one["training"]["weights"].items():
        assert torch.equal(weight, other["training"]["weights"][name]) == name.startswith("embed")
    groups = one["training"]["optimizer"]["param_groups"]
    assert {group["max_lr"] for group in groups} == {0.01, 0.005, 0}


SGD = "optim.optimizer._target_=torch.optim.SGD"
CYCLE = "optim.scheduler._target_=torch.optim.lr_scheduler.OneCycleLR"
PLATEAU = "optim.scheduler._target_=torch.optim.lr_scheduler.ReduceLROnPlateau"


def check_overrides(*overrides):
    optim = settings_of(*overrides).optim
    optimizer = build_optimizer(nn.Linear(16, 16), optim, "32-true")
    scheduler = build_scheduler(optimizer, optim, 10)["scheduler"]
    keys = [each.lstrip("+").partition("=")[0] for each in overrides]
    refuse_unused_overrides(optim, optimizer, scheduler, keys)


@pytest.mark.parametrize(
    ("others", "unused"),
    [
        (["optim=adadelta"], "optim.betas=[0.8,0.9]"),
        ([SGD], "optim.betas=[0.8,0.9]"),
        ([SGD], "optim.algorithm=adamw"),
        ([SGD, "+optim.optimizer.lr=0.1"], "optim.lr=0.5"),
        (["optim.optimizer._target_=torch.optim.Rprop"], "optim.weight_decay=0.1"),
        (["optim=adamw"], "+optim.split_gates=true"),
        (["optim=muon"], "+optim.split_gates=true"),
        ([CYCLE], "optim.warmup=10"),
        ([CYCLE], "optim.schedule=cosine"),
        ([CYCLE, "+optim.scheduler.max_lr=0.1"], "optim.lr=0.5"),
        ([CYCLE], "+optim.scheduler.monitor=dev/F1"),
        ([PLATEAU], "+optim.scheduler.interval=epoch"),
    ],
)
def test_an_override_that_cannot_act_is_refused_and_a_presets_value_is_not(others, unused):
    check_overrides(*others)
    with pytest.raises(SquadxlError, match=f"{unused.lstrip('+').partition('=')[0]} would do"):
        check_overrides(*others, unused)


@pytest.mark.parametrize(
    ("preset", "tuned"),
    [
        ("optim=muon_large", 0.4),
        ("optim=muon_gates", 0.27),
        ("optim=muon", 0.05),
        ("experiment=small_data", 0.5),
    ],
)
def test_only_an_optimiser_with_decoupled_weight_decay_takes_a_presets(preset, tuned):
    def decay(*overrides):
        optim = settings_of(preset, *overrides).optim
        return build_optimizer(nn.Linear(16, 16), optim, "32-true").param_groups[0]["weight_decay"]

    assert decay() == decay("optim.algorithm=adamw") == tuned
    assert decay("optim.optimizer._target_=torch.optim.AdamW") == tuned
    assert decay("optim.optimizer._target_=torch.optim.adamw.AdamW") == tuned
    assert decay(SGD) == decay("optim.algorithm=adadelta") == 0
    assert decay(SGD, "optim.weight_decay=1e-4") == 1e-4


@pytest.mark.parametrize("taking_over", ["init_from={}", "--config-path={}"])
def test_a_stored_weight_decay_stays_with_its_kind_of_optimiser(tiny, taking_over):
    def decay(name, base, *overrides):
        own = tiny if taking_over.startswith("init_from") else []
        own = [each for each in own if each.startswith(("data", "trainer"))]
        given = [*own, taking_over.format(base.absolute()), *overrides, "trainer.max_steps=1"]
        return RunFolder(train(name, *given)).config()["optim"]["weight_decay"]

    muon = train("muon", *tiny, "optim.weight_decay=0.3", "trainer.max_steps=1")
    assert decay("same", muon) == 0.3
    assert decay("sgd", muon, SGD) == 0
    assert decay("given", muon, SGD, "optim.weight_decay=1e-4") == 1e-4
    assert decay("again", Path("given"), SGD) == 1e-4
