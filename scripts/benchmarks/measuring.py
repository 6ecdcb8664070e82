"""What the benchmarks share: a fresh process for each measurement, a yardstick, and the table."""

import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch

from squadxl.runtime.hardware import DTYPES, fastest_precision


def in_fresh_process(measure: Callable[..., Any], *arguments: object) -> Any:
    """Peak memory only ever rises, so each measurement needs a process of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def peak_matmul_throughput(
    device: torch.device | str = "cpu", precision: str | None = None
) -> float:
    """FLOP/s of a large product, by default in the precision that training would choose."""
    kind = torch.device(device).type
    size, dtype = 8192 if kind == "cuda" else 2048, DTYPES[precision or fastest_precision(kind)]
    matrix, seconds = torch.randn(size, size, dtype=dtype, device=device), []
    while sum(seconds) < 2:
        began = time.perf_counter()
        (matrix @ matrix)[0, 0].item()  # waits for a GPU
        seconds.append(time.perf_counter() - began)
    return 2 * size**3 / statistics.median(seconds)


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 2**20 if sys.platform == "darwin" else peak / 2**10


def print_header(*columns: str) -> None:
    print()
    print_row(columns)
    print_row(["---"] * len(columns))


def print_row(cells: Sequence[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
