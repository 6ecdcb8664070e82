"""Lightning's loggers, set up for a run folder. Every step is a count of examples seen."""

import errno
import logging
import os
import re
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from pytorch_lightning import loggers
from pytorch_lightning.loggers.logger import rank_zero_experiment
from pytorch_lightning.utilities import rank_zero_only
from tensorboard.compat import tf
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import FileWriter, SummaryWriter

from squadxl.errors import SquadxlError, first_line, log
from squadxl.factory import Factory
from squadxl.files.atomic import atomic_file, explain_write_errors
from squadxl.files.cache import file_lock
from squadxl.runs.folder import RunFolder
from squadxl.runs.recipe import recipe
from squadxl.runtime.distributed import is_global_zero

__all__ = ["TensorBoardLogger"]

# Every run writes the same settings, whatever its model, so that the table has no holes.
_CHOICES = ("model", "dropout", "embedding", "optim", "objective", "vectors", "data", "experiment")
_NUMBERS = (
    "dropout.p",
    "seed",
    "data.fraction",
    "data.batch_size",
    "optim.lr",
    "model.width",
    "model.depth",
    "model.dropout",
)
_SQLITE = "sqlite:///"


class _EventFile:
    """TensorBoard's EventFileWriter without its thread, which a full disk kills or leaves stuck."""

    def __init__(self, folder: str, suffix: str) -> None:
        self.folder = folder
        name = f"events.out.tfevents.{int(time.time())}.{socket.gethostname()}.{os.getpid()}"
        with explain_write_errors(Path(folder)):
            tf.io.gfile.makedirs(folder)
            self.records = RecordWriter(tf.io.gfile.GFile(f"{folder}/{name}{suffix}", "wb"))
        self.add_event(Event(wall_time=time.time(), file_version="brain.Event:2"))

    def add_event(self, event: Event) -> None:
        with explain_write_errors(Path(self.folder)):
            self.records.write(event.SerializeToString())
            self.records.flush()  # so that no point before a checkpoint is lost to a kill

    def flush(self) -> None:
        pass

    def close(self) -> None:
        self.records.close()


class _FileWriter(FileWriter):
    def __init__(self, folder: str, suffix: str) -> None:
        self.event_writer = _EventFile(folder, suffix)


class _SummaryWriter(SummaryWriter):
    def _get_file_writer(self) -> Any:
        if self.file_writer is None:
            self.file_writer: Any = _FileWriter(self.log_dir, self.filename_suffix)
            self.all_writers: Any = {self.log_dir: self.file_writer}
        return self.file_writer


class TensorBoardLogger(loggers.TensorBoardLogger):
    """Writes into the run folder itself, with one row of the HParams tab for each run."""

    def __init__(self, save_dir: str, trial_id: str, **writer: Any) -> None:
        super().__init__(save_dir, name="", version="", default_hp_metric=False, **writer)
        self.trial_id = trial_id  # TensorBoard averages the runs that share one
        # It reads files in the order of their names, which count whole seconds.
        if any(Path(save_dir).glob(f"events.out.tfevents.{int(time.time())}.*")):
            time.sleep(1 - time.time() % 1)

    @property
    def log_dir(self) -> str:
        return self.save_dir  # Lightning's would expand a $ in the name

    @property
    @rank_zero_experiment
    def experiment(self) -> Any:
        if self._experiment is None:
            self._experiment = _SummaryWriter(self.log_dir, **self._kwargs)
        return self._experiment

    def purge_after(self, examples: int) -> None:
        """Drop what a killed run wrote after its last checkpoint, which is about to come again."""
        # What `purge_step` writes, but Lightning opens the file before the step is known.
        start = Event(session_log=SessionLog(status=SessionLog.START))
        self.experiment._get_file_writer().add_event(start, examples + 1)

    @rank_zero_only
    def log_hyperparams(self, params: Any, *_: Any, **__: Any) -> None:
        values = {group: params.get(group) or "" for group in _CHOICES}
        values |= {key: params.get(key) or 0 for key in _NUMBERS}
        # With no list of columns beside them, TensorBoard shows those that differ first.
        self.experiment._get_file_writer().add_summary(hparams_pb(values, self.trial_id))

    @rank_zero_only
    def log_metrics(self, metrics: Any, step: int | None = None) -> None:
        try:
            super().log_metrics(metrics, step)
        except ValueError as error:  # Lightning reports any failure as a bad value
            if isinstance(error.__cause__, SquadxlError):
                raise error.__cause__ from None
            raise

    def save(self) -> None:
        """Each event is written at once."""

    def finalize(self, status: str) -> None:
        """Lightning calls this after fit, and the test scores are still to come."""

    def close(self) -> None:
        if self._experiment is not None:
            with explain_write_errors(Path(self.log_dir)):
                self._experiment.close()


def logger_factories(config: dict[str, Any]) -> dict[str, Factory]:
    factories = {name: Factory(node, f"logger.{name}") for name, node in config.items() if node}
    for factory in filter(_is_mlflow, factories.values()):
        _check_mlflow_store(factory)
    return factories


def build_loggers(config: dict[str, Any], run: RunFolder) -> list[loggers.Logger]:
    """Each writes under the run folder unless told otherwise, and goes on with a resumed run."""
    record = run.record() if is_global_zero() else {}
    identity = record.get("id", "")
    built = []
    for name, factory in logger_factories(config).items():
        factory.offer(save_dir=str(run.path), trial_id=f"{run.path.name}-{identity[:8]}")
        factory.offer(id=identity, run_name=run.path.name)
        if factory.target is loggers.WandbLogger:
            factory.offer(name=run.path.name)
        try:
            logger = _build_mlflow(name, factory, run) if _is_mlflow(factory) else factory()
        except ModuleNotFoundError as error:
            raise SquadxlError(
                f"logger.{name} needs a package that is missing ({first_line(error)}). "
                "Install squadxl[wandb] or squadxl[mlflow] for those two."
            ) from error
        if not isinstance(logger, loggers.Logger):
            raise SquadxlError(f"logger.{name}._target_ must name a Lightning logger.")
        built.append(logger)
    return built


@contextmanager
def closing_loggers(built: list[loggers.Logger]) -> Iterator[None]:
    """Lightning leaves a W&B run open, and the next job of the process would write into it."""
    try:
        with _explaining_logger_errors():
            yield
    finally:
        for logger in built:
            if isinstance(logger, TensorBoardLogger):
                logger.close()
            if isinstance(logger, loggers.WandbLogger) and logger._experiment is not None:
                logger.experiment.finish(exit_code=int(sys.exception() is not None))


def start_logging(logger: loggers.Logger, run: RunFolder, examples: int) -> None:
    """On rank 0, once it is known where the run goes on from."""
    if isinstance(logger, TensorBoardLogger):
        logger.purge_after(examples)
    config = run.config()
    params = run.record()["choices"] | recipe(config)
    if not isinstance(logger, loggers.MLFlowLogger):
        logger.log_hyperparams(params)
    elif not logger.experiment.get_run(logger.run_id).data.params:  # it takes them only once
        # Its keys allow few characters, so the patterns of lr_scale go into one value.
        params = {key: value for key, value in params.items() if "optim.lr_scale" not in key}
        if scales := config["optim"].get("lr_scale"):
            params["optim.lr_scale"] = str(scales)
        logger.log_hyperparams({re.sub(r"[^\w./ -]", "_", k): v for k, v in params.items()})


@contextmanager
def _explaining_logger_errors() -> Iterator[None]:
    """A full disk under any logger, and whatever MLflow's store refuses."""
    store_log = logging.getLogger("mlflow.store.db.utils")
    store_log.addFilter(_has_no_traceback)  # it logs each error that it then raises
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        with explain_write_errors(Path(error.filename or "the logs")):
            raise
    except Exception as error:
        if not type(error).__module__.startswith(("mlflow", "sqlalchemy", "sqlite3")):
            raise
        raise SquadxlError(
            f"MLflow's store failed: {first_line(error)}\n"
            "Check its disk and its tracking_uri, or go on with another logger=."
        ) from error
    finally:
        store_log.removeFilter(_has_no_traceback)


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


def _is_mlflow(factory: Factory) -> bool:
    return loggers.MLFlowLogger in getattr(factory.target, "__mro__", ())


def _tracking_uri(factory: Factory) -> str:
    return str(factory.settings.get("tracking_uri") or os.environ.get("MLFLOW_TRACKING_URI", ""))


def _sqlite_file(uri: str) -> Path | None:
    path = uri.removeprefix(_SQLITE).partition("?")[0]
    return Path(path).absolute() if uri.startswith(_SQLITE) and path != ":memory:" else None


def _check_mlflow_store(factory: Factory) -> None:
    uri = _tracking_uri(factory)
    if database := _sqlite_file(uri):
        refused = database.is_dir()
    else:  # MLflow keeps a store in a folder only for those who opt in
        is_folder = uri.startswith("file:") or not re.match(r"[\w+-]{2,}:|databricks$", uri)
        allowed = os.environ.get("MLFLOW_ALLOW_FILE_STORE", "").lower() in ("true", "1")
        refused = is_folder and not allowed
    if refused:
        raise SquadxlError(
            f"{factory.key}.tracking_uri={uri or 'null'} stands for a folder, and MLflow needs a "
            "database or a server. Give one such as sqlite:///FOLDER/mlflow.db."
        )


def _build_mlflow(name: str, factory: Factory, run: RunFolder) -> loggers.MLFlowLogger:
    """A resumed run goes on in the database where it began, from any current folder."""
    record = run.record() if is_global_zero() else {}
    run_ids, databases = record.get("logger_runs", {}), record.get("mlflow_databases", {})
    uri = _tracking_uri(factory)
    with _explaining_logger_errors(), ExitStack() as stack:
        from mlflow import MlflowClient, MlflowException

        # MLflow exports its store, which would become that of this process's next run.
        stack.enter_context(patch.dict(os.environ))
        if database := _sqlite_file(uri):
            if name in run_ids and Path(databases.get(uri, "")).is_file():
                database = Path(databases[uri])
            databases[uri] = str(database)
            uri = f"{_SQLITE}{database}{''.join(uri.partition('?')[1:])}"
            factory.settings["tracking_uri"] = uri
            # Ranks and jobs would race to create the tables, and then the experiment.
            stack.enter_context(file_lock(database))
            if not database.exists():
                with atomic_file(database) as file:  # MLflow cannot finish a half-made one
                    MlflowClient(f"{_SQLITE}{file.name}")
        if name in run_ids:
            try:
                if MlflowClient(uri).get_run(run_ids[name]).info.lifecycle_stage == "active":
                    factory.offer(run_id=run_ids[name])
            except MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise
        logger: loggers.MLFlowLogger = factory()
        if is_global_zero():  # the store chooses the id
            if run_ids.get(name, logger.run_id) != logger.run_id:
                log.info("MLflow's store does not hold this run, so its curves go on in a new one.")
            run_ids[name] = logger.run_id
            run.update_record(logger_runs=run_ids, mlflow_databases=databases)
    return logger
