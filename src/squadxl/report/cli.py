"""Compare runs and other systems: scores, and effects with their intervals."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from squadxl.data.options import add_columns_option, add_language_option, chosen_language
from squadxl.data.reading import read_and_report
from squadxl.errors import SquadxlError, note, plain_errors
from squadxl.report.choices import Choices
from squadxl.report.collection import collect
from squadxl.report.levers import margin_for
from squadxl.report.measures import MEASURES
from squadxl.report.output import keep_scores, write_report
from squadxl.report.scores import CLUSTERS, DEV, PARAGRAPH
from squadxl.report.sections import Report
from squadxl.report.sources import GoldFile
from squadxl.report.text_formats import terminal


def main(arguments: list[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    with plain_errors():
        choices = Choices(
            options.measure,
            margin_for(options.measure, options.margin),
            options.baseline,
            options.compare,
            options.levers,
            dict(options.label),
            options.dev,
            options.columns,
            options.cluster,
        )
        gold = _gold(options)
        collection = collect(options.folders, options.split, gold, options.cluster)
        report = Report(collection, choices)
        print(terminal(list(report.blocks(details=False))[1:]))
        if not collection.runs:
            if all(each.status == "unreadable" for each in collection.left_out):
                raise SquadxlError("None of these can be read. The table gives each one's reason.")
            raise SquadxlError("None of these runs has finished. Resume them, or wait for them.")
        if options.keep:
            keep_scores(options.keep, collection.originals)
        if options.out:
            write_report(options.out, list(report.blocks(details=True)), collection, choices.labels)
            note(f"\nWrote {options.out / 'report.html'}, with report.md and runs.csv beside it.")


def _gold(options: Namespace) -> GoldFile | None:
    if options.dev is None:
        return None
    if not options.dev.is_file():
        raise SquadxlError(f"--dev {options.dev} is not a file. Check the path.")
    dataset = read_and_report(options.dev, options.columns).require_labels()
    return GoldFile(dataset, chosen_language(options, dataset))


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="python -m squadxl.report", description=__doc__)
    add = parser.add_argument
    add(
        "folders",
        metavar="PATH",
        type=Path,
        nargs="+",
        help="runs, sweeps, kept scores, the output of squadxl.evaluate, or predictions files",
    )
    add("--out", metavar="DIR", type=Path, help="write report.html, report.md and runs.csv here")
    add("--split", metavar="NAME", default=DEV, help="dev (default), test or a named test set")
    add("--measure", choices=MEASURES, default="f1", help="what is judged and plotted (default f1)")
    add(
        "--margin",
        type=float,
        help="a smaller difference counts as equivalent (default 1.5 points, or 0.1 for nll)",
    )
    add(
        "--cluster",
        choices=CLUSTERS,
        default=PARAGRAPH,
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
    parser.set_defaults(language=None)
    return parser
