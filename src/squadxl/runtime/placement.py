"""Which devices a run uses on this machine, and in what precision."""

import os
from dataclasses import dataclass

import torch

from squadxl.errors import SquadxlError, log
from squadxl.runtime.distributed import cluster_environment, local_world_size, world_size
from squadxl.runtime.hardware import (
    allow_deterministic_cublas,
    fastest_precision,
    has_fast_bf16,
    has_nvidia_gpu,
    unsupported_gpu,
)

# Below this a GPU finishes each operation before the host has sent the next.
_BUSY_EXAMPLES = 32
_MOST_WORKERS = 4


@dataclass(frozen=True)
class Placement:
    device_type: str
    indices: list[int]  # one for each process on this machine
    precision: str
    gpu_fault: str | None = None  # why it is on the CPU of a machine where torch sees a GPU

    @property
    def device(self) -> torch.device:
        """The device of this rank."""
        if self.device_type == "cpu":
            return torch.device("cpu")
        rank = cluster_environment().local_rank() if world_size() > 1 else 0
        return torch.device("cuda", self.indices[rank])

    @property
    def ranks(self) -> int:
        """The number of ranks over all nodes, whether they have been started yet or not."""
        return max(world_size(), len(self.indices))

    def workers(self, asked: int | str) -> int:
        """For `data.workers`. Only a GPU leaves cores free for them."""
        if not hasattr(os, "fork") and asked not in (0, "auto"):
            raise SquadxlError("data.workers needs fork, which this system lacks. Leave it out.")
        if isinstance(asked, int):
            return asked
        if self.device_type == "cpu" or not hasattr(os, "sched_getaffinity"):
            return 0
        # torchrun gives each rank one thread whatever the cores; joblib gives a job its share.
        here = local_world_size()
        cores = len(os.sched_getaffinity(0)) // here if here > 1 else torch.get_num_threads()
        if here > 1:  # srun may have bound this task to its share already
            cores = int(os.environ.get("SLURM_CPUS_PER_TASK", cores))
        return min(max(cores - 1, 0), _MOST_WORKERS)


def place(
    accelerator: str,
    devices: int | str | list[int],
    nodes: int,
    precision: str,
    given: list[int] | None = None,
) -> Placement:
    """From the `trainer` config. `given` are devices that a sweep or a launcher has chosen."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    on_gpu = accelerator in ("cuda", "gpu") or (accelerator == "auto" and gpus > 0)
    device_type = "cuda" if on_gpu else "cpu"
    started, here = world_size(), local_world_size()
    if on_gpu and not gpus:
        raise SquadxlError(
            f"trainer.accelerator={accelerator}, but torch finds no CUDA device. "
            "Install a CUDA build of torch, or use trainer.accelerator=cpu."
        )
    if isinstance(devices, list):
        indices = devices
    elif devices in ("auto", -1, 1) and started > 1:
        indices = list(range(here))
    elif isinstance(devices, str) or devices == -1:
        indices = list(range(gpus if on_gpu else 1))
    else:
        indices = list(range(devices))
    if on_gpu and max(indices) >= gpus:
        raise SquadxlError(
            f"trainer.devices={devices} needs GPU number {max(indices)}, and this process "
            f"sees {gpus}. Ask for fewer, or let every task see all of its node's GPUs."
        )
    if started > 1 and len(indices) != here:
        raise SquadxlError(
            f"trainer.devices={devices}, but the launcher started {here} "
            "processes on this node. Make them agree, or use trainer.devices=auto."
        )
    if nodes not in (1, started // here):
        raise SquadxlError(
            f"trainer.num_nodes={nodes}, but {started // here} was "
            "started. Start several nodes with torchrun or srun."
        )
    indices = indices if given is None else given
    if on_gpu and (fault := unsupported_gpu(indices)):
        if accelerator != "auto" or len(indices) > 1:
            raise SquadxlError(fault)
        return Placement("cpu", [0], _precision(precision, "cpu", []), fault)
    if on_gpu:
        allow_deterministic_cublas()
    return Placement(device_type, indices, _precision(precision, device_type, indices))


def warn_of_idle_gpus(placement: Placement, accelerator: str, batch_size: int) -> None:
    if placement.gpu_fault:
        log.warning(f"{placement.gpu_fault} This run is on the CPU; trainer=cpu silences this.")
    elif placement.device_type == "cpu":
        if accelerator == "auto" and has_nvidia_gpu():
            log.warning(
                "this machine has an NVIDIA GPU that torch cannot use, so the run is on "
                f"the CPU. torch is {torch.__version__}: install a CUDA build that suits the "
                "driver, and check CUDA_VISIBLE_DEVICES. trainer=cpu silences this."
            )
    elif (each := batch_size // placement.ranks) < _BUSY_EXAMPLES:
        log.warning(
            f"data.batch_size={batch_size} is shared among {placement.ranks} GPU(s), and "
            f"{each} examples do not keep one busy. Use experiment=large_batch, a larger "
            "data.batch_size or fewer devices."
        )


def _precision(asked: str, device_type: str, indices: list[int]) -> str:
    if asked == "auto":
        return fastest_precision(device_type, indices)
    supported = {"32-true": True, "16-mixed": device_type == "cuda"}
    if not supported.get(asked, has_fast_bf16(device_type, indices)):
        raise SquadxlError(
            f"trainer.precision={asked} has no hardware support on this {device_type.upper()} "
            "device. Use trainer.precision=auto."
        )
    return asked
