"""The ranks of one run: Lightning's cluster environments, and collectives on Python values.

The process group opens before the Trainer does, because rank 0 alone sees the run folder and has
to tell the others whether there is anything to do.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
import torch.distributed as dist
from pytorch_lightning.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from pytorch_lightning.utilities import rank_zero_only

from squadxl.errors import SquadxlError

_Value = TypeVar("_Value")


def cluster_environment() -> ClusterEnvironment:
    """As torchrun or srun set it, or else that of one process."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and "LOCAL_WORLD_SIZE" in os.environ:
        return TorchElasticEnvironment()
    # Set for the tasks of srun, and not for the batch script that calls it.
    if int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        return _SrunStep()
    return LightningEnvironment()


class _SrunStep(SLURMEnvironment):
    """Counts the tasks of this srun step, which may be fewer than the job was given."""

    def __init__(self) -> None:
        super().__init__(auto_requeue=False)  # Lightning's requeue would skip our save

    def world_size(self) -> int:
        return int(os.environ["SLURM_STEP_NUM_TASKS"])

    def validate_settings(self, num_devices: int, num_nodes: int) -> None:
        """`place` has done so."""

    @staticmethod
    def _validate_srun_variables() -> None:
        """It would refuse `srun --ntasks`."""


def local_world_size() -> int:
    """The number of ranks that were started on this node."""
    environment = cluster_environment()
    if isinstance(environment, SLURMEnvironment):
        return environment.world_size() // int(os.environ["SLURM_STEP_NUM_NODES"])
    return int(os.environ["LOCAL_WORLD_SIZE"]) if world_size() > 1 else 1


def world_size() -> int:
    return cluster_environment().world_size()


def global_rank() -> int:
    return cluster_environment().global_rank()


def is_global_zero() -> bool:
    return global_rank() == 0


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    environment = cluster_environment()
    rank_zero_only.rank = environment.global_rank()  # type: ignore[attr-defined]
    if environment.world_size() == 1:
        if dist.is_available() and dist.is_initialized():
            raise SquadxlError("This process is in a process group already. Train in another.")
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    os.environ.update(MASTER_ADDR=environment.main_address, MASTER_PORT=str(environment.main_port))
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, rank=global_rank(), world_size=world_size())
    yield
    dist.destroy_process_group()


def all_reduce(values: list[float]) -> list[float]:
    """Sums over the ranks. Unlike the strategy's, it runs on the CPU and waits for no GPU."""
    if not _has_peers():
        return values
    total = torch.tensor(values, dtype=torch.float64)
    dist.all_reduce(total)
    return total.tolist()


def all_gather(value: _Value) -> list[_Value]:
    if not _has_peers():
        return [value]
    values = [value] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return values


def broadcast(value: _Value) -> _Value:
    box = [value]
    if _has_peers():
        dist.broadcast_object_list(box)
    return box[0]


def _has_peers() -> bool:
    return dist.is_available() and dist.is_initialized()
