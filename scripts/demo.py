"""Sets up .venv and trains a Transformer-XL on the demo data. Arguments are further overrides."""

import sys

from environment import program, run, set_up

if __name__ == "__main__":
    python = program(set_up(), "python")
    run(python, "-m", "squadxl.train", "model=txl", "dropout=discrete", "data=demo", *sys.argv[1:])
