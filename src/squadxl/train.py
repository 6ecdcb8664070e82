"""Train a reader, or sweep over several. The run itself is `train` in training/run.py."""

import sys

from squadxl.errors import plain_errors
from squadxl.launch.cli import run_hydra
from squadxl.launch.config import explaining_hydra
from squadxl.launch.help import describe_config


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    with plain_errors(), explaining_hydra():
        if {"--help", "-h"} & set(arguments):
            print(describe_config(arguments))
        else:
            run_hydra(arguments)


if __name__ == "__main__":
    main()
