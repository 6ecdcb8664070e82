"""The real configs, outside a Hydra job."""

from squadxl.launch.completing import complete
from squadxl.launch.config import compose_job
from squadxl.training.settings import Settings


def settings_of(*overrides: str) -> Settings:
    return Settings.parse(complete(compose_job(overrides)).config)
