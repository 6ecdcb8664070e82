"""What a run writes about itself: each start, and at the end its scores."""

from typing import Any

from pytorch_lightning import Callback, Trainer

from squadxl.errors import log
from squadxl.files.atomic import write_json
from squadxl.loggers import start_logging
from squadxl.runs.folder import RunFolder
from squadxl.runs.provenance import describe_machine
from squadxl.training.module import ReaderModule


class RunRecord(Callback):
    def __init__(self, run: RunFolder) -> None:
        self.run = run

    def on_fit_start(self, trainer: Trainer, module: Any) -> None:
        if not trainer.is_global_zero:
            return
        progress, data = module.progress, module.data
        start = {
            "update": progress.updates,
            "precision": trainer.precision,
            "processes": trainer.world_size,
            **describe_machine(module.device),
        }
        earlier = self.run.record().get("starts", []) if progress.updates else []
        parameters = sum(weight.numel() for weight in module.model.parameters())
        self.run.update_record(starts=[*earlier, start], parameters=parameters)
        log.info(
            f"{self.run.path}: {parameters:,} parameters, {len(data.inputs.trained_on):,} training "
            f"questions, {data.dataset.updates:,} updates, {trainer.world_size} x "
            f"{module.device.type}, {trainer.precision}"
            + (f"; resuming after update {progress.updates:,}" if progress.updates else "")
        )
        for logger in trainer.loggers:
            start_logging(logger, self.run, progress.examples)

    def on_test_start(self, trainer: Trainer, module: Any) -> None:
        if trainer.is_global_zero:
            log.info(f"Scoring the best checkpoint on {', '.join(module.unscored_splits())}")

    def write_scores(self, trainer: Trainer, module: ReaderModule) -> None:
        if not trainer.is_global_zero:
            return
        progress = module.progress
        for split in module.scores.keys() - {"dev"}:
            module.scores[split].write(self.run.path / split)
        write_json(self.run.path / "validations.json", progress.validations)
        self.run.update_record(
            updates=progress.updates,
            planned_updates=module.data.dataset.updates,
            examples=progress.examples,
            seconds=progress.seconds,
            best_update=progress.best["updates"],
        )
        module.scores["dev"].write(self.run.path)
