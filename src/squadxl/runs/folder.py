"""A run's folder: its files, its status, and the rule of one writer. It needs no torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import yaml
from filelock import FileLock, Timeout

from squadxl.errors import SquadxlError, first_line
from squadxl.files.atomic import explain_write_errors, remove_partial_files, write_json, write_text
from squadxl.files.guard import refuse_existing
from squadxl.runs.formats import check_stamp, damaged, read_json, stamp
from squadxl.runs.migrations import migrate_config

Status = Literal["running", "finished", "stopped", "failed", "duplicate"]
HUB = "hf:"
EXPORT_CONFIG = "squadxl.json"
SCORE_FILES = ("metrics.json", "predictions.json", "questions.jsonl")
_WRITTEN_FIRST = ("config.yaml", "data_problems.json", "traceback.txt")
_WRITTEN = (
    *_WRITTEN_FIRST,
    *(f"{split}{name}" for split in ("", "test/", "tests/*/") for name in SCORE_FILES),
    *("validations.json", "checkpoints/best.ckpt", "checkpoints/last.ckpt"),
)


class RunInUse(SquadxlError):
    pass


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def best(self) -> Path:
        return self.path / "checkpoints" / "best.ckpt"

    @property
    def last(self) -> Path:
        return self.path / "checkpoints" / "last.ckpt"

    @property
    def traceback(self) -> Path:
        return self.path / "traceback.txt"

    def record(self) -> dict[str, Any]:
        """run.json: the status, and what produced the run. Empty where no run has begun."""
        path = self.path / "run.json"
        return check_stamp(read_json(path), "run", path) if path.exists() else {}

    def own_files(self) -> list[Path]:
        """Those in the folder that a run would write over."""
        return [path for pattern in _WRITTEN for path in self.path.glob(pattern)]

    def refuse_foreign_files(self) -> None:
        """Before its first checkpoint, a run has written only a few of its files."""
        written = _WRITTEN_FIRST if self.record() else ()
        refuse_existing(path for path in self.own_files() if path.name not in written)

    def update_record(self, **fields: object) -> None:
        if not self.record():  # a run's first write, from which on those files are its own
            self.refuse_foreign_files()
        write_json(self.path / "run.json", {**stamp("run"), **self.record(), **fields})

    def set_status(self, status: Status, message: str = "") -> None:
        self.update_record(status=status, message=message)

    def status(self) -> Status | None:
        status: Status | None = self.record().get("status")
        # A killed process has no chance to say so, but it lets go of the lock.
        return "stopped" if status == "running" and not self.in_use() else status

    def config(self) -> dict[str, Any]:
        path = self.path / "config.yaml"
        try:
            content = path.read_bytes()
            config = dict(yaml.safe_load(content))
        except (OSError, yaml.YAMLError, TypeError, ValueError) as error:
            raise damaged(path, first_line(error)) from error
        whole = all(isinstance(config.get(key), dict) for key in ("data", "dropout", "model"))
        if not (whole and content.endswith(b"\n")):
            raise damaged(path, "it is cut off")
        return migrate_config(config, self.record())

    def write_config(self, config: dict[str, Any]) -> None:
        write_text(self.path / "config.yaml", yaml.safe_dump(config, sort_keys=False))

    def metrics(self) -> dict[str, Any]:
        return dict(read_json(self.path / "metrics.json"))

    def test_metrics(self) -> dict[str, dict[str, Any]]:
        """By the split's folder: "test" or "tests/NAME"."""
        paths = sorted(
            [*self.path.glob("test/metrics.json"), *self.path.glob("tests/*/metrics.json")]
        )
        return {path.parent.relative_to(self.path).as_posix(): read_json(path) for path in paths}

    def has_checkpoint(self) -> bool:
        """Or has finished. Only then are its settings pinned."""
        return self.last.exists() or self.best.exists() or self.record().get("status") == "finished"

    def in_use(self) -> bool:
        try:
            with self._lock():
                return False
        except Timeout:
            return True
        except OSError:  # someone else's folder, or a read-only copy
            return False

    @contextmanager
    def write_lock(self) -> Iterator[None]:
        lock = self._lock()
        with explain_write_errors(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(timeout=0.5)  # long enough to outlast a passing look by in_use
            except Timeout:
                raise RunInUse(
                    f"Another process is writing {self.path}. "
                    "Wait for it, or choose another hydra.run.dir."
                ) from None
        try:
            yield
        finally:
            lock.release()

    def clear_partial_files(self) -> None:
        for folder in (self.path, *self.last.parent.glob("**/")):
            remove_partial_files(folder)

    def _lock(self) -> FileLock:
        return FileLock(self.path / ".lock", timeout=0)


def runs_in(sweep: Path) -> list[RunFolder]:
    return [RunFolder(path.parent) for path in sorted(sweep.glob("*/run.json"))]


def is_export(path: Path) -> bool:
    return (path / EXPORT_CONFIG).exists()


def is_hub_model(path: Path) -> bool:
    """Whether it is hf:NAME, which may stand wherever a run does."""
    return str(path).startswith(HUB)
