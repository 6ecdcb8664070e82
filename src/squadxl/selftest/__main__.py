"""Check and time this machine's devices. The table goes to stdout, fit for a bug report."""

from argparse import ArgumentParser
from pathlib import Path

from squadxl.errors import plain_errors


def main(arguments: list[str] | None = None) -> None:
    parser = ArgumentParser(prog="squadxl selftest", description=__doc__)
    add = parser.add_argument
    add("--device", choices=("auto", "cpu", "cuda"), default="auto", help="auto, cpu or cuda")
    add("--only", metavar="TEXT", nargs="+", help="the checks whose names hold one of these")
    add("--bundle", metavar="FILE", type=Path, help="time on this data, not on made-up text")
    add("--minutes", type=float, default=9.5, help="what is unfinished by then fails (9.5)")
    add("--out", metavar="DIR", type=Path, help="keep each check's log here")
    options = parser.parse_args(arguments)
    with plain_errors():
        from squadxl.selftest.suite import run_suite  # torch is slow to import

        run_suite(options)


if __name__ == "__main__":
    main()
