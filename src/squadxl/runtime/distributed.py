"""The ranks of one run: Lightning's cluster environments, and collectives on Python values.

The process group opens before the Trainer does, because rank 0 alone sees the run folder and has
to tell the others whether there is anything to do.
"""

import os
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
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

from squadxl.errors import SquadxlError, log

_Value = TypeVar("_Value")
_SHELL_JOBS = ("bash", "interactive")  # as in Lightning: srun --pty bash, and salloc
_QUIET_SECONDS = 20  # of waiting for ranks, which import torch first


def cluster_environment() -> ClusterEnvironment:
    """As torchrun or srun set it, or else that of one process."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and "LOCAL_WORLD_SIZE" in os.environ:
        return TorchElasticEnvironment()
    # Set for the tasks of srun, and not for the batch script that calls it.
    if int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        is_the_task = os.environ.get("SLURM_TASK_PID") == str(os.getpid())
        if is_the_task or os.environ.get("SLURM_JOB_NAME") not in _SHELL_JOBS:
            return _SrunStep()
        if int(os.environ.get("SLURM_PROCID", 0)):  # a shell is only ever task 0
            raise SquadxlError(
                f"A SLURM job named {os.environ['SLURM_JOB_NAME']} counts as a shell, whose tasks "
                "are no ranks. Name it, as in SLURM_JOB_NAME=train srun squadxl train."
            )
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
    if world_size() > local_world_size():
        _require_reachable(environment.main_address)
    _join_ranks(backend, f"{environment.main_address}:{environment.main_port}")
    yield
    dist.destroy_process_group()


def _require_reachable(main_address: str) -> None:
    """Gloo listens on the host name's address, which Debian and Ubuntu set to 127.0.1.1."""
    if "GLOO_SOCKET_IFNAME" in os.environ or main_address.startswith(("127.", "localhost", "::1")):
        return
    try:
        address = socket.gethostbyname(socket.gethostname())
    except OSError:
        address = "127.0.0.1"  # as gloo does
    if address.startswith("127."):
        names = ", ".join(name for _, name in socket.if_nameindex() if name != "lo")
        raise SquadxlError(
            f"This node's name stands for {address}, where other nodes cannot reach it. "
            f"Set GLOO_SOCKET_IFNAME on each node to its network interface; this one has {names}."
        )


def _join_ranks(backend: str, address: str) -> None:
    """In a thread, since Python handles no signal while torch waits."""
    joined: Future[None] = Future()

    def join() -> None:
        try:
            dist.init_process_group(backend, rank=global_rank(), world_size=world_size())
            joined.set_result(None)
        except BaseException as error:
            joined.set_exception(error)

    threading.Thread(target=join, daemon=True).start()
    if not wait([joined], _QUIET_SECONDS).done:
        log.info(
            f"Rank {global_rank()} is waiting for all {world_size()} ranks to meet at {address}. "
            "In a shell that srun started, unset SLURM_STEP_NUM_TASKS to train alone. Ctrl-C stops."
        )
    joined.result()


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
