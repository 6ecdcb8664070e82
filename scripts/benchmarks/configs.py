"""The real configs, outside a Hydra job."""

from squadxl.launch.config import compose_job
from squadxl.launch.inherit import inherit
from squadxl.training.settings import Settings


def settings_of(*overrides: str) -> Settings:
    return Settings.parse(inherit(compose_job(overrides)).config)
