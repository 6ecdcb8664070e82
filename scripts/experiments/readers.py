"""Score against speed, from BiDAF to RoBERTa. A from-scratch reader's scores are its kept runs'.

python -m scripts.experiments.readers scores DEV
python -m scripts.experiments.readers speeds DEV [overrides of squadxl.train]   on an idle machine
"""

import time
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from scripts.benchmarks.measuring import in_fresh_process
from scripts.experiments.recording import RESULTS
from squadxl import Reader, fit
from squadxl.data.readers.reading import read_dataset
from squadxl.files.atomic import write_json
from squadxl.report.sources.reading import GoldFile, model_scores
from squadxl.report.sources.scores import SUFFIX
from squadxl.runtime.hardware import keep_freed_memory

FROM_SCRATCH = ("speedrun_bidaf", "speedrun", "best")
PRETRAINED = {
    "DistilBERT": "hf:distilbert/distilbert-base-cased-distilled-squad",
    "TinyRoBERTa": "hf:deepset/tinyroberta-squad2",
    "RoBERTa": "hf:deepset/roberta-base-squad2",
}
_EVERY, _LEAST_SECONDS = 25, 5


def scores_file(name: str, results: Path = RESULTS) -> Path:
    return results / "readers" / f"{name}{SUFFIX}"


def speeds_file(results: Path = RESULTS) -> Path:
    return results / "readers" / "speeds.json"


def measure(model: str | Path, dev: Path) -> dict[str, float]:
    """Through `Reader`, so tokenising counts: on one thread, in fp32."""
    torch.set_num_threads(1)
    keep_freed_memory()
    reader, examples = Reader.load(model, device="cpu"), read_dataset(dev).examples[::_EVERY]
    questions, contexts = [e.question for e in examples], [e.context for e in examples]
    reader.answer_batch(questions[:8], contexts[:8])
    answers, began = 0, time.perf_counter()
    while (seconds := time.perf_counter() - began) < _LEAST_SECONDS:
        answers += len(reader.answer_batch(questions, contexts))
    parameters = sum(each.numel() for each in reader._members[0].model.parameters())
    return {"answers_a_second": round(answers / seconds, 1), "parameters": parameters}


def measure_all(dev: Path, overrides: list[str]) -> dict[str, dict[str, float]]:
    with TemporaryDirectory() as folder:
        # The weights do not change the speed, so one update will do.
        brief = ["trainer.max_steps=1", "trainer.val_check_interval=1", *overrides]
        models: dict[str, str | Path] = {
            name: fit([f"experiment={name}", *brief, f"hydra.run.dir={folder}/{name}"]).path
            for name in FROM_SCRATCH
        }
        models |= PRETRAINED
        return {name: in_fresh_process(measure, at, dev) for name, at in models.items()}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("scores", "speeds"))
    parser.add_argument("dev", type=Path, help="such as data/dev-half.json")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--results", type=Path, default=RESULTS)
    options = parser.parse_args()
    if options.what == "speeds":
        write_json(speeds_file(options.results), measure_all(options.dev, options.overrides))
        return
    for name, model in PRETRAINED.items():
        if not (path := scores_file(name, options.results)).exists():
            model_scores(Path(model), model, GoldFile(options.dev, {}, None)).save(path)


if __name__ == "__main__":
    main()
