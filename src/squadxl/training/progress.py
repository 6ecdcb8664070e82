"""How far a run has come. It is saved with last.ckpt, so it holds plain values only."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Progress:
    updates: int = 0
    examples: int = 0
    seconds: float = 0.0  # of training and validation, over all starts
    nll_sum: float = 0.0  # since the last logged point
    nll_count: float = 0.0
    validations: list[dict[str, Any]] = field(default_factory=list)

    @property
    def best(self) -> dict[str, Any]:
        """By best-threshold F1, then NLL. Plain F1 would keep an early always-abstainer."""
        return max(self.validations, key=lambda each: (each["best_f1"], -(each["nll"] or 0)))

    @property
    def validated_at(self) -> int:
        return self.validations[-1]["updates"] if self.validations else 0
