"""The `squadxl` executable."""

import logging
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.building import options
from support.running import merged, read

import squadxl
from squadxl import cli
from squadxl.runs.recipe import CONFIG_DIR

WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from squadxl.cli import main; main()"


def run(*command):
    return subprocess.run([sys.executable, *command], capture_output=True, text=True)


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_help_needs_no_torch_and_python_m_gives_the_same(command):
    shown = run("-c", WITHOUT_TORCH, command, "--help")
    assert f"squadxl {command}" in shown.stdout, shown.stderr
    assert run("-m", f"squadxl.{command}", "--help").stdout == shown.stdout


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["trian"], "invalid choice"),
        (["train", "model=txll"], "Choose from"),
        (["train", "optim.lrr=1"], "Did you mean optim.lr?"),
        (["train", "-m", "seed=1,2", "--cfg", "job"], "do not go together"),
    ],
)
def test_a_typo_is_refused_before_torch_is_imported(arguments, said):
    refused = run("-c", WITHOUT_TORCH, *arguments)
    assert refused.returncode and said in refused.stderr


def test_training_help_says_what_every_group_and_option_is_for(capsys):
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/mine.yaml").write_text("# My own reader.\nwidth: 8  # of its states\n")
    cli.main(["train", "--config-dir", "conf", "model=mine", "--help"])
    shown = capsys.readouterr().out
    sections = dict(re.findall(r"^([\w/]+): \S.*\n((?:  .*\n)+)", shown, re.MULTILINE))
    for folder in {path.parent for path in CONFIG_DIR.rglob("*.yaml")} - {CONFIG_DIR}:
        group = folder.relative_to(CONFIG_DIR).as_posix()
        for option in options(group):
            assert re.search(rf" {option} +\S", sections[group]), f"{group}={option}"
    assert re.search(r"\* mine +My own reader", shown)
    assert re.search(r"model.width=8 +of its states", shown)


def test_training_help_takes_a_sweep_and_shows_the_weight_decay_that_it_would_have(capsys):
    cli.main(["train", "-m", "seed=0,1", "optim.algorithm=adadelta", "--help"])
    assert "optim.weight_decay=0.0 " in capsys.readouterr().out


def test_the_executable_finds_a_class_in_the_current_folder(tiny):
    Path("my_loss.py").write_text("from squadxl.objectives import SpanLoss as Loss\n")
    overrides = merged([*tiny, "objective._target_=my_loss.Loss", "hydra.run.dir=run"])
    executable = Path(sys.executable).with_name("squadxl")
    subprocess.run([executable, "train", *overrides], check=True)
    assert read("run/run.json")["status"] == "finished"


def test_a_caller_can_silence_the_messages(tiny, capsys, caplog):
    with caplog.at_level(logging.ERROR, "squadxl"):
        squadxl.fit(tiny)
    assert capsys.readouterr() == ("", "")
    squadxl.fit(tiny)
    assert "training questions" in capsys.readouterr().err
