"""The blocks of a report, and how they are written for a terminal, Markdown, LaTeX and HTML.

A block's strings are plain text, which may be a user's. Each format escapes them.
"""

import html
import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from tabulate import tabulate

from squadxl.data.writers import write_csv
from squadxl.files.atomic import write_bytes, write_text
from squadxl.files.guard import guarded

# An underscore inside a word is no markup. "://", "www." and "@" would become links.
_MARKDOWN = re.compile(r"[\\`*\[\]|~$#!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]")
# What tabulate leaves unescaped. A row that began with "[" or "*" would be an argument of "\\".
_LATEX = {"|": r"\textbar{}", "±": r"$\pm$", "`": r"\textasciigrave{}", "\ufffd": "?"}
_LATEX |= {character: f"{{{character}}}" for character in "[]*"}
# A table too wide for the window wraps between a figure and its interval, and inside neither.
_UNBROKEN = re.compile(r"\(\S+ to \S+\)(?: \*)?|\S+ ± \S+")


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    latex: bool = False  # whether its LaTeX source is shown too


@dataclass(frozen=True)
class Plot:
    name: str  # of its files
    caption: str
    svg: bytes
    pdf: bytes


@dataclass(frozen=True)
class Passage:
    question: str
    before: str  # the context, in three parts
    marked: str
    after: str
    answers: Table


Block = str | Heading | Table | Plot | Passage  # a str is a paragraph


def printable(text: str) -> str:
    """On one line, with nothing that would steer a terminal or the direction of the text."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


def terminal(blocks: Iterable[Block]) -> str:
    """The headings, paragraphs and tables, as plain text."""
    parts = []
    for block in blocks:
        if isinstance(block, Table):
            parts.append(_tabulate(block, "plain", printable))
        elif isinstance(block, str | Heading):
            parts.append(printable(block if isinstance(block, str) else block.text))
    return "\n\n".join(parts)


def write_report(
    folder: Path, blocks: Sequence[Block], runs: list[dict[str, Any]], inputs: Sequence[Path | None]
) -> None:
    """Write report.md, report.html, the plots, and a row of runs.csv for each of `runs`."""
    blocks = [Heading("squadxl report", 1), *blocks]
    texts = {"report.md": "\n\n".join(map(_markdown, blocks)), "report.html": _html(blocks)}
    plots = [block for block in blocks if isinstance(block, Plot)]
    images = {f"{p.name}.svg": p.svg for p in plots} | {f"{p.name}.pdf": p.pdf for p in plots}
    header = list(dict.fromkeys(key for row in runs for key in row))
    with guarded("report", [folder / name for name in (*images, *texts, "runs.csv")], inputs):
        for name, image in images.items():
            write_bytes(folder / name, image)
        for name, text in texts.items():
            write_text(folder / name, text + "\n")
        write_csv(folder / "runs.csv", header, [[row.get(key) for key in header] for row in runs])


def _tabulate(table: Table, style: str, escape: Callable[[str], str], **layout: Any) -> str:
    header, *rows = ([escape(cell) for cell in row] for row in (table.header, *table.rows))
    return tabulate(rows, header, style, disable_numparse=True, **layout)


def _latex(table: Table) -> str:
    aligned = _tabulate(table, "latex_booktabs", printable, stralign="right", colalign=["left"])
    return aligned.translate(str.maketrans(_LATEX))


def _markdown(block: Block) -> str:
    def escape(text: str) -> str:
        return html.escape(_MARKDOWN.sub(r"\\\g<0>", printable(text)), quote=False)

    match block:
        case Heading(text, level):
            return f"{'#' * level} {escape(text)}"
        case Table():
            table = _tabulate(block, "github", escape, stralign=None)
            return f"{table}\n\n```latex\n{_latex(block)}\n```" if block.latex else table
        case Plot(name, caption):
            return f"![{escape(caption)}]({name}.svg)"
        case Passage(question, before, marked, after, answers):
            context = escape(before) + (marked and f"<b>{escape(marked)}</b>") + escape(after)
            return f"#### {escape(question)}\n\n> {context.strip()}\n\n{_markdown(answers)}"
    return escape(block)


def _html(blocks: Sequence[Block]) -> str:
    """One page, which loads nothing and runs nothing."""

    def escape(cell: str) -> str:
        return _UNBROKEN.sub(r"<span>\g<0></span>", html.escape(printable(cell)))

    loader = PackageLoader("squadxl.report")
    jinja = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    jinja.filters.update(printable=printable, latex=_latex, base64=lambda b: b64encode(b).decode())
    jinja.filters["table"] = lambda table: _tabulate(table, "unsafehtml", escape, stralign=None)
    named = [(type(block).__name__, block) for block in blocks]
    return jinja.get_template("report.html").render(blocks=named)
