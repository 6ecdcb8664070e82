"""Masked softmax, and checks that refuse masks and match levels that an operation would misread.

Values are looked at only in eager code on the CPU: anywhere else, looking would stall the device.
"""

import torch
from torch import Tensor

from squadxl.errors import SquadxlError
from squadxl.ops.relations import MATCH_LEVELS


def mask_logits(logits: Tensor, mask: Tensor) -> Tensor:
    """Fill padding with half the dtype's minimum, so that adding to it cannot overflow."""
    return torch.where(mask, logits, torch.finfo(logits.dtype).min / 2)


def masked_softmax(scores: Tensor, mask: Tensor, dim: int) -> Tensor:
    """Weights over the real positions; all zero where there is none."""
    return mask_logits(scores, mask).softmax(dim) * mask


def checked_mask(mask: Tensor, states: Tensor, *, holes: bool) -> Tensor:
    """As bool. Without `holes`, each row's real tokens must come first."""
    if mask.is_floating_point() or mask.shape != states.shape[:2]:
        raise SquadxlError(
            f"The mask must be bool and of shape {list(states.shape[:2])}, as the states are, "
            f"not {mask.dtype} of shape {list(mask.shape)}. True is a real token."
        )
    mask = mask.bool()
    if not holes and _can_read_values(mask) and (mask[:, 1:] > mask[:, :-1]).any():
        raise SquadxlError("The mask has a hole. Put each row's real tokens before its padding.")
    return mask


def check_match_levels(levels: Tensor) -> None:
    if _can_read_values(levels) and levels.numel():
        least, most = map(int, levels.aminmax())
        if least < 0 or most >= MATCH_LEVELS:
            raise SquadxlError(
                f"A match level runs from 0 to {MATCH_LEVELS - 1}, not from {least} to {most}. "
                "Clamp the levels to that range."
            )


def _can_read_values(tensor: Tensor) -> bool:
    return not torch.compiler.is_compiling() and tensor.is_cpu
