"""A whole update through the CUDA branches, and the warnings about idle cards."""

import pytest
import torch
from support.building import options, settings_of, shrunk
from support.running import train
from torch import nn

from scripts.benchmarks.operations import simulate_update
from scripts.benchmarks.simulated_gpu import DeviceError
from squadxl.runtime import placement
from squadxl.selftest.made_up import write_bundle
from squadxl.training.datamodule import SquadDataModule
from squadxl.training.inputs import prepare


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    bundle = write_bundle(tmp_path_factory.mktemp("bundle") / "long.bundle", 6, mean_tokens=200)
    overrides = [f"data.bundle={bundle}", "data.batch_size=4"]
    return overrides, prepare(settings_of(*overrides))


@pytest.mark.parametrize("model", options("model"))
def test_a_whole_update_stays_on_the_device(data, model):
    gpu = simulate_update(settings_of(*data[0], *shrunk(model)), data[1])
    assert gpu.operations["_fused_adamw_"] and gpu.operations["baddbmm"] and gpu.copies <= 4


def test_an_update_with_new_words_from_augmentation_stays_on_the_device(tiny):
    own = "+augment.new={_target_:support.own.neologise,share:0.6}"
    settings = settings_of(*(each for each in tiny if not each.startswith("trainer")), own)
    assert simulate_update(settings, prepare(settings)).operations["_fused_adamw_"]


def test_a_gpu_run_has_no_loader_workers(data):
    """They crash inside joblib's, and die at a signal to the process group before any save."""
    settings = settings_of(*data[0], *shrunk("txl_small"))
    module = SquadDataModule(settings, data[1], nn.Identity(), nn.Identity())
    module.trainer = object()
    assert module.train_dataloader().num_workers == 0


def test_an_update_of_txl_sends_few_operations(data):
    assert simulate_update(settings_of(*data[0], "model=txl"), data[1]).count <= 1100


@pytest.mark.parametrize(
    ("fault", "plant"),
    [
        (
            "Mixed devices",
            lambda m: m.encoder.register_forward_hook(lambda *a: a[2] + torch.ones(16)),
        ),
        (
            "Host read",
            lambda m: m.encoder.register_forward_hook(lambda *a: a[2] / a[2].max().item()),
        ),
        ("Unused weights", lambda m: m.add_module("spare", nn.Linear(2, 2))),
    ],
)
def test_a_planted_fault_fails_the_update(data, fault, plant):
    settings = settings_of(*data[0], *shrunk("txl_small"))
    plant(model := settings.architecture.build(300))
    with pytest.raises(DeviceError, match=fault):
        simulate_update(settings, data[1], model)


@pytest.mark.parametrize(
    ("gpus", "size", "warns"), [(1, 32, False), (8, 32, True), (8, 256, False)]
)
def test_too_few_examples_for_each_gpu_get_a_warning(capsys, gpus, size, warns):
    placement.warn_of_idle_gpus(
        placement.Placement("cuda", [*range(gpus)], "32-true"), "cuda", size
    )
    assert ("experiment=large_batch" in capsys.readouterr().err) == warns


@pytest.mark.parametrize(("trainer", "warns"), [("auto", True), ("cpu", False)])
def test_a_card_that_torch_cannot_use_gets_a_warning(fickle, capsys, monkeypatch, trainer, warns):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(placement, "has_nvidia_gpu", lambda: True)
    train("run", *fickle, f"trainer={trainer}", "trainer.max_steps=1")
    assert ("NVIDIA GPU that torch cannot use" in capsys.readouterr().err) == warns
