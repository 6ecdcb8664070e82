"""A TensorBoard event file, written as it goes.

torch's SummaryWriter uses a thread, where a full disk is a traceback and a kill loses points.
"""

import io
import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from squadxl.files import explain_write_errors


class EventFile:
    def __init__(self, folder: Path, first_step: int) -> None:
        """TensorBoard drops what earlier files of this folder hold from `first_step` on."""
        self.path = folder / f"events.out.tfevents.{time.time():.6f}"
        self._append(Event(file_version="brain.Event:2"))
        self._append(Event(step=first_step, session_log=SessionLog(status=SessionLog.START)))

    def add(self, summary: Summary, step: int = 0) -> None:
        self._append(Event(step=step, summary=summary))

    def _append(self, event: Event) -> None:
        event.wall_time = time.time()
        record = io.BytesIO()
        RecordWriter(record).write(event.SerializeToString())
        with explain_write_errors(self.path), self.path.open("ab") as file:
            file.write(record.getvalue())
