"""Where GPUs and clusters would differ from a CPU, on stand-ins for them."""

import os
import signal
import socket
import time
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import joblib
import pytest
import torch
from support.building import mixed_batch, settings_of, small_model
from support.running import finish, free_port, hydra_main, refusal, start, train

from squadxl import Reader, SquadxlError
from squadxl.launch import sweep
from squadxl.runtime import distributed, hardware
from squadxl.runtime.placement import Placement
from squadxl.selftest import checks
from squadxl.selftest.__main__ import main as selftest
from squadxl.selftest.made_up import write_bundle
from squadxl.training.callbacks import forecast
from squadxl.training.run import explaining_device

NEW_BUILD = ["sm_75", "sm_80", "sm_90a", "sm_100", "compute_120"]


@pytest.fixture
def cards(monkeypatch):
    """Makes torch report cards of these compute capabilities."""

    def plug_in(*capabilities):
        for name, answer in {
            "is_available": lambda: True,
            "device_count": lambda: len(capabilities),
            "get_arch_list": lambda: NEW_BUILD,
            "get_device_capability": lambda index: capabilities[index],
            "get_device_name": lambda index: "Made-up card",
        }.items():
            monkeypatch.setattr(torch.cuda, name, answer)

    with mock.patch.dict(os.environ):
        yield plug_in


@pytest.mark.parametrize(
    ("card", "runs"),
    [
        ((7, 0), False),
        ((7, 5), True),
        ((8, 6), True),
        ((9, 0), True),
        ((11, 0), False),
        ((13, 1), True),
    ],
)
def test_a_card_needs_kernels_of_its_own_generation_or_ptx(cards, card, runs):
    cards(card)
    assert (hardware.unsupported_gpu([0]) is None) == runs


def test_a_card_without_kernels_is_refused_or_passed_over(cards, run, capsys):
    cards((7, 0), (9, 0))
    with pytest.raises(SquadxlError, match=r"no kernels for GPU 0.*sm_70.*torch==2\.6"):
        settings_of("trainer=gpu").trainer.place()
    assert settings_of("trainer.devices=[1]").trainer.place().device_type == "cuda"
    placement = settings_of().trainer.place()
    assert placement.device_type == "cpu" and "no kernels" in placement.gpu_fault
    assert Reader.load(run).answer("Who?", "Ada.", threshold=1).text
    assert "Answering on the CPU" in capsys.readouterr().err
    assert "no kernels" in refusal(capsys, selftest, [])


def test_the_precision_suits_the_runs_own_cards(cards):
    cards((8, 0), (7, 5))
    found = [settings_of(f"trainer.devices={each}").trainer.place() for each in ("1", "[1]", "2")]
    assert [each.precision for each in found] == ["bf16-mixed", "16-mixed", "16-mixed"]


def test_every_gpu_run_lets_a_later_one_be_deterministic(cards):
    cards((9, 0))
    os.environ.pop("CUBLAS_WORKSPACE_CONFIG", None)
    settings = settings_of("trainer.deterministic=false")
    settings.trainer.place()
    assert os.environ["CUBLAS_WORKSPACE_CONFIG"] == ":4096:8"
    with pytest.raises(SquadxlError, match="Start the program with"), explaining_device(settings):
        raise RuntimeError("you must set an environment variable: CUBLAS_WORKSPACE_CONFIG=:4096:8")


def test_jobs_fill_every_card_before_they_share_one(cards, monkeypatch):
    cards((9, 0), (9, 0), (6, 1))
    one = Placement("cuda", [0], "32-true")
    with ExitStack() as running:
        places = [running.enter_context(sweep.own_gpus(Path(), one, 2)) for _ in range(4)]
        assert places == [[0], [1], [0], [1]]
        monkeypatch.setattr(time, "sleep", lambda _: running.close())  # a fifth waits for them
        with sweep.own_gpus(Path(), one, 2) as fifth:
            assert fifth == [0]


def test_sharing_cards_starts_a_worker_for_each_place(cards, tiny, monkeypatch):
    cards((9, 0), (9, 0))
    asked = {}

    def parallel(_, **settings):
        asked.update(settings)
        raise KeyboardInterrupt

    monkeypatch.setattr(joblib.Parallel, "__init__", parallel)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with pytest.raises(SystemExit):
        hydra_main("-m", *tiny, "trainer=gpu", "seed=0,1", "trainer.jobs_per_gpu=3")
    assert asked["n_jobs"] == 6


def test_sharing_a_card_is_refused_where_it_cannot_act(cards, tiny, capsys):
    assert "Add -m" in refusal(capsys, train, "run", *tiny, "trainer.jobs_per_gpu=2")
    cards((9, 0), (9, 0))
    for devices in ("trainer=cpu", "trainer.devices=2", "trainer.devices=[1]"):
        with pytest.raises(SquadxlError, match="one GPU each"):
            settings_of(devices, "trainer.jobs_per_gpu=2").trainer.place()


@pytest.mark.parametrize(
    ("device", "cores", "workers"), [("cpu", 8, 0), ("cuda", 1, 0), ("cuda", 3, 2), ("cuda", 16, 4)]
)
def test_workers_take_the_cores_that_a_gpu_leaves(device, cores, workers, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: cores)
    assert Placement(device, [0], "32-true").workers("auto") == workers


def test_the_self_test_times_the_speedrun_in_jobs_side_by_side():
    bundle = write_bundle(Path("short.bundle").absolute(), 40, mean_tokens=60)
    assert checks.shared_speed(checks.Bench("cpu", Path.cwd(), bundle, bundle), 2, 2) > 0
    assert len(list(Path("warm-2").iterdir())) == 2


def test_the_self_test_names_the_fewest_jobs_that_fill_the_card(monkeypatch):
    rates = {1: 100, 2: 190, 4: 300, 8: 310}
    monkeypatch.setattr(checks, "shared_speed", lambda _, jobs, cores: rates[jobs])
    monkeypatch.setattr(torch, "get_num_threads", lambda: 16)
    assert "jobs_per_gpu=4 is best" in checks.best_jobs_per_gpu(SimpleNamespace(device="cuda"))


@pytest.mark.parametrize("name", ["bash", "interactive"])
def test_a_slurm_shell_trains_alone(name, monkeypatch):
    shell = {"SLURM_JOB_NAME": name, "SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"}
    monkeypatch.setattr(os, "environ", shell)
    assert distributed.world_size() == 1
    shell["SLURM_PROCID"] = "2"
    with pytest.raises(SquadxlError, match="SLURM_JOB_NAME=train"):
        distributed.world_size()
    shell["SLURM_TASK_PID"] = str(os.getpid())  # srun started this very process
    assert distributed.world_size() == 4


def test_a_wait_for_ranks_says_so_and_can_be_interrupted(tiny):
    Path("waiting.py").write_text(
        "from squadxl import train\nfrom squadxl.runtime import distributed\n"
        "distributed._QUIET_SECONDS = 0.5\ntrain.main()"
    )
    ranks = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "RANK": "0", "LOCAL_RANK": "0"}
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    process = start(*tiny, "hydra.run.dir=run", module=("waiting",), **ranks, **meeting)
    assert any("waiting for all 2 ranks" in line for line in process.stdout)
    process.send_signal(signal.SIGINT)
    finish(process, 130)


def test_a_node_whose_name_is_loopback_is_told_to_name_its_interface(monkeypatch):
    node = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "1", "RANK": "1", "MASTER_ADDR": "node01"}
    monkeypatch.setattr(os, "environ", node)
    monkeypatch.setattr(socket, "gethostbyname", lambda _: "127.0.1.1")
    monkeypatch.setattr(distributed, "_join_ranks", lambda *_: None)
    monkeypatch.setattr(distributed.dist, "destroy_process_group", lambda: None)
    monkeypatch.setattr(distributed.rank_zero_only, "rank", 0)  # so that it is put back
    with (
        pytest.raises(SquadxlError, match="Set GLOO_SOCKET_IFNAME"),
        distributed.process_group(torch.device("cpu")),
    ):
        pass
    node["GLOO_SOCKET_IFNAME"] = "eth0"
    with distributed.process_group(torch.device("cpu")):
        assert node["MASTER_PORT"]


def test_each_gradient_has_its_weights_strides_as_ddp_wants(monkeypatch):
    monkeypatch.setenv("SQUADXL_KERNELS", "0")
    model = small_model("txl")
    weights = [weight for name, weight in model.named_parameters() if "depthwise" in name]
    gradients = torch.autograd.grad(model(mixed_batch()).start.sum(), weights)
    assert [] != [each.stride() for each in gradients] == [each.stride() for each in weights]


def test_a_gpu_is_found_by_its_tool_where_linux_keeps_no_list(monkeypatch):
    monkeypatch.setattr(hardware, "Path", lambda _: Path("nothing"))
    monkeypatch.setenv("PATH", str(Path.cwd()))
    assert not hardware.has_nvidia_gpu()
    Path("nvidia-smi").write_text("#!/bin/sh\necho GPU 0: Made-up card")
    Path("nvidia-smi").chmod(0o755)
    assert hardware.has_nvidia_gpu()


def test_a_system_without_process_groups_or_fork_is_told_so(monkeypatch, capsys):
    monkeypatch.delattr(os, "killpg")
    monkeypatch.delattr(os, "fork")
    assert "Use WSL" in refusal(capsys, selftest, [])
    with pytest.raises(SquadxlError, match="needs fork"):
        Placement("cpu", [0], "32-true").workers(1)


@pytest.mark.parametrize(("seconds_an_update", "is_long"), [(20, False), (900, True)])
def test_a_long_run_on_a_cpu_says_so(seconds_an_update, is_long, tiny, monkeypatch, capsys):
    clock = count(step=seconds_an_update)
    monkeypatch.setattr(forecast, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    train("run", *tiny)
    said = capsys.readouterr().err
    assert said.count("about 2.2 hours on this CPU. experiment=speedrun") == is_long
