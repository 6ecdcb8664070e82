"""squadxl against plain transformers code on the same questions, in CPU time on one thread.

python -m scripts.benchmarks.pretrained NAME FILE [--questions N]   answering, in fp32
python -m scripts.benchmarks.pretrained NAME FILE --train FILE      fine-tuning first
"""

import tempfile
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

import torch
from tabulate import tabulate

from scripts.benchmarks.plain_transformers import PlainReader
from squadxl import Reader, fit
from squadxl.data.examples import Example
from squadxl.data.readers.reading import read_dataset
from squadxl.runtime.hardware import computing_in, fastest_precision, keep_freed_memory
from squadxl.scoring.metrics import official_scores

EPOCHS, BATCH_SIZE, LR = 3, 16, 1.5e-4


def timed(work: Callable[[], object]) -> tuple[object, float]:
    began = time.process_time()
    return work(), time.process_time() - began


def row(name: str, examples: list[Example], answer: Callable[[], list[str]]) -> list[object]:
    answers, seconds = timed(answer)
    scores = official_scores(answers, [example.golds for example in examples], "en")
    abstains = 100 * answers.count("") / len(answers)
    return [name, scores["exact"], scores["f1"], abstains, len(examples) / seconds]


def fine_tune(options: Namespace, folder: str) -> Reader:
    """With the plain loop's settings. Its time includes reading the data and one validation."""
    overrides = f"""
        model=pretrained data.batch_size={BATCH_SIZE} optim.lr={LR} trainer.max_epochs={EPOCHS}
        objective.unanswerable_weight=1 trainer.gradient_clip_val=1.0 trainer=cpu
        trainer.enable_progress_bar=false +trainer.check_val_every_n_epoch={EPOCHS}
    """.split()
    paths = {"model.name": options.name, "data.train": options.train, "hydra.run.dir": folder}
    paths |= {"data.dev": options.dev, "seed": options.seed}
    return Reader.load(fit([*overrides, *(f"{key}={value}" for key, value in paths.items())]).path)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("name", help="on the hub, or a folder")
    parser.add_argument("file", type=Path, help="the questions to score")
    parser.add_argument("--questions", type=int, default=1000, help="taken evenly from the file")
    parser.add_argument("--train", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(options.seed)
    keep_freed_memory()
    examples = read_dataset(options.file).examples
    count = min(options.questions, len(examples))
    examples = [examples[n * len(examples) // count] for n in range(count)]
    abstains, plain = not all(example.answers for example in examples), PlainReader(options.name)

    minutes = [None, None]
    if options.train:
        training = read_dataset(options.train).examples
        with computing_in(fastest_precision("cpu"), "cpu"):
            _, theirs = timed(lambda: plain.fit(training, EPOCHS, BATCH_SIZE, LR))
        with tempfile.TemporaryDirectory() as folder:
            options.dev = Path(folder, "dev.csv")  # a run needs one; it chooses nothing here
            options.dev.write_text("context,question,answer\nAda built it.,Who built it?,Ada\n")
            reader, ours = timed(lambda: fine_tune(options, f"{folder}/run"))
        minutes = [ours / 60, theirs / 60]
    else:
        reader = Reader.load(f"hf:{options.name}", device="cpu")

    def ask() -> list[str]:
        asked = [each.question for each in examples], [each.context for each in examples]
        return [each.text for each in reader.answer_batch(*asked, threshold=0.5 if abstains else 1)]

    # On a CPU, one question at a time is the plain code's fastest: it has no padding.
    rows = [
        row("squadxl", examples, ask),
        row("transformers", examples, lambda: plain.answer(examples, abstains, batch_size=1)),
    ]
    header = ["", "EM", "F1", "Abstains, %", "Answers a second", "Minutes to train"]
    table = [[*each, spent] for each, spent in zip(rows, minutes, strict=True)]
    print(tabulate(table, header, "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
