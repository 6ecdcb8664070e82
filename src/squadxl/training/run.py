"""One training run, from its inputs to its scores."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy

import torch
from pytorch_lightning import Callback

from squadxl.errors import SquadxlError
from squadxl.loggers import build_loggers, closing_loggers
from squadxl.runs.folder import RunFolder
from squadxl.runtime.hardware import keep_freed_memory, set_onednn_cache_size, without_tf32
from squadxl.runtime.placement import Placement
from squadxl.training.callbacks.checkpoint import BestAndLast
from squadxl.training.callbacks.ema import EMA
from squadxl.training.callbacks.forecast import Forecast
from squadxl.training.callbacks.preemption import Preemption
from squadxl.training.callbacks.run_record import RunRecord
from squadxl.training.callbacks.samples import Samples
from squadxl.training.datamodule import SquadDataModule, seed_all
from squadxl.training.inputs import Inputs
from squadxl.training.module import ReaderModule
from squadxl.training.settings import Settings
from squadxl.training.start import load_first_weights
from squadxl.training.trainer import build_callbacks, build_trainer, quiet_lightning


def train(settings: Settings, inputs: Inputs, run: RunFolder, placement: Placement) -> None:
    """Every rank calls this. It resumes if the folder has a checkpoint."""
    with _process_set_up(placement), explaining_device(settings), quiet_lightning():
        seed_all(settings.seed, placement.device)
        model = inputs.metadata.architecture.build(inputs.vectors.width)
        if not run.last.exists():
            load_first_weights(model, settings, inputs.start)
        # Moving the copy packs an LSTM's weights again, as cuDNN wants them.
        averaged = deepcopy(model).to(placement.device).requires_grad_(False).eval()
        objective = settings.objective.build()

        data = SquadDataModule(settings, inputs, model, averaged)
        module = ReaderModule(model, averaged, objective, settings, data)

        checkpoints, record = BestAndLast(run, settings.trainer.checkpoint_minutes), RunRecord(run)
        callbacks: list[Callback] = [
            EMA(settings.optim.average_decay),
            record,
            Samples(),
            Forecast(),
            *build_callbacks(settings.callbacks, run),
            checkpoints,
            Preemption(checkpoints),
        ]
        loggers = build_loggers(settings.logger, run)
        trainer = build_trainer(settings.trainer, data, run, placement, callbacks, loggers)

        with closing_loggers(loggers):
            with data.dataset.prefetching(placement.workers(settings.data.workers)):
                trainer.fit(module, data, ckpt_path=checkpoints.resume_path())
            if module.progress.validation_is_missing:  # as when a callback stops it mid-epoch
                trainer.validate(module, data, verbose=False)

            checkpoints.load_best(module)
            if splits := module.unscored_splits():
                trainer.test(module, list(map(data.split_dataloader, splits)), verbose=False)
            checkpoints.finish_best(module)
            record.write_scores(trainer, module)


@contextmanager
def _process_set_up(placement: Placement) -> Iterator[None]:
    keep_freed_memory()
    set_onednn_cache_size()
    with without_tf32(placement.device_type) if placement.precision == "32-true" else nullcontext():
        yield


@contextmanager
def explaining_device(settings: Settings) -> Iterator[None]:
    """Turn running out of memory, or a cuBLAS that was set up too early, into advice."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if "CUBLAS_WORKSPACE_CONFIG" in str(error):
            raise SquadxlError(
                "trainer.deterministic=true came after this program's first CUDA matmul. "
                "Start the program with CUBLAS_WORKSPACE_CONFIG=:4096:8 in its environment."
            ) from error
        on_cpu = isinstance(error, MemoryError) or "can't allocate memory" in str(error)
        if not (on_cpu or isinstance(error, torch.OutOfMemoryError)):
            raise
        size, parts = settings.data.batch_size, settings.trainer.accumulate_grad_batches
        divisor = next((n for n in range(2, size + 1) if size % n == 0), None)
        helps = []
        if settings.model.get("checkpointing") is False:
            helps.append("model.checkpointing=true")
        if divisor:
            helps.append(
                f"data.batch_size={size // divisor} with "
                f"trainer.accumulate_grad_batches={parts * divisor}"
            )
        raise SquadxlError(
            f"The {'machine' if on_cpu else 'GPU'} ran out of memory. "
            + (f"The same folder goes on with {', or '.join(helps)}. " if helps else "")
            + "A smaller model or a lower data.max_context_tokens helps too, as another run."
        ) from error
