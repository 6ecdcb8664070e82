"""Rewrites the tables and plots of the docs, from the kept results and from the code.

python -m scripts.experiments.tables
"""

import re
from pathlib import Path

from tabulate import tabulate

from scripts import reference_tables
from scripts.experiments import (
    answer_tables,
    document_tables,
    few_shot_tables,
    lever_tables,
    memory_tables,
    pretraining_tables,
    reader_tables,
    speedrun_tables,
    study_tables,
    survey_tables,
)
from squadxl.files.atomic import write_bytes, write_text
from squadxl.report import plots

ROOT = Path(__file__).parents[2]
TABLES = speedrun_tables.TABLES | study_tables.TABLES | memory_tables.TABLES | survey_tables.TABLES
TABLES |= document_tables.TABLES | few_shot_tables.TABLES | reader_tables.TABLES
TABLES |= answer_tables.TABLES | lever_tables.TABLES | pretraining_tables.TABLES
TABLES |= reference_tables.TABLES
FIGURES = answer_tables.FIGURES | memory_tables.FIGURES | reader_tables.FIGURES
_MARKED = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def with_tables(page: str) -> str:
    def fill(found: re.Match[str]) -> str:
        header, *rows = TABLES[found[2]]()
        table = tabulate(rows, header, "github", disable_numparse=True, stralign=None)
        # A rule of fixed width, so that a wider cell changes only its own line.
        table = re.sub(r"(?<=\|)-+(?=\|)", " --- ", table)
        return f"{found[1]}{table}\n{found[3]}"

    return _MARKED.sub(fill, page)


def pages() -> list[Path]:
    """Those that have tables to fill."""
    found = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    return [page for page in found if _MARKED.search(page.read_text("utf-8"))]


def main() -> None:
    for page in pages():
        if (filled := with_tables(page.read_text("utf-8"))) != page.read_text("utf-8"):
            write_text(page, filled)
    for name, draw in FIGURES.items():
        with plots.style():
            svg, _ = plots.save(draw())
        write_bytes(ROOT / "docs" / "figures" / f"{name}.svg", svg)


if __name__ == "__main__":
    main()
