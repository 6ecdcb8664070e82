"""Questions in CSV and TSV, as programs and spreadsheets write them."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from squadxl.data.examples import mapping_advice
from squadxl.data.readers.columns import Columns, explain_missing, values_of
from squadxl.data.readers.formats.csv_cells import unpack_answers, unpack_starts
from squadxl.data.readers.records import Malformed, Record, make_record
from squadxl.errors import first_few, quote

_REQUIRED = ("context", "question")
_NO_ID = re.compile(r"((sub|grand )?totals?|sum)?:?", re.IGNORECASE)
_SWALLOWED = (
    "a quoted cell takes in lines that look like rows",
    "if its quotes are text, put quotes round the cell and double those inside",
)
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

    def check_width(self, least: int, width: int, delimiter: str) -> None:
        if len(self.cells) < least or any(cell.strip() for cell in self.cells[width:]):
            raise Malformed(
                self.place,
                f"this row has {len(self.cells)} cells and the header has {width}. Put quotes "
                f"round any cell that holds {quote(delimiter)}, keep empty cells, and remove rows "
                "that are not data.",
            )


def csv_records(text: str, columns: Columns) -> Iterator[Record]:
    found = _question_header(text, columns)
    heading, *body = read_rows(text, found, columns.width(found.names, "answers", *_REQUIRED))
    header = heading.cells
    _require_fields(header, columns, heading.place)
    if rivals := columns.rivals(header):
        field, names = rivals
        raise Malformed(
            heading.place,
            f"two columns hold the {field} ({first_few(names)}). Rename or remove one, "
            f"or {mapping_advice(field)}.",
        )
    needed, labelled = columns.width(header, *_REQUIRED), columns.width(header, "answers")
    for row in body:
        place, cells = row.place, row.cells
        if cells == header:  # files that were joined end to end
            continue
        if {columns.field_of(cell) for cell in cells if len(cell) < 40}.issuperset(_REQUIRED):
            raise Malformed(
                place,
                f"this is a second header, unlike that at {heading.place}. Give the joined files "
                "the same columns in the same order, or keep them apart.",
            )
        row.check_width(needed, len(header), found.delimiter)
        if len(cells) < labelled:
            raise Malformed(
                place, "this row ends before its answer. Give it an empty cell if it has none."
            )
        fields = values_of(columns.rank_fields(dict(zip(header, cells, strict=False))))
        if "answers" in fields:
            fields["answers"] = unpack_answers(fields["answers"], fields["context"], place)
        fields["start"] = unpack_starts(fields.get("start", ""))
        name = fields["id"] = fields.get("id", "").strip()
        record = make_record(fields, place)
        blank = not (record.question + record.context).strip()
        if row.swallows_rows:
            record = record._replace(faults=(*record.faults, _SWALLOWED))
        yield record._replace(is_question=not (blank and _NO_ID.fullmatch(name)))


def _question_header(text: str, columns: Columns) -> Header:
    def score(names: list[str]) -> int:
        fields = set(map(columns.field_of, names)) - {None}
        return len(fields.intersection(_REQUIRED)) + bool(fields)

    header = find_header(text, score)
    if header is None or not _is_heading(header.names, score(header.names)):
        raise Malformed(
            "line 1",
            "this is not JSON, Parquet, or a table with a context and a question column. "
            f"It begins {quote(text[:50])}.",
        )
    _require_fields(header.names, columns, f"line {header.above + 1}")
    return header


def _is_heading(names: list[str], score: int) -> bool:
    """Prose has commas too, and so has JSON below a line that is not JSON."""
    if score > len(_REQUIRED):
        return True
    is_short = all(len(name) < 40 and name.isprintable() for name in names)
    return (score > 0 or is_short) and not any('":' in name for name in names)


def _require_fields(names: list[str], columns: Columns, place: str) -> None:
    for field in _REQUIRED:
        if field not in map(columns.field_of, names):
            raise Malformed(place, explain_missing(field, "column", names))


def find_header(text: str, score: Callable[[list[str]], int]) -> Header | None:
    """The first of the opening lines whose names score highest, or else the first table."""
    lines = islice(io.StringIO(text[:_HEADER_SEARCH_CHARS], newline=""), _LINES_ABOVE_HEADER)
    candidates = [
        Header(above, delimiter, [name.strip().strip('"') for name in line.split(delimiter)])
        for above, line in enumerate(lines)
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True)
        if delimiter in line
    ]
    return max(candidates, key=lambda header: score(header.names), default=None)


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
