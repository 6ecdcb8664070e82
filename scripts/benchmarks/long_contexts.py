"""The time and memory of training on long contexts, each read in one piece.

python -m scripts.benchmarks.long_contexts [overrides of squadxl.train]
"""

import json
import sys
import tempfile
from pathlib import Path
from random import Random

import squadxl
from scripts.benchmarks.measuring import in_fresh_process, peak_megabytes, print_header, print_row
from squadxl.runs.folder import RunFolder

LENGTHS = (1000, 2000, 4000, 8000)
QUESTIONS, UPDATES = 32, 4


def write_questions(path: Path, count: int, length: int) -> Path:
    rng, rows = Random(path.name), []
    for _ in range(count):
        words = [f"w{rng.randrange(5000)}" for _ in range(length)]
        question = " ".join(words[:10])
        rows.append({"context": " ".join(words), "question": question, "answer": words[10]})
    path.write_text(json.dumps(rows))
    return path


def measure(length: int, overrides: list[str]) -> tuple[float, float, float]:
    """Examples and seconds an update, and the process's peak memory."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        settings = [
            *("model=txl_small", "vectors=random", "trainer=cpu", f"data.dir={folder}"),
            f"data.train={write_questions(folder / 'train.json', QUESTIONS, length)}",
            f"data.dev={write_questions(folder / 'dev.json', 1, 20)}",
            f"data.max_context_tokens={length}",
            f"trainer.max_steps={UPDATES}",
            "trainer.enable_progress_bar=false",
        ]
        run = squadxl.fit([*settings, *overrides, f"hydra.run.dir={folder / 'run'}"])
        record = RunFolder(run.path).record()
    return record["examples"] / UPDATES, record["seconds"] / UPDATES, peak_megabytes()


if __name__ == "__main__":
    measured = [in_fresh_process(measure, length, sys.argv[1:]) for length in LENGTHS]
    print_header("Context tokens", "Examples a batch", "Seconds an update", "Peak memory, GB")
    for length, (examples, seconds, megabytes) in zip(LENGTHS, measured, strict=True):
        print_row([f"{length:,}", f"{examples:.0f}", f"{seconds:.2f}", f"{megabytes / 1024:.1f}"])
