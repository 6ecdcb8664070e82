"""Coverage-guided fuzzing of the file readers. Only SquadxlError may come out of them.

pip install atheris
python scripts/fuzz_readers.py FOLDER_OF_SAMPLE_FILES -max_total_time=600 -timeout=10
"""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["squadxl"]):
    from squadxl.data.corpus import tokenize
    from squadxl.data.readers.predictions import read_predictions
    from squadxl.data.readers.reading import read_dataset
    from squadxl.data.vectors.files import read_vectors
    from squadxl.data.writers import write_squad
    from squadxl.errors import SquadxlError

SCRATCH = Path(tempfile.mkdtemp())


def read_every_way(content: bytes) -> None:
    path = SCRATCH / "input"
    path.write_bytes(content)
    with contextlib.suppress(SquadxlError):
        read_predictions(path, ["a"])
    with contextlib.suppress(SquadxlError):
        read_vectors(path, SCRATCH / "cache").look_up(["the"])
    shutil.rmtree(SCRATCH / "cache", ignore_errors=True)
    try:
        examples = read_dataset(path).examples
    except SquadxlError:
        return
    for example in examples:
        for text, start in example.answers or ():
            assert start is None or example.context.startswith(text, start)
    tokenize(examples)
    write_squad(path, examples)
    assert read_dataset(path).examples == examples


if __name__ == "__main__":
    tokenize([])  # loads spaCy before the clock starts
    atheris.Setup(sys.argv, read_every_way)
    atheris.Fuzz()
