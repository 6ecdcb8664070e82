"""Hydra's complaints about a command, in a line or two."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import yaml
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from squadxl.errors import SquadxlError


@contextmanager
def explaining_hydra() -> Iterator[None]:
    try:
        yield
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
                f"{unknown[1]} is not a setting of this config. "
                "Put --help in its place to list the settings."
            ) from None
        if "Ambiguous value" in str(error):
            raise SquadxlError(f"{_opening(error, 1)}. To sweep over values, add -m.") from None
        raise SquadxlError(_opening(error)) from None


def _opening(error: Exception, lines: int = 2) -> str:
    return " ".join(line.strip() for line in str(error).strip().splitlines()[:lines])
