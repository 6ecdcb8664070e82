"""A report's files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from squadxl.data.writers import write_csv
from squadxl.errors import SquadxlError
from squadxl.files import write_bytes, write_text
from squadxl.outputs import guarded
from squadxl.report.collection import Collection, setting_key
from squadxl.report.document import Block, Figure
from squadxl.report.grouping import group_by, group_seeds, show_value, unnamed_differences
from squadxl.report.naming import FILES
from squadxl.report.page import page
from squadxl.report.scores import SUFFIX, Scores
from squadxl.report.text_formats import markdown
from squadxl.runs.recipe import RENAMED


def write_report(
    folder: Path, blocks: Sequence[Block], collection: Collection, labels: Mapping[str, str]
) -> None:
    figures = {
        folder / f"{block.name}.{kind}": content
        for block in blocks
        if isinstance(block, Figure)
        for kind, content in (("svg", block.plot.svg), ("pdf", block.plot.pdf))
    }
    texts = {folder / "report.md": markdown(blocks), folder / "report.html": page(blocks)}
    rows = _rows(collection, labels)
    header = list(dict.fromkeys(key for row in rows for key in row))
    with guarded("report", [*figures, *texts, folder / "runs.csv"], []):
        for path, content in figures.items():
            write_bytes(path, content)
        for path, text in texts.items():
            write_text(path, text)
        write_csv(folder / "runs.csv", header, [[row.get(key) for key in header] for row in rows])


def keep_scores(folder: Path, runs: Sequence[Scores]) -> None:
    paths = {folder / f"{run.name}{SUFFIX}": run for run in runs}
    for path, run in paths.items():
        if path.exists() and _identity(Scores.load(path)) != _identity(run):
            raise SquadxlError(f"{path} holds another run's scores. Choose another --keep folder.")
    for path, run in paths.items():
        run.save(path)


def _identity(run: Scores) -> tuple[object, ...]:
    return run.dev, run.seed, setting_key(run), run.metrics


def _rows(collection: Collection, labels: Mapping[str, str]) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    for runs in group_by(collection.runs, lambda run: run.dev).values():
        settings = group_seeds(runs, labels)
        keys = [*settings[0].named_by, *unnamed_differences(settings)]
        for setting in settings:
            hashes = {key: value for key, value in setting.first.settings.items() if key in FILES}
            known = setting.values | hashes
            values = {key: _cell(known[key]) for key in keys if key in known}
            values |= {old: values[new] for old, new in RENAMED.items() if new in values}
            rows += [
                {"run": run.name, "status": "finished", "setting": setting.plain_name}
                | {"seed": run.seed}
                | run.metrics
                | run.model_dump(include={"examples", "seconds", "parameters", "dev"})
                | values
                | {"split": run.split}
                | ({"label": setting.name} if labels else {})
                for run in setting.runs.values()
            ]
    left_out = collection.left_out
    return rows + [{"run": r.name, "status": r.status, "reason": r.reason} for r in left_out]


def _cell(value: object) -> object:
    return value if type(value) in (int, float) else show_value(value)
