"""A report for the terminal and as Markdown, and a table as LaTeX."""

import re
from collections.abc import Sequence

from squadxl.report.document import Block, Figure, Heading, Latex, Passage, Table, Text, printable

# An underscore inside a word is no markup. "://", "www." and "@" would become links.
_MARKDOWN = re.compile(r"[\\`*\[\]|~$#!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}", "\ufffd": "?"}
)


def terminal(blocks: Sequence[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Heading | Text):
            parts.append(printable(block.text))
        elif isinstance(block, Table):
            rows = [[printable(cell) for cell in row] for row in (block.header, *block.rows)]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            parts.append("\n".join("  ".join(map(str.ljust, r, widths)).rstrip() for r in rows))
    return "\n\n".join(parts)


def latex(table: Table) -> str:
    header, *rows = (
        " & ".join(printable(cell).translate(_LATEX) for cell in row) + r" \\"
        for row in (table.header, *table.rows)
    )
    columns = "l" + "r" * (len(table.header) - 1)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def markdown(blocks: Sequence[Block]) -> str:
    return "\n\n".join(map(_markdown, blocks)) + "\n"


def _markdown(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {_escape(text)}"
        case Text(text):
            return _escape(text)
        case Table(header, rows):
            lines = [f"| {' | '.join(map(_escape, row))} |" for row in (header, *rows)]
            return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])
        case Latex(table):
            return f"```latex\n{latex(table)}\n```"
        case Figure(name, caption):
            return f"![{_escape(caption)}]({name}.svg)"
        case Passage(question, pieces, answers):
            text = "".join(f"<b>{_escape(t)}</b>" if marked else _escape(t) for t, marked in pieces)
            return f"#### {_escape(question)}\n\n> {text.strip()}\n\n{_markdown(answers)}"


def _escape(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text)).translate(_ENTITIES)
