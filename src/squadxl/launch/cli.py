"""The command line: handing it to Hydra, and wording its complaints in a line or two."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches

import hydra
import yaml
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from squadxl.errors import SquadxlError, plain_errors
from squadxl.launch.config import CONFIG_DIR, register_default_name
from squadxl.launch.earlier_configs import run_upgrading
from squadxl.runtime.gc_pause import gc_paused
from squadxl.runtime.stopping import STOP

_FLAGS_WITH_VALUES = (
    *("--cfg", "--package", "--config-path", "--config-name", "--config-dir", "--info"),
    *("-c", "-p", "-cp", "-cn", "-cd", "-i"),
)
_FLAGS = (
    *_FLAGS_WITH_VALUES,
    *(
        "--help",
        "--hydra-help",
        "--version",
        "--resolve",
        "--run",
        "--multirun",
        "--shell-completion",
    ),
)


def main() -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra passes errors up, to be worded here
    register_default_name()
    STOP.reset()
    with plain_errors(), explaining_hydra():
        sys.argv[1:] = overrides_first(sys.argv[1:])
        run_upgrading(_hydra_main)


@hydra.main(version_base="1.3", config_path=str(CONFIG_DIR), config_name="config")
def _hydra_main(config: DictConfig) -> float:
    with gc_paused():
        from squadxl.launch.hydra_job import run_hydra_job  # torch is slow to import

    return run_hydra_job(config)


def overrides_first(arguments: list[str]) -> list[str]:
    """Hydra's parser refuses overrides on both sides of a flag."""
    overrides: list[str] = []
    flags: list[str] = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        name = argument.partition("=")[0]
        if argument.startswith("--") and not any(flag.startswith(name) for flag in _FLAGS):
            key = name.removeprefix("--")
            raise SquadxlError(f"{name} is not a flag. Write a setting as {key}=VALUE; see --help.")
        is_flag = argument.startswith("-") or before in _FLAGS_WITH_VALUES
        (flags if is_flag else overrides).append(argument)
    return overrides + flags


@contextmanager
def explaining_hydra() -> Iterator[None]:
    try:
        yield
    except (FileExistsError, NotADirectoryError) as error:
        raise SquadxlError(
            f"Cannot make the folder {error.filename}: a file is in the way. "
            "Choose another hydra.run.dir or hydra.sweep.dir."
        ) from None
    except MissingConfigException as error:
        group, _, option = (error.missing_cfg_file or "").rpartition("/")
        if not error.options:
            raise SquadxlError(_opening(error)) from None
        remedy = "Install squadxl[sweeps] for more" if group.startswith("hydra/") else None
        raise SquadxlError(
            f"{group}={option} does not exist. Choose from: {', '.join(error.options)}. "
            f"{remedy or 'For one of your own, add --config-dir'}."
        ) from None
    except OverrideParseException as error:
        raise SquadxlError(
            f"Cannot read the override {error.override}. Write key=value, and quote a value that "
            "holds spaces or any of ,=()[] twice, as in \"data.train='my file (1).json'\"."
        ) from None
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        if unknown := re.match(r"Could not override '(.*?)'", str(error)):
            raise SquadxlError(
                f"{unknown[1]} is not a setting of this config. {_guess(unknown[1], error)}"
                "Put --help in its place to list the settings."
            ) from None
        if "Ambiguous value" in str(error):
            raise SquadxlError(f"{_opening(error, 1)}. To sweep over values, add -m.") from None
        raise SquadxlError(_opening(error)) from None


def _guess(key: str, error: Exception) -> str:
    section, dot, name = key.rpartition(".")
    siblings = getattr(error.__cause__, "parent_node", None) or ()
    near = get_close_matches(name, list(map(str, siblings)), 1)
    return f"Did you mean {section}{dot}{near[0]}? " if near else ""


def _opening(error: Exception, lines: int = 2) -> str:
    return " ".join(line.strip() for line in str(error).strip().splitlines()[:lines])
