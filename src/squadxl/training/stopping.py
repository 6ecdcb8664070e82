"""Turning SIGTERM and Ctrl-C into a stop at a safe point."""

import signal
import threading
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
        self._deferred = True
        self._earlier: dict[int, Any] = {}

    @contextmanager
    def listening(self) -> Iterator[None]:
        numbers = [signal.SIGTERM, signal.SIGINT]
        # submitit asks for a requeue with SIGUSR2; its handler is called once the run is saved.
        if hasattr(signal, "SIGUSR2") and callable(signal.getsignal(signal.SIGUSR2)):
            numbers.append(signal.SIGUSR2)
        if threading.current_thread() is threading.main_thread():
            self._earlier = {number: signal.getsignal(number) for number in numbers}
        self.take_signals()
        try:
            self.allow()  # a launcher may hand more jobs to a process that was told to stop
            yield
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
        # Only the first counts: Ctrl-C reaches a worker both directly and through its launcher.
        if not self.number:
            self.number = number
            if not self._deferred:
                raise Stopped(number)


STOP = StopRequest()  # signals belong to the whole process


def note_signals() -> None:
    """For a process that waits for jobs: a signal stops the next job, not the process."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, STOP.on_signal)
