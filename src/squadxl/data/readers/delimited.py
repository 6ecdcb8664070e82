"""The rows of a CSV or TSV file, and whether its quotes are syntax or text."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from squadxl.data.readers.records import Malformed

_DELIMITERS = ",\t;|"
_LINES_ABOVE_HEADER, _HEADER_SEARCH_CHARS = 30, 100_000
_WITH_DOUBLED_QUOTE = re.compile(r'"[^"]*(?:""[^"]*)+"')


class Header(NamedTuple):
    above: int  # lines
    delimiter: str
    names: list[str]


class Row(NamedTuple):
    line: int
    cells: list[str]
    swallows_rows: bool = False  # a quoted cell runs over lines that could each be a row

    @property
    def place(self) -> str:
        return f"line {self.line}"


def find_header(text: str, merit: Callable[[list[str]], int]) -> Header | None:
    """The first of the opening lines whose names have the most merit, or else the first table."""
    lines = islice(io.StringIO(text[:_HEADER_SEARCH_CHARS], newline=""), _LINES_ABOVE_HEADER)
    candidates = [
        Header(above, delimiter, [name.strip().strip('"') for name in line.split(delimiter)])
        for above, line in enumerate(lines)
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True)
        if delimiter in line
    ]
    return max(candidates, key=lambda header: merit(header.names), default=None)


def read_rows(text: str, header: Header, least: int) -> list[Row]:
    """The header and the rows below it. A whole row has at least `least` cells."""
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    lines = list(islice(io.StringIO(text, newline=""), header.above, None))
    # Files that were joined end to end each bring their byte-order mark.
    marked = f"\ufeff{lines[0].rstrip()}"
    lines = [line[1:] if line.rstrip() == marked else line for line in lines]
    if header.delimiter != "\t":
        return list(_parse(lines, header, csv.QUOTE_MINIMAL))

    # TSV often has no quoting: each line is a row, and a quote is text.
    plain = list(_parse(lines, header, csv.QUOTE_NONE))
    could_be_plain = not lines[0].startswith('"') and not any(
        _WITH_DOUBLED_QUOTE.fullmatch(cell) and cell.strip('"')
        for row in plain
        for cell in row.cells
    )
    try:
        quoted = list(_parse(lines, header, csv.QUOTE_MINIMAL))
    except Malformed:
        last = plain[-1].cells[len(plain[0].cells) - 1 :]  # from the last column of the last row
        unclosed = any(cell.startswith('"') and cell.count('"') % 2 for cell in last)
        cut_off = unclosed and text[-1] not in "\r\n"
        if cut_off or not could_be_plain:
            raise
        return plain
    regular = all(least <= len(row.cells) <= len(plain[0].cells) for row in plain)
    swallowed = any("\t" in cell for row in quoted for cell in row.cells)
    return plain if could_be_plain and regular and swallowed else quoted


def _parse(lines: list[str], header: Header, quoting: Any) -> Iterator[Row]:
    delimiter = header.delimiter
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        quoting=quoting,
        skipinitialspace=f"{delimiter} " in lines[0],  # then the space is not the text's
        strict=True,
    )
    done = 0
    try:
        for cells in reader:
            own = lines[done : reader.line_num]
            if any(cell.strip() for cell in cells):
                yield Row(header.above + done + 1, cells, _swallows_rows(own, cells, delimiter))
            done = reader.line_num
    except csv.Error as error:
        raise Malformed(
            f"line {header.above + done + 1}",
            f"a quoted cell is cut off or goes on after its closing quote ({error}). "
            "Fetch the file again if it is cut off, or double each quote inside a cell.",
        ) from None


def _swallows_rows(lines: list[str], cells: list[str], delimiter: str) -> bool:
    """Two stray quotes in one column join whole rows, and leave the count of cells right."""
    each = len(cells) - 1
    return (
        len(lines) > 1
        and all(line.count(delimiter) == each for line in lines)
        and any(cell.count(delimiter) == each * (len(lines) - 1) for cell in cells)
    )
