"""The `squadxl` executable. Each command is a module with a `main`, imported only when it runs."""

import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

# Each command's module, and what it is for.
COMMANDS = {
    "train": ("train", "train a reader, or sweep over several"),
    "evaluate": ("evaluate", "score a trained model on labelled files"),
    "predict": ("predict", "answer questions with a trained model"),
    "report": ("report.cli", "compare runs: tables and plots of effects, with intervals"),
    "export": ("export", "write a trained model as one folder that works on any machine"),
    "score": ("score", "score anyone's predictions, as the official SQuAD script does"),
    "check": ("check", "say what a data file holds and what is wrong with it"),
    "augment": ("preview", "print examples as a run's augmentation would make them"),
    "prepare": ("prepare", "pack a run's data and vectors into one file, for offline machines"),
    "selftest": ("selftest.__main__", "check and time this machine's devices"),
}


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    listed = "".join(f"  {name:<10}{purpose}\n" for name, (_, purpose) in COMMANDS.items())
    parser = ArgumentParser(
        prog="squadxl",
        usage="squadxl [--version] COMMAND ...",
        description=f"Train and use question-answering models.\n\ncommands:\n{listed}",
        epilog="squadxl COMMAND --help has a command's options. To begin: squadxl train data=demo",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"squadxl {version('squadxl')}")
    parser.add_argument("command", metavar="COMMAND", choices=COMMANDS, help="one of those above")
    command = parser.parse_args(arguments[:1] or ["--help"]).command
    sys.path.append(str(Path.cwd()))  # for the user's own classes, as under python -m
    import_module(f"squadxl.{COMMANDS[command][0]}").main(arguments[1:])
