"""The real configs, outside a Hydra job."""

from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from squadxl.train import CONFIG_DIR
from squadxl.training.settings import Settings


def settings_of(*overrides: str) -> Settings:
    with initialize_config_dir(str(CONFIG_DIR), version_base="1.3"):
        config = compose("config", ["name=unnamed", *overrides])
    return Settings.parse(OmegaConf.to_container(config, resolve=True))
