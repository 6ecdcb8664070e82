"""Write a trained model as one folder that answers on any machine, with no data or network."""

from argparse import ArgumentParser
from pathlib import Path

from squadxl.errors import log, plain_errors
from squadxl.options.model import add_model_options, load_reader


def main(arguments: list[str] | None = None) -> None:
    parser = ArgumentParser(prog="squadxl export", description=__doc__)
    add_model_options(parser, several=False)
    parser.add_argument("out", metavar="OUT", type=Path, help="a new folder")
    parser.add_argument(
        "--compact", action="store_true", help="round the word vectors, to stay under 50 MB"
    )
    options = parser.parse_args(arguments)
    with plain_errors():
        load_reader(options).export(options.out, compact=options.compact)
        size = sum(file.stat().st_size for file in options.out.iterdir())
        log.info(f"Wrote {options.out}: {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
