"""Working ahead of the training loop in forked processes.

A DataLoader's workers would crash inside joblib's, and end the run when a signal kills them. These
hold nothing that the run needs: where one fails or dies, its items are made in the caller.
"""

import gc
import os
import pickle
import signal
import socket
import warnings
from collections.abc import Callable
from contextlib import suppress
from io import BufferedReader
from typing import Generic, TypeVar

import torch

_Item = TypeVar("_Item")
_BUFFER_BYTES = 2**22  # a worker is at most this far ahead; the system may allow less


class Prefetcher(Generic[_Item]):
    """`prefetcher(n)` is `make(n)`, which must be a function of n alone. It expects n to count up.

    Args:
        make: Makes item n, which must pickle.
        stop: One past the last n.
        workers: How many processes share the items. With 0, each is made when it is asked for.
    """

    def __init__(self, make: Callable[[int], _Item], stop: int, workers: int) -> None:
        self.make, self.stop, self.workers = make, stop, workers
        self._started: list[tuple[int, BufferedReader]] = []  # each worker's process and output
        self._first = self._next = 0

    def __call__(self, index: int) -> _Item:
        if not self.workers:
            return self.make(index)
        if not self._started or index != self._next:
            self.close()
            self._first = index
            try:
                for first in range(index, index + self.workers):
                    self._started.append(self._fork(first))
            except OSError:  # no memory or processes to spare
                self.close()
                self.workers = 0
                return self.make(index)
        self._next = index + 1
        _, output = self._started[(index - self._first) % self.workers]
        try:
            return pickle.load(output)
        except (EOFError, OSError, pickle.UnpicklingError):
            pass
        return self.make(index)  # which raises the worker's error here, if it had one

    def close(self) -> None:
        while self._started:
            process, output = self._started.pop()
            output.close()
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(process, signal.SIGKILL)
                os.waitpid(process, 0)

    def _fork(self, first: int) -> tuple[int, BufferedReader]:
        ours, theirs = socket.socketpair()
        theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        with ours, theirs, warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of threads, which it never uses
            if process := os.fork():
                return process, ours.makefile("rb")
            try:
                gc.freeze()  # collecting the parent's tensors would call into CUDA
                torch.set_num_threads(1)
                for number in (signal.SIGINT, signal.SIGTERM):
                    signal.signal(number, signal.SIG_DFL)
                ours.close()  # so that a write fails once the parent has gone
                for _, output in self._started:
                    output.close()
                for index in range(first, self.stop, self.workers):
                    theirs.sendall(pickle.dumps(self.make(index), pickle.HIGHEST_PROTOCOL))
            finally:
                os._exit(0)
