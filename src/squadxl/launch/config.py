"""From overrides to the plain config that a run stores. It needs no torch."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from squadxl.errors import SquadxlError, first_line
from squadxl.runs.folder import RunFolder
from squadxl.runs.recipe import (
    CONFIG_DIR,
    RENAMED,
    flatten,
    is_under,
    upgrade,
    value_at,
    with_centring,
)


@dataclass(frozen=True)
class Job:
    config: dict[str, Any]  # resolved
    choices: dict[str, str]  # the option chosen from each config group
    overrides: list[str]
    run: RunFolder
    repeats: bool = False  # the config is a run's own, given with --config-path

    @property
    def overridden(self) -> list[str]:
        """The keys and groups that the command names."""
        keys = [override.lstrip("+~").partition("=")[0] for override in self.overrides]
        return [RENAMED.get(key, key) for key in keys]

    def sets(self, key: str) -> bool:
        """Whether the command, or a config file that it chose, gives `key` a value."""
        if any(is_under(each, key) for each in self.overridden):
            return True
        defaults = yaml.safe_load((CONFIG_DIR / "config.yaml").read_text())
        return value_at(self.config, key) != value_at(defaults, key)


def current_job(config: DictConfig) -> Job:
    """The job that Hydra is running."""
    hydra = HydraConfig.get()
    register_default_name()
    try:
        plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise SquadxlError(f"{error.full_key} has no usable value: {first_line(error)}") from None
    choices = {
        group: option
        for group, option in hydra.runtime.choices.items()
        if option is not None and not group.startswith("hydra/")
    }
    if repeats := not choices:
        (home,) = (each.path for each in hydra.runtime.config_sources if each.provider == "main")
        if groups := [
            k for k, v in plain.items() if isinstance(v, str) and (CONFIG_DIR / k).is_dir()
        ]:
            raise SquadxlError(
                f"A run's own config takes keys, such as dropout.p=0, and no group such as "
                f"{groups[0]}=. For that, give the overrides in its run.json as a new command."
            )
        with suppress(SquadxlError):
            choices = RunFolder(Path(home)).record().get("choices", {})
    overrides = list(hydra.overrides.task)
    for old, new in RENAMED.items():
        given = any(override.lstrip("+").startswith(f"{new}=") for override in overrides)
        if given and flatten(plain).get(old) not in (None, flatten(plain)[new]):
            raise SquadxlError(
                f"{old} is an earlier name of {new}, and is set too. Give {old}=null."
            )
    plain = with_centring(upgrade(plain), "first_rows" if repeats else "train_tokens")
    return Job(plain, choices, overrides, RunFolder(Path(hydra.runtime.output_dir)), repeats)


def compose_job(
    overrides: Sequence[str], config_dir: Path | None = None, config_path: Path | None = None
) -> Job:
    """As the command would make it, with these as its --config-dir and --config-path."""
    register_default_name()
    search = [f"hydra.searchpath=[{json.dumps(str(config_dir.absolute()))}]"] if config_dir else []
    with _own_hydra(), initialize_config_dir(str(config_path or CONFIG_DIR), version_base="1.3"):
        config = compose("config", [*overrides, *search], return_hydra_config=True)
        config.hydra.runtime.output_dir = "."
        HydraConfig.instance().set_config(config.copy())
        config.hydra.runtime.output_dir = str(Path(config.hydra.run.dir).absolute())
        HydraConfig.instance().set_config(config.copy())
        with open_dict(config):
            del config["hydra"]
        return current_job(config)


def register_default_name() -> None:
    """Call it in each process that resolves the config: a launcher's workers start without it."""
    OmegaConf.register_new_resolver("squadxl.default_name", _default_name, replace=True)


def _default_name(model: str, init_from: object) -> str:
    # A fine-tuned run's model is in its checkpoint, whatever option the model group has.
    return model if init_from is None else "finetuned"


@contextmanager
def _own_hydra() -> Iterator[None]:
    """The caller may be a Hydra app itself."""
    theirs, their_config = GlobalHydra.instance().hydra, HydraConfig.instance().cfg
    GlobalHydra.instance().clear()
    try:
        yield
    finally:
        GlobalHydra.instance().hydra, HydraConfig.instance().cfg = theirs, their_config
