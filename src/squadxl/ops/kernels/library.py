"""Compiling the kernels for this processor, once, and calling them."""

import ctypes
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from squadxl.errors import SquadxlError, first_line, log
from squadxl.files.atomic import write_bytes
from squadxl.runtime.hardware import cpu_features, cpu_name

_SOURCES = Path(__file__).parent
_TYPES = {torch.float32: "float", torch.bfloat16: "bfloat16"}
_FLAGS = ["-std=c++17", "-O3", "-march=native", "-fopenmp", "-ffp-contract=fast", "-fno-math-errno"]
_MOST_THREADS = 4  # each thread packs its own copy of the weight and sums its own gradient


def can_run(tensor: Tensor) -> bool:
    """Whether the kernels can take this tensor, and what autocast will make of it."""
    if torch.compiler.is_compiling() or not tensor.is_cpu or tensor.dtype not in _TYPES:
        return False
    if torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu") not in _TYPES:
        return False
    return os.environ.get("SQUADXL_KERNELS") != "0" and load() is not None


def beats_torch_matmul(tensor: Tensor) -> bool:
    """Whether the kernels that are mostly large matmuls should take this tensor."""
    return can_run(tensor) and torch.get_num_threads() <= _MOST_THREADS and _is_plain_x86()


@cache
def _is_plain_x86() -> bool:
    """Their matmuls are written for AVX2 and AVX-512, and cannot use matrix units."""
    return "avx2" in cpu_features() and "amx_bf16" not in cpu_features()


def call(name: str, dtype: torch.dtype, *fields: Tensor | int | None) -> None:
    """`fields` are those of the kernel's struct, in its order."""
    words = [_address(field) if isinstance(field, Tensor) else field or 0 for field in fields]
    kernel = getattr(load(), f"{name}_{_TYPES[dtype]}")
    if not kernel((ctypes.c_int64 * len(words))(*words), ctypes.c_int64(len(words))) & 0xFF:
        raise TypeError(f"{name} does not have {len(words)} fields")


def check_shapes(kernel: str, **expected: tuple[Tensor, Sequence[int]]) -> None:
    """A kernel trusts its arguments, and would read or write past a tensor's end."""
    for name, (tensor, shape) in expected.items():
        if tensor.shape != tuple(shape):
            raise ValueError(
                f"The {kernel} kernel needs {name} of shape {list(shape)}, not {list(tensor.shape)}"
            )


def check_lengths(lengths: Tensor, states: Tensor) -> None:
    fits = states.ndim == 3 and lengths.shape == states.shape[:1] and lengths.dtype == torch.int64
    if not fits or not all(0 <= length <= states.shape[1] for length in lengths.tolist()):
        raise ValueError(
            f"The mask does not fit states of shape {list(states.shape)}: each row of "
            "[rows, tokens, width] needs an int64 length, from 0 to the tokens"
        )


def add_parts(sums: Tensor) -> Tensor:
    """Sum the threads' partial gradients, in place in the first."""
    first, *others = sums.unbind()
    for other in others:
        first += other
    return first


def _address(tensor: Tensor) -> int:
    if not tensor.is_cpu or not tensor.is_contiguous():
        raise ValueError("A kernel was handed a non-contiguous tensor, or one on another device")
    return tensor.data_ptr()


@cache
def load() -> ctypes.CDLL | None:
    sources = sorted([*_SOURCES.glob("*.cpp"), *_SOURCES.glob("*.h")])
    command = [*shlex.split(os.environ.get("CXX") or "g++"), *_FLAGS, "-shared", "-fPIC"]
    # One home folder may serve several kinds of processor in a cluster.
    machine = [platform.machine(), platform.libc_ver(), cpu_name(), sorted(cpu_features())]
    key = [command, machine, [source.read_bytes() for source in sources]]
    name = f"kernels-{_digest(key)}.so"
    # Installing, updating or naming another compiler changes this name, and so tries again.
    failure = f"no-kernels-{_digest([key, _identify(command[0])])}.txt"
    with suppress(OSError):
        return ctypes.CDLL(str(_cache_dir() / name))
    with suppress(OSError):
        if (_cache_dir() / failure).exists():
            return None
    try:
        with tempfile.TemporaryDirectory() as scratch:
            built = Path(scratch) / name
            _compile([*command, *(str(unit) for unit in sources if unit.suffix == ".cpp")], built)
            with suppress(SquadxlError, OSError):  # a read-only home only costs a compile a start
                write_bytes(_cache_dir() / name, built.read_bytes())
                return ctypes.CDLL(str(_cache_dir() / name))
            return ctypes.CDLL(str(built))
    except OSError as error:
        again = "SQUADXL_KERNELS=0 silences this."
        if not isinstance(error, InterruptedError):
            with suppress(SquadxlError, OSError):
                write_bytes(_cache_dir() / failure, str(error).encode(errors="replace"))
                again = f"This is said once; delete {_cache_dir() / failure} to try again."
        log.info(
            f"The fast CPU kernels could not be built ({first_line(error)}), so the slower torch "
            f"layers run. Install g++ or name a compiler in CXX. {again}"
        )
        return None


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:20]


def _identify(program: str) -> tuple[str, int] | None:
    if found := shutil.which(program):
        return os.path.realpath(found), Path(found).stat().st_mtime_ns
    return None


def _compile(command: list[str], path: Path) -> None:
    if shutil.which(command[0]):
        log.info(
            "Compiling the CPU kernels for this machine. That takes about half a minute, once."
        )
    done = subprocess.run([*command, "-o", path], capture_output=True, text=True, errors="replace")
    if done.returncode < 0:
        raise InterruptedError(f"{command[0]} was stopped by signal {-done.returncode}")
    if done.returncode:
        raise OSError(done.stderr or f"{command[0]} failed")


def _cache_dir() -> Path:
    """Never the data cache: that may be someone else's, and this holds code."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "squadxl")
    try:
        folder = folder.expanduser()
    except RuntimeError as error:
        raise OSError("no home folder") from error
    return folder.absolute()
