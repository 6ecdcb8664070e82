"""From overrides to the plain config that a run stores. It needs no torch."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from squadxl.errors import SquadxlError, first_line
from squadxl.launch.weight_decay import drop_stored_decay, if_decoupled
from squadxl.runs.folder import RunFolder
from squadxl.runs.migrations import migrate_config
from squadxl.runs.recipe import CONFIG_DIR, PIECES_ONLY, PRETRAINED, is_under, value_at


@dataclass(frozen=True)
class Job:
    """One run that a command asks for."""

    config: dict[str, Any]  # resolved
    choices: dict[str, str]  # the option chosen from each config group
    overrides: list[str]
    run: RunFolder
    repeats: bool = False  # the config is a run's own, given with --config-path

    @property
    def overridden(self) -> list[str]:
        """The keys and groups that the command names."""
        return list(map(_key_of, self.overrides))

    @property
    def is_dev_run(self) -> bool:
        """Lightning's fast_dev_run: a few batches of each kind, and nothing is kept."""
        return bool(value_at(self.config, "trainer.fast_dev_run"))

    def sets(self, key: str) -> bool:
        """Whether the command, or a config file that it chose, gives `key` a value."""
        if any(is_under(each, key) for each in self.overridden):
            return True
        defaults = yaml.safe_load((CONFIG_DIR / "config.yaml").read_text())
        return value_at(self.config, key) != value_at(defaults, key)


def _key_of(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]


def current_job(config: DictConfig) -> Job:
    """The job that Hydra is running."""
    hydra = HydraConfig.get()
    register_resolvers()
    try:
        plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        if error.full_key == "embedding.width" and config.model.get("_target_") == PRETRAINED:
            raise SquadxlError(PIECES_ONLY) from None
        raise SquadxlError(f"{error.full_key} has no usable value: {first_line(error)}") from None
    choices = {
        group: option
        for group, option in hydra.runtime.choices.items()
        if option is not None and not group.startswith("hydra/")
    }
    repeats = not choices
    if repeats:
        (home,) = (each.path for each in hydra.runtime.config_sources if each.provider == "main")
        groups = [k for k, v in plain.items() if isinstance(v, str) and (CONFIG_DIR / k).is_dir()]
        if groups:
            raise SquadxlError(
                f"A run's own config takes keys, such as dropout.p=0, and no group such as "
                f"{groups[0]}=. For that, give the overrides in its run.json as a new command."
            )
        with suppress(SquadxlError):
            record = RunFolder(Path(home)).record()
            plain, choices = migrate_config(plain, record), record.get("choices", {})
            stored = RunFolder(Path(home)).config()
            keys = map(_key_of, hydra.overrides.task)
            drop_stored_decay(stored.get("optim", {}), plain.get("optim", {}), list(keys))
        if not any("trainer.jobs_per_gpu" in each for each in hydra.overrides.task):
            plain.get("trainer", {}).pop("jobs_per_gpu", None)  # that was its sweep's
    run = RunFolder(Path(hydra.runtime.output_dir))
    return Job(plain, choices, list(hydra.overrides.task), run, repeats)


def compose_job(
    overrides: Sequence[str], config_dir: Path | None = None, config_path: Path | None = None
) -> Job:
    """As the command would make it, with these as its --config-dir and --config-path."""
    with explaining_hydra(), composed(overrides, config_dir, config_path) as config:
        config.hydra.runtime.output_dir = "."
        HydraConfig.instance().set_config(config.copy())
        config.hydra.runtime.output_dir = str(Path(config.hydra.run.dir).absolute())
        HydraConfig.instance().set_config(config.copy())
        with open_dict(config):
            del config["hydra"]
        return current_job(config)


@contextmanager
def composed(
    overrides: Sequence[str], config_dir: Path | None = None, config_path: Path | None = None
) -> Iterator[DictConfig]:
    """Hydra's global state is put back afterwards, since the caller may be a Hydra app itself."""
    register_resolvers()
    search = [f"hydra.searchpath=[{json.dumps(str(config_dir.absolute()))}]"] if config_dir else []
    theirs, their_config = GlobalHydra.instance().hydra, HydraConfig.instance().cfg
    GlobalHydra.instance().clear()
    try:
        with initialize_config_dir(str(config_path or CONFIG_DIR), version_base="1.3"):
            yield compose("config", [*overrides, *search], return_hydra_config=True)
    finally:
        GlobalHydra.instance().hydra, HydraConfig.instance().cfg = theirs, their_config


def register_resolvers() -> None:
    """Call it in each process that resolves the config: a launcher's workers start without them."""
    OmegaConf.register_new_resolver("squadxl.default_name", _default_name, replace=True)
    OmegaConf.register_new_resolver("squadxl.decoupled", if_decoupled, replace=True)


def _default_name(model: str, init_from: object) -> str:
    # A fine-tuned run's model is in its checkpoint, whatever option the model group has.
    return model if init_from is None else "finetuned"


@contextmanager
def explaining_hydra() -> Iterator[None]:
    """Word Hydra's complaints in a line or two."""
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
                "Put --cfg job in its place to list the settings."
            ) from None
        if "Ambiguous value" in str(error):
            raise SquadxlError(f"{_opening(error, 1)}. To sweep over values, add -m.") from None
        raise SquadxlError(_opening(error)) from None
    except ValueError as error:
        if not str(error).startswith("Only one of --run"):
            raise
        raise SquadxlError(
            "-m, --cfg and --info do not go together. To see one job of a sweep, leave out -m "
            "and give each key one value."
        ) from None


def _guess(key: str, error: Exception) -> str:
    section, dot, name = key.rpartition(".")
    presets = sorted(CONFIG_DIR.glob("model/*.yaml")) if section == "model" else []
    if owner := next((each for each in presets if name in yaml.safe_load(each.read_bytes())), None):
        return (
            f"It is one of model={owner.stem}, and each job of a sweep must have it. "
            f"For the model of init_from, write +{key}. "
        )
    siblings = getattr(error.__cause__, "parent_node", None) or ()
    near = get_close_matches(name, list(map(str, siblings)), 1)
    return f"Did you mean {section}{dot}{near[0]}? " if near else ""


def _opening(error: Exception, lines: int = 2) -> str:
    return " ".join(line.strip() for line in str(error).strip().splitlines()[:lines])
