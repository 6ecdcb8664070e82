"""The hardware's features and precisions, and allocator settings for speed."""

import ctypes
import mmap
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch

from squadxl.errors import SquadxlError, first_line, log, quote

DTYPES = {"32-true": torch.float32, "bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}

_ISAS_WITHOUT_BF16 = ("SSE41", "AVX", "AVX2", "AVX2_VNNI", "AVX512_CORE", "AVX512_CORE_VNNI")
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_HUGE_HEAP = 2**30  # bytes. Untouched, they take up no memory


def cpu_features() -> frozenset[str]:
    """The processor's instruction sets, as Linux names them. Empty on other systems."""
    return frozenset((_cpuinfo().get("flags") or _cpuinfo().get("Features", "")).split())


def cpu_name() -> str:
    return _cpuinfo().get("model name") or platform.processor() or platform.machine()


@cache
def _cpuinfo() -> dict[str, str]:
    path = Path("/proc/cpuinfo")
    first_core = path.read_text().partition("\n\n")[0] if path.exists() else ""
    pairs = (line.partition(":") for line in first_core.splitlines())
    return {key.strip(): value.strip() for key, _, value in pairs}


def has_fast_bf16(device_type: str, gpus: Sequence[int] = (0,)) -> bool:
    """True where bf16 runs in hardware. Emulated, it is many times slower than fp32."""
    if device_type == "cuda":
        return all(torch.cuda.get_device_capability(index)[0] >= 8 for index in gpus)
    cap = os.environ.get("ONEDNN_MAX_CPU_ISA", os.environ.get("DNNL_MAX_CPU_ISA", ""))
    if device_type != "cpu" or cap.upper() in _ISAS_WITHOUT_BF16:
        return False
    return bool(cpu_features() & {"avx512_bf16", "amx_bf16"})


def fastest_precision(device_type: str, gpus: Sequence[int] = (0,)) -> str:
    if has_fast_bf16(device_type, gpus):
        return "bf16-mixed"
    return "16-mixed" if device_type == "cuda" else "32-true"


def has_nvidia_gpu() -> bool:
    """Whatever torch's build. Linux's driver lists its GPUs; Windows and WSL have only its tool."""
    if any(Path("/proc/driver/nvidia/gpus").glob("*")) or Path("/dev/nvidiactl").exists():
        return True
    if not (tool := shutil.which("nvidia-smi")):
        return False
    with suppress(OSError, subprocess.TimeoutExpired):
        return b"GPU 0" in subprocess.run([tool, "-L"], capture_output=True, timeout=10).stdout
    return False


def unsupported_gpu(indices: Iterable[int]) -> str | None:
    """What is wrong and what to do, if torch has no kernels for one of these cards.

    `torch.cuda.is_available()` is true for such a card, and its first kernel crashes.
    """
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    for index in indices if built else ():  # ROCm's builds have other names
        card = torch.cuda.get_device_capability(index)
        # Machine code runs on later cards of its own major version, and PTX on all later ones.
        if not any(
            (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
            for kind, major, minor in built
        ):
            return (
                f"torch {torch.__version__} has no kernels for GPU {index}, the "
                f"{torch.cuda.get_device_name(index)} (sm_{card[0]}{card[1]}). Install a build "
                "that has: torch==2.6.0 for cards from before 2018, or the latest for new ones."
            )
    return None


def choose_device(name: str) -> torch.device:
    """The device to answer on. "auto" is CUDA where torch can use it, and otherwise the CPU."""
    is_auto = name == "auto"
    if is_auto:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        if device.type == "cuda" and torch.cuda.is_available():
            allow_deterministic_cublas()
            if fault := unsupported_gpu([device.index or 0]):
                if not is_auto:
                    raise SquadxlError(fault)
                log.warning(f"{fault} Answering on the CPU.")
                return torch.device("cpu")
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, TypeError) as error:
        raise SquadxlError(
            f"The device {quote(name)} cannot be used ({first_line(error)}). Try cpu."
        ) from error


def allow_deterministic_cublas() -> None:
    """Call it before the process's first CUDA matmul: up to torch 2.9, only that one looks."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")


@contextmanager
def without_tf32(device_type: str) -> Iterator[None]:
    """Make fp32 mean fp32. cuDNN's default is to round it to TF32.

    The flags belong to the whole process, so this is for the commands and for training.
    """
    changed: list[Any] = []
    backends: list[Any] = [torch.backends.cuda.matmul, torch.backends.cudnn]
    for backend in backends if device_type == "cuda" else []:
        # Reading raises in a program that has chosen through `fp32_precision`. Its choice stands.
        with suppress(RuntimeError):
            if backend.allow_tf32:
                backend.allow_tf32 = False
                changed.append(backend)
    try:
        yield
    finally:
        for backend in changed:
            backend.allow_tf32 = True


def computing_in(precision: str, device_type: str) -> AbstractContextManager[object]:
    if precision == "32-true":
        return torch.autocast(device_type, enabled=False)
    return torch.autocast(device_type, dtype=DTYPES[precision])


def keep_freed_memory() -> None:
    """Stop glibc from returning each step's tensors to the kernel, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        _ask_for_huge_pages(libc)


def release_freed_memory() -> None:
    """Undo `keep_freed_memory`, with glibc's default settings."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 2**16)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**17)
        libc.malloc_trim(0)


def _ask_for_huge_pages(libc: ctypes.CDLL) -> None:
    """For the heap's next growth. An LSTM's step reads from more small pages than the TLB holds."""
    size = ctypes.c_size_t(_HUGE_HEAP)
    libc.valloc.restype = ctypes.c_void_p
    if block := ctypes.c_void_p(libc.valloc(size)):
        libc.madvise(block, size, getattr(mmap, "MADV_HUGEPAGE", mmap.MADV_NORMAL))
        libc.free(block)


def set_onednn_cache_size() -> None:
    """oneDNN compiles a matmul for each shape, and by default caches fewer than a run uses.

    Call this before the first matmul, when oneDNN and torch read these variables.
    """
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "8192")
