"""One training run, from its inputs to its scores.

`python -m squadxl.train [overrides]` and `squadxl.fit` both end up in `train`. What lies between,
such as composing the config, sweeping and starting ranks, is in `squadxl.launch`.
"""

from squadxl.launch.cli import main

if __name__ == "__main__":  # before the other imports: --help and typos need not wait for torch
    main()
    raise SystemExit

from pytorch_lightning import Callback

from squadxl.loggers import build_loggers, closing_loggers
from squadxl.runs.folder import RunFolder
from squadxl.runtime.placement import Placement
from squadxl.training.callbacks.checkpoint import BestAndLast
from squadxl.training.callbacks.ema import EMA
from squadxl.training.callbacks.preemption import Preemption
from squadxl.training.callbacks.run_record import RunRecord
from squadxl.training.callbacks.samples import Samples
from squadxl.training.datamodule import SquadDataModule, seed_all
from squadxl.training.inputs import Inputs
from squadxl.training.module import ReaderModule
from squadxl.training.settings import Settings
from squadxl.training.trainer import build_callbacks, build_trainer


def train(settings: Settings, inputs: Inputs, run: RunFolder, placement: Placement) -> None:
    """Every rank calls this. It resumes if the folder has a checkpoint."""
    seed_all(settings.seed)
    model = settings.architecture.build(inputs.vectors.width)
    if inputs.start is not None:
        inputs.start.load_weights(model, settings.init_from)
    objective = settings.objective.build()

    data = SquadDataModule(settings, inputs, model, placement.device)
    module = ReaderModule(model, objective, settings, data)

    checkpoints = BestAndLast(run, settings.trainer.checkpoint_minutes)
    callbacks: list[Callback] = [
        EMA(settings.optim.average_decay),
        RunRecord(run),
        Samples(),
        *build_callbacks(settings, run),
        checkpoints,
        Preemption(checkpoints),
    ]
    loggers = build_loggers(settings.logger, run)
    trainer = build_trainer(settings.trainer, data, run, placement, callbacks, loggers)

    with closing_loggers(loggers):
        trainer.fit(module, data, ckpt_path=checkpoints.resume_path())
        if module.progress.validation_is_missing:  # as when a callback stops it between epochs
            trainer.validate(module, data, verbose=False)

        checkpoints.load_best(module)
        data.test_splits = module.unscored_splits()
        if data.test_splits:
            trainer.test(module, data, verbose=False)
        checkpoints.store_threshold(module)
        RunRecord(run).write_scores(trainer, module)
