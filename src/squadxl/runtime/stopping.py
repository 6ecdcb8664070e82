"""Turning SIGTERM and Ctrl-C into a stop at a safe point."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

SECONDS_TO_SAVE = 120


class Stopped(BaseException):
    """Not an Exception, so that a sweep does not take it for one failed job and go on."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number

    @property
    def exit_status(self) -> int:
        return 128 + self.number


class StopRequest:
    """A signal raises Stopped at once, unless there is unsaved work: then it is only noted."""

    def __init__(self) -> None:
        self.number = 0
        self._requeue = False
        self._deferred = True
        self._earlier: dict[int, Any] = {}

    @contextmanager
    def listening(self) -> Iterator[None]:
        numbers = [signal.SIGTERM, signal.SIGINT]
        if _under_submitit():
            numbers.append(signal.SIGUSR2)
        if threading.current_thread() is threading.main_thread():
            self._earlier = {number: signal.getsignal(number) for number in numbers}
        self.take_signals()
        try:
            self.allow()  # a launcher may hand more jobs to a process that was told to stop
            yield
        except Stopped as stopped:
            self.defer()
            if stopped.number == signal.SIGTERM and _under_submitit():
                self._wait_for_requeue()
            raise
        finally:
            self.defer()
            while self._earlier:
                signal.signal(*self._earlier.popitem())

    def take_signals(self) -> None:
        """Also called once Lightning has put in its own handler, which would exit with 0."""
        for number in self._earlier:
            signal.signal(number, self.on_signal)

    def defer(self) -> None:
        self._deferred = True

    def allow(self) -> None:
        self._deferred = False
        if self.number:
            raise Stopped(self.number)

    def on_signal(self, number: int, frame: object) -> None:
        self._requeue |= number not in (signal.SIGTERM, signal.SIGINT)
        # Only the first counts: Ctrl-C reaches a worker both directly and through its launcher.
        if not self.number:
            self.number = number
            if not self._deferred:
                raise Stopped(number)

    def requeue_if_asked(self) -> None:
        """Call submitit's own handler, now that the run is saved. On rank 0 it does not return."""
        if self._requeue:
            signal.raise_signal(signal.SIGUSR2)
            time.sleep(SECONDS_TO_SAVE)  # if another rank exited, SLURM would end rank 0 with it

    def reset(self) -> None:
        self.number, self._requeue = 0, False

    def _wait_for_requeue(self) -> None:
        """Pre-emption sends SIGUSR2 after SIGTERM. A cancelled job is killed while it waits."""
        deadline = time.monotonic() + SECONDS_TO_SAVE
        while not self._requeue and time.monotonic() < deadline:
            time.sleep(0.05)


def _under_submitit() -> bool:
    """It asks for a requeue with SIGUSR2."""
    return "SUBMITIT_EXECUTOR" in os.environ and callable(signal.getsignal(signal.SIGUSR2))


STOP = StopRequest()  # signals belong to the whole process


def note_signals() -> None:
    """For a process that waits for jobs: a signal stops the next job, not the process."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, STOP.on_signal)
