"""Which devices a run uses on this machine, and in what precision."""

from dataclasses import dataclass

import torch

from squadxl.errors import SquadxlError
from squadxl.hardware import fastest_precision, has_fast_bf16
from squadxl.training.settings import TrainerSettings
from squadxl.training.world import World


@dataclass(frozen=True)
class Placement:
    device_type: str
    indices: list[int]  # one for each process on this machine
    precision: str

    def device(self, world: World) -> torch.device:
        if self.device_type == "cpu":
            return torch.device("cpu")
        return torch.device("cuda", self.indices[world.local_rank])


def place(trainer: TrainerSettings, world: World) -> Placement:
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    on_gpu = trainer.accelerator in ("cuda", "gpu") or (trainer.accelerator == "auto" and gpus > 0)
    device_type = "cuda" if on_gpu else "cpu"
    if on_gpu and not gpus:
        raise SquadxlError(
            f"trainer.accelerator={trainer.accelerator}, but torch finds no CUDA device. "
            "Install a CUDA build of torch, or use trainer.accelerator=cpu."
        )
    if isinstance(trainer.devices, list):
        indices = trainer.devices
    elif trainer.devices in ("auto", -1, 1) and world.size > 1:
        indices = list(range(world.local_size))
    elif isinstance(trainer.devices, str) or trainer.devices == -1:
        indices = list(range(gpus if on_gpu else 1))
    else:
        indices = list(range(trainer.devices))
    if on_gpu and max(indices) >= gpus:
        raise SquadxlError(
            f"trainer.devices={trainer.devices} needs GPU number {max(indices)}, and this process "
            f"sees {gpus}. Ask for fewer, or let every task see all of its node's GPUs."
        )
    if world.size > 1 and len(indices) != world.local_size:
        raise SquadxlError(
            f"trainer.devices={trainer.devices}, but the launcher started {world.local_size} "
            "processes on this node. Make them agree, or use trainer.devices=auto."
        )
    if trainer.num_nodes not in (1, world.size // world.local_size):
        raise SquadxlError(
            f"trainer.num_nodes={trainer.num_nodes}, but {world.size // world.local_size} was "
            "started. Start several nodes with torchrun or srun."
        )
    return Placement(device_type, indices, _precision(trainer.precision, device_type))


def _precision(asked: str, device_type: str) -> str:
    if asked == "auto":
        return fastest_precision(device_type)
    runs = {"32-true": True, "16-mixed": device_type == "cuda"}
    if not runs.get(asked, has_fast_bf16(device_type)):
        raise SquadxlError(
            f"trainer.precision={asked} has no hardware support on this {device_type.upper()} "
            "device. Use trainer.precision=auto."
        )
    return asked
