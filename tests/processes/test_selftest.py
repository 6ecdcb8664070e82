"""The self-test's own working. Its checks of a card run where there is one."""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
import torch
from support.running import finish, start

from squadxl.selftest import checks
from squadxl.selftest.made_up import write_bundle
from squadxl.selftest.runner import Check, Worker


def test_it_prints_a_table_and_needs_no_spacy():
    Path("blocked/spacy").mkdir(parents=True)
    Path("blocked/spacy/__init__.py").write_text("raise ImportError('no spaCy here')")
    only = ["--device", "cpu", "--only", "resumes", "16-mixed", "bidaf_small equals"]
    path = os.pathsep.join([str(Path("blocked").absolute()), *sys.path])
    output = finish(start(*only, module=("squadxl.selftest",), PYTHONPATH=path))
    output = " ".join(output.split())
    assert "| stops and resumes | ok | bit for bit |" in output
    assert "| learns in 16-mixed | skipped | needs a GPU |" in output
    assert "| bidaf_small equals the CPU | ok |" in output


def test_running_out_of_time_is_a_failure_of_the_command():
    only = ["--device", "cpu", "--only", "resumes", "--minutes", "0", "--out", "logs"]
    assert "1 of 1 checks failed" in finish(start(*only, module=("squadxl.selftest",)), 1)


def test_a_worker_goes_on_after_a_crash_and_ends_a_hang():
    worker = Worker(Path(), time.monotonic() + 300, 1)
    try:
        assert worker.run(Check("dies", partial(os._exit, 1)))[1:3] == (
            "FAILED",
            "its process died",
        )
        assert worker.run(Check("fine", partial(str, 7)))[1:3] == ("ok", "7")
        worker.deadline = time.monotonic() + 1
        hang = partial(subprocess.run, ["sleep", "600"])
        assert "out of time" in worker.run(Check("hangs", hang)).found
    finally:
        worker.close(busy=True)


def test_a_wrong_kernel_fails_the_comparison(monkeypatch):
    bundle = write_bundle(Path("long.bundle").absolute(), 6)
    bench, gradient = checks.Bench("cpu", Path(), bundle, bundle), torch.autograd.grad

    def wrong(*arguments):
        scale = 1 if os.environ.get("SQUADXL_KERNELS") == "0" else 1.5
        return [scale * each for each in gradient(*arguments)]

    monkeypatch.setattr(torch.autograd, "grad", wrong)
    with pytest.raises(AssertionError, match="gradients 5e-01"):
        checks.equals_cpu(bench, "txl_small")


@pytest.mark.gpu
def test_it_passes_on_a_card():
    finish(
        start(
            "--device",
            "cuda",
            "--only",
            "equals",
            "learns",
            "resumes",
            "waits",
            module=("squadxl.selftest",),
        )
    )
