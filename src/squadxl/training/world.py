"""The processes that train one run together, and what they tell each other on the CPU."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
import torch.distributed as dist
from pytorch_lightning.plugins.environments import ClusterEnvironment, SLURMEnvironment

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class World:
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1
    address: str = "127.0.0.1"
    port: int = 0

    @classmethod
    def from_environment(cls) -> "World":
        """As torchrun, srun or our own launcher set it; else a world of one."""
        env = os.environ
        if int(env.get("WORLD_SIZE", 1)) > 1 and "LOCAL_WORLD_SIZE" in env:
            names = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
            rank, size, local_rank, local_size = (int(env[name]) for name in names)
            return cls(
                rank, size, local_rank, local_size, env["MASTER_ADDR"], int(env["MASTER_PORT"])
            )
        # Set for the tasks of srun, and not for the batch script that calls it.
        if (size := int(env.get("SLURM_STEP_NUM_TASKS", 1))) > 1:
            first_node = SLURMEnvironment.resolve_root_node_address(env["SLURM_NODELIST"])
            return cls(
                rank=int(env["SLURM_PROCID"]),
                size=size,
                local_rank=int(env["SLURM_LOCALID"]),
                local_size=size // int(env["SLURM_STEP_NUM_NODES"]),
                address=env.get("MASTER_ADDR", first_node),
                port=int(env.get("MASTER_PORT", 15_000 + int(env["SLURM_JOB_ID"]) % 10_000)),
            )
        return cls()

    @property
    def leads(self) -> bool:
        """Only the leader reads and writes the run folder."""
        return self.rank == 0

    @contextmanager
    def joined(self, device: torch.device) -> Iterator[None]:
        if self.size == 1:
            yield
            return
        if device.type == "cuda":
            torch.cuda.set_device(device)
        os.environ.update(MASTER_ADDR=self.address, MASTER_PORT=str(self.port))
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        dist.init_process_group(backend, rank=self.rank, world_size=self.size)
        yield
        dist.destroy_process_group()

    def add_up(self, values: list[float]) -> list[float]:
        if self.size == 1:
            return values
        total = torch.tensor(values, dtype=torch.float64)
        dist.all_reduce(total)
        return total.tolist()

    def wait_for_all(self) -> None:
        self.add_up([0.0])

    def gather(self, value: _Value) -> list[_Value]:
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def from_leader(self, value: _Value) -> _Value:
        box = [value]
        if self.size > 1:
            dist.broadcast_object_list(box)
        return box[0]


class WorldEnvironment(ClusterEnvironment):
    """Tells Lightning that the processes exist, so that it starts none and guesses nothing."""

    def __init__(self, world: World) -> None:
        self.world = world

    @property
    def creates_processes_externally(self) -> bool:
        return True

    @property
    def main_address(self) -> str:
        return self.world.address

    @property
    def main_port(self) -> int:
        return self.world.port

    @staticmethod
    def detect() -> bool:
        return False

    def world_size(self) -> int:
        return self.world.size

    def global_rank(self) -> int:
        return self.world.rank

    def local_rank(self) -> int:
        return self.world.local_rank

    def node_rank(self) -> int:
        return self.world.rank // self.world.local_size

    def set_world_size(self, size: int) -> None:
        """Fixed by the launcher."""

    def set_global_rank(self, rank: int) -> None:
        """Fixed by the launcher."""
