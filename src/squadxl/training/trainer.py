"""From the `trainer` and `callbacks` configs to Lightning's Trainer."""

import logging
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pytorch_lightning import Callback, Trainer, callbacks
from pytorch_lightning.loggers import Logger
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from pytorch_lightning.utilities.warnings import PossibleUserWarning

from squadxl.errors import SquadxlError, first_line
from squadxl.factory import Factory
from squadxl.runs.folder import RunFolder
from squadxl.runtime.distributed import cluster_environment, local_world_size, world_size
from squadxl.runtime.placement import Placement
from squadxl.training.callbacks.monitoring import explaining_missing_tags, set_mode
from squadxl.training.callbacks.progress_bar import RunProgressBar
from squadxl.training.checkpoint_io import SquadxlCheckpointIO
from squadxl.training.datamodule import SquadDataModule
from squadxl.training.settings import TrainerSettings

_REFUSED_CALLBACKS = {
    (callbacks.WeightAveraging, callbacks.StochasticWeightAveraging): (
        "the weights that are scored are averaged already; set optim.average_decay"
    ),
    (callbacks.GradientAccumulationScheduler, callbacks.BatchSizeFinder): (
        "an update's examples are fixed in advance, so that a run can resume"
    ),
    (callbacks.LearningRateFinder,): "it would train outside the run's record; sweep optim.lr",
}
_BANNERS = re.compile(
    r"[GTH]PU available|💡|Restor|`Trainer(\.fit` stopped|\()|Using .*Mixed Precision|-{10}"
    r"|.*CUDA_VISIBLE_DEVICES|You are using a CUDA device|Initializing distributed"
)


def build_callbacks(nodes: dict[str, Any], run: RunFolder) -> list[Callback]:
    """Those of the `callbacks` config."""
    built = []
    for name, node in nodes.items():
        if node is None:
            continue
        factory = Factory(node, f"callbacks.{name}")
        set_mode(factory)
        try:
            callback = factory.offer(dirpath=str(run.last.parent / name))()
        except MisconfigurationException as error:
            raise SquadxlError(f"callbacks.{name} is refused: {first_line(error)}") from error
        if not isinstance(callback, Callback):
            raise SquadxlError(
                f"callbacks.{name}._target_ must name a subclass of pytorch_lightning.Callback. "
                "Import it from that package, and not from lightning.pytorch."
            )
        for kinds, reason in _REFUSED_CALLBACKS.items():
            if isinstance(callback, kinds):
                raise SquadxlError(f"callbacks.{name} cannot be used: {reason}.")
        built.append(callback)
    return built


def build_trainer(
    settings: TrainerSettings,
    data: SquadDataModule,
    run: RunFolder,
    placement: Placement,
    all_callbacks: list[Callback],
    loggers: list[Logger],
) -> Trainer:
    dataset = data.dataset
    has_bar = any(isinstance(each, callbacks.ProgressBar) for each in all_callbacks)
    if settings.enable_progress_bar and not has_bar:
        all_callbacks = [*all_callbacks, RunProgressBar()]
    arguments: dict[str, Any] = {
        "num_sanity_val_steps": 0,
        "enable_model_summary": False,
        "inference_mode": False,  # its tensors would spoil the layers' caches for a later run
        **(settings.model_extra or {}),
    }
    if isinstance(arguments.get("profiler"), dict):
        profiler = Factory(arguments["profiler"], "trainer.profiler")
        arguments["profiler"] = profiler.offer(dirpath=str(run.path))()
    unused = settings.strategy == "ddp_find_unused_parameters_true"
    try:
        return Trainer(
            accelerator=placement.device_type,
            devices=placement.indices if placement.device_type == "cuda" else local_world_size(),
            num_nodes=world_size() // local_world_size(),
            strategy=DDPStrategy(find_unused_parameters=unused) if world_size() > 1 else "auto",
            precision=placement.precision,  # type: ignore[arg-type]
            plugins=[cluster_environment(), SquadxlCheckpointIO(data)],
            use_distributed_sampler=False,
            max_steps=dataset.updates,
            max_epochs=math.ceil(dataset.updates / dataset.updates_per_epoch),
            val_check_interval=data.validation_interval * dataset.per_update,
            check_val_every_n_epoch=None,
            accumulate_grad_batches=dataset.per_update,
            gradient_clip_val=settings.gradient_clip_val,
            deterministic=settings.deterministic,
            callbacks=all_callbacks,
            logger=loggers,
            log_every_n_steps=settings.log_every_n_steps,
            enable_progress_bar=settings.enable_progress_bar,
            default_root_dir=run.path,
            **arguments,
        )
    except (MisconfigurationException, ValueError, TypeError, RuntimeError) as error:
        raise SquadxlError(
            f"Lightning's Trainer refuses the settings: {first_line(error)}"
        ) from error


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Without its banners, its advice on deliberate choices, or a missing tag's traceback."""

    def is_news(record: logging.LogRecord) -> bool:
        return not _BANNERS.match(record.getMessage())

    names = [name for name in logging.root.manager.loggerDict if "lightning" in name]
    for name in names:
        logging.getLogger(name).addFilter(is_news)
    try:
        with warnings.catch_warnings(), explaining_missing_tags():
            warnings.filterwarnings("ignore", category=PossibleUserWarning)
            for advice in (
                "LeafSpec",
                "exists and is not empty",
                "lr_scheduler.step",
                "ReduceLROn",
            ):
                warnings.filterwarnings("ignore", f".*{advice}")
            yield
    finally:
        for name in names:
            logging.getLogger(name).removeFilter(is_news)
