"""Running the commands, in this process or in a real one."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

from squadxl import train as train_command

TESTS = Path(__file__).parents[1]
OWN_CONFIGS = f"--config-dir={TESTS / 'support' / 'conf'}"


def tiny_run(files):
    """Nine updates an epoch, with contexts of several segments."""
    return [
        f"data.train={files / 'train.json'}",
        f"data.dev={files / 'dev.json'}",
        "vectors=random",
        "vectors.width=16",
        "model=txl_small",
        "model.width=16",
        "model.depth=1",
        "model.segment_length=16",
        "data.batch_size=8",
        "trainer=cpu",
        "trainer.precision=32",
        "trainer.max_steps=12",
        "trainer.val_check_interval=6",
        "trainer.log_every_n_steps=3",
        "trainer.enable_progress_bar=false",
    ]


def merged(arguments):
    """Flags first, and of two overrides of one key the later. Another model starts afresh."""
    flags = [each for each in arguments if each.startswith("-") or "=" not in each]
    overrides = {}
    for each in arguments:
        key = each.partition("=")[0]
        if key in ("model", "vectors") and key in overrides:
            overrides = {k: v for k, v in overrides.items() if not k.startswith(f"{key}.")}
        if each not in flags:
            overrides[key] = each
    return [*flags, *overrides.values()]


def hydra_main(*arguments):
    with mock.patch.object(sys, "argv", ["train"]):
        train_command.main(merged(arguments))


def train(folder, *overrides):
    hydra_main(*overrides, f"hydra.run.dir={folder}")
    return Path(folder)


def refusal(capsys, command, *arguments):
    """The message of a command that must end with a short error and no traceback."""
    capsys.readouterr()
    with pytest.raises(SystemExit) as exit_:
        command(*arguments)
    assert exit_.value.code == 1
    stderr = capsys.readouterr().err
    message = stderr[stderr.index("error: ") :]
    assert "Traceback" not in stderr and "Error executing job" not in stderr
    assert len(message.splitlines()) <= 2
    return message


def output_of(capsys, command, *arguments):
    capsys.readouterr()
    command.main([str(each) for each in arguments])
    return json.loads(capsys.readouterr().out)


def start(*arguments, module=("squadxl.train",), **environment):
    path = os.pathsep.join([str(TESTS), *filter(None, [os.environ.get("PYTHONPATH")])])
    return subprocess.Popen(
        [sys.executable, "-m", *module, *merged(arguments)],
        env={**os.environ, "PYTHONPATH": path, "TEST_SESSION": str(os.getsid(0)), **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def finish(process, status=0):
    """Returns the output, which ends only when the process and all its children are gone."""
    try:
        output, _ = process.communicate(timeout=400)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, 9)
        raise
    assert process.returncode == status, output
    return output


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def read(path):
    return json.loads(Path(path).read_text())


def last(run):
    return torch.load(Path(run) / "checkpoints" / "last.ckpt")


def curve(run, tag):
    events = EventAccumulator(str(run), size_guidance={"scalars": 0}).Reload()
    return [(event.step, event.value) for event in events.Scalars(tag)]


def hparams(run):
    (content,) = EventAccumulator(str(run)).Reload().PluginTagToContent("hparams").values()
    return parse_session_start_info_plugin_data(content)


def assert_same_end(one, other, tolerance=0.0):
    ours, theirs = last(one), last(other)
    for pick in (lambda c: c["weights"], lambda c: c["training"]["weights"]):
        torch.testing.assert_close(pick(ours), pick(theirs), atol=tolerance, rtol=0)
    assert read(Path(one) / "metrics.json") == pytest.approx(
        read(Path(other) / "metrics.json"), abs=tolerance * 100, rel=0
    )


def snapshot(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if path.name != ".lock"}
