"""A few dev questions with their answers, for TensorBoard's Text tab."""

from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import TensorBoardLogger

_SAMPLES = 8


class Samples(Callback):
    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.sanity_checking or not trainer.is_global_zero:
            return
        evaluation, samples = module.validation, []
        count = len(evaluation.examples)
        for index in sorted({number * count // _SAMPLES for number in range(_SAMPLES)}):
            example, answer = evaluation.examples[index], evaluation.predictions[index].answer
            lines = {
                "Question": example.question,
                "Gold": " | ".join(dict.fromkeys(example.golds)) or "(no answer)",
                "Predicted": answer.text or "(no answer)",
            }
            samples.append(_verbatim(lines))
        for logger in trainer.loggers:
            if isinstance(logger, TensorBoardLogger):
                text = "\n\n".join(samples)
                logger.experiment.add_text("dev/samples", text, module.progress.examples)


def _verbatim(lines: dict[str, str]) -> str:
    """TensorBoard renders Markdown. Each text is one labelled line, so none can end the fence."""
    body = "\n".join(
        f"{label + ':':<11}{' '.join(text.split())[:1000]}" for label, text in lines.items()
    )
    return f"```\n{body}\n```".encode(errors="replace").decode()
