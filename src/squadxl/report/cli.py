"""Compare runs and other systems: scores, and effects with their intervals."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from squadxl.errors import SquadxlError, log, plain_errors
from squadxl.options.data import add_columns_option, add_language_option
from squadxl.report.measures import MEASURES


def main(arguments: list[str] | None = None) -> None:
    """Run the command, as in `main(["runs/sweep", "--out", "report"])`.

    Args:
        arguments: The command line after the program's name. By default, that of this process.
    """
    options = _parser().parse_args(arguments)
    with plain_errors():
        _report(options)


def _report(options: Namespace) -> None:
    # Imported here, so that --help and typos answer at once.
    from squadxl.report import formats, sections
    from squadxl.report.sources.finding import collect, keep_scores
    from squadxl.report.sources.reading import GoldFile
    from squadxl.report.statistics.verdicts import margin_for

    options.margin = margin_for(options.measure, options.margin)
    options.labels = dict(options.label)
    gold = GoldFile(options.dev, options.columns, options.language) if options.dev else None
    found = collect(options.folders, options.split, gold, options.cluster)
    report = sections.Report(found, options)
    print(formats.terminal(report.blocks(details=False)))
    if not found.runs:
        if all(each.status == "unreadable" for each in found.left_out):
            raise SquadxlError("None of these can be read. The table gives each one's reason.")
        raise SquadxlError("None of these runs has finished. Resume them, or wait for them.")
    if options.keep:
        keep_scores(options.keep, found.originals)
    if options.out:
        formats.write_report(
            options.out,
            list(report.blocks(details=True)),
            report.csv_rows(),
            [*options.folders, options.dev],
        )
        log.info(f"\nWrote {options.out / 'report.html'}, with report.md and runs.csv beside it.")


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="squadxl report", description=__doc__)
    add = parser.add_argument
    add(
        "folders",
        metavar="PATH",
        type=Path,
        nargs="+",
        help="runs, sweeps, kept scores, evaluate's output, predictions files, exports or hf:NAME",
    )
    add("--out", metavar="DIR", type=Path, help="write report.html, report.md and runs.csv here")
    add("--split", metavar="NAME", default="dev", help="dev (default), test or a named test set")
    add("--measure", choices=MEASURES, default="f1", help="what is judged and plotted (default f1)")
    add(
        "--margin",
        type=float,
        help="a smaller difference counts as equivalent (default 1.5 points, or 0.1 for nll)",
    )
    add(
        "--cluster",
        choices=("paragraph", "article"),
        default="paragraph",
        help="what the intervals count as sampled (default paragraph)",
    )
    add(
        "--levers",
        metavar="KEY",
        nargs="+",
        default=(),
        help="whose effects to rank, such as model dropout augment (default: what was swept)",
    )
    settings: dict[str, Any] = {"metavar": "KEY=VALUE", "nargs": "+", "default": ()}
    add("--baseline", **settings, help="such as model=bidaf (default: the plainest stock setting)")
    add("--compare", **settings, help="whose disagreements with its baseline to show")
    add(
        "--label",
        metavar=("KEY=VALUE", "TEXT"),
        nargs=2,
        action="append",
        default=[],
        help="what to call a setting, as in --label model=bidaf BiDAF; may be repeated",
    )
    add(
        "--dev",
        metavar="FILE",
        type=Path,
        help="the questions that predictions files answer, or a run's own if they have moved",
    )
    add("--keep", metavar="DIR", type=Path, help="save each run's scores here, with no data text")
    add_language_option(parser)
    add_columns_option(parser)
    return parser
