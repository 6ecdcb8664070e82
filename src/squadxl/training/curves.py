"""What a run writes for TensorBoard. Every step is a count of examples seen."""

from pathlib import Path
from typing import Any

from tensorboard.plugins.hparams import summary_v2 as hparams
from torch.utils.tensorboard import summary

from squadxl.inference.evaluation import Evaluation
from squadxl.runs.recipe import flatten
from squadxl.training.events import EventFile

DEV_TAGS = {
    "dev/F1": "f1",
    "dev/EM": "exact",
    "dev/AvNA": "AvNA",
    "dev/NLL": "nll",
    "dev/forced_F1": "forced_f1",
    "dev/best_F1": "best_f1",
    "dev/HasAns_F1": "HasAns_f1",
    "dev/HasAns_EM": "HasAns_exact",
    "dev/abstain_rate": "abstain_rate",
}
# Every run writes the same settings, whatever its model, so that the table has no holes.
_CHOICES = ("model", "dropout", "embedding", "optim", "vectors", "data", "experiment")
_NUMBERS = (
    "dropout.p",
    "seed",
    "data.fraction",
    "data.batch_size",
    "optim.lr",
    "model.width",
    "model.depth",
    "model.dropout",
)
_SAMPLES = 8


class Curves:
    def __init__(self, folder: Path, examples: int) -> None:
        # Points that a killed run wrote after its last checkpoint are about to be written again.
        self.events = EventFile(folder, first_step=examples + 1)

    def add_settings(self, config: dict[str, Any], choices: dict[str, str]) -> None:
        flat = flatten(config)
        values: dict[str, Any] = {group: choices.get(group) or "" for group in _CHOICES}
        values |= {key: flat.get(key) or 0 for key in _NUMBERS}
        if choices.get("dropout") == "none":
            values["dropout.p"] = 0
        # With no list of columns beside them, TensorBoard shows those that differ first.
        self.events.add(hparams.hparams_pb(values, trial_id=self.events.path.parent.name))

    def add_scalars(self, scalars: dict[str, float | None], examples: int) -> None:
        for tag, value in scalars.items():
            if value is not None:
                self.events.add(summary.scalar(tag, value), examples)

    def add_evaluation(self, evaluation: Evaluation, examples: int) -> None:
        metrics = evaluation.metrics
        self.add_scalars({tag: metrics.get(key) for tag, key in DEV_TAGS.items()}, examples)
        count = len(evaluation.examples)
        samples = []
        for index in sorted({number * count // _SAMPLES for number in range(_SAMPLES)}):
            example, answer = evaluation.examples[index], evaluation.predictions[index].answer
            lines = {
                "Question": example.question,
                "Gold": " | ".join(dict.fromkeys(example.golds)) or "(no answer)",
                "Predicted": answer.text or "(no answer)",
            }
            samples.append(_verbatim(lines))
        self.events.add(summary.text("dev/samples", "\n\n".join(samples)), examples)


def _verbatim(lines: dict[str, str]) -> str:
    """TensorBoard renders Markdown. Each text is one labelled line, so none can end the fence."""
    body = "\n".join(
        f"{label + ':':<11}{' '.join(text.split())[:1000]}" for label, text in lines.items()
    )
    return f"```\n{body}\n```".encode(errors="replace").decode()
