"""Questions in CSV and TSV, as programs and spreadsheets write them."""

import re
from collections.abc import Iterator

from squadxl.data.readers.cells import unpack_answers, unpack_starts
from squadxl.data.readers.columns import Columns, explain_missing, mapping_advice, values_of
from squadxl.data.readers.delimited import Header, find_header, read_rows
from squadxl.data.readers.records import Malformed, Record, make_record
from squadxl.errors import first_few, quote

_REQUIRED = ("context", "question")
_NO_ID = re.compile(r"((sub|grand )?totals?|sum)?:?", re.IGNORECASE)
_SWALLOWED = (
    "a quoted cell takes in lines that look like rows",
    "if its quotes are text, put quotes round the cell and double those inside",
)


def table_records(text: str, columns: Columns) -> Iterator[Record]:
    found = _find_header(text, columns)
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
        if len(cells) < needed or any(cell.strip() for cell in cells[len(header) :]):
            raise Malformed(
                place,
                f"this row has {len(cells)} cells and the header has {len(header)}. Put quotes "
                f"round any cell that holds {quote(found.delimiter)}, and remove rows that are "
                "not data.",
            )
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


def _find_header(text: str, columns: Columns) -> Header:
    def merit(names: list[str]) -> int:
        fields = set(map(columns.field_of, names)) - {None}
        return len(fields.intersection(_REQUIRED)) + bool(fields)

    header = find_header(text, merit)
    if header is None or not _is_heading(header.names, merit(header.names)):
        raise Malformed(
            "line 1",
            "this is not JSON, Parquet, or a table with a context and a question column. "
            f"It begins {quote(text[:50])}.",
        )
    _require_fields(header.names, columns, f"line {header.above + 1}")
    return header


def _is_heading(names: list[str], merit: int) -> bool:
    """Prose has commas too, and so has JSON below a line that is not JSON."""
    if merit > len(_REQUIRED):
        return True
    is_short = all(len(name) < 40 and name.isprintable() for name in names)
    return (merit > 0 or is_short) and not any('":' in name for name in names)


def _require_fields(names: list[str], columns: Columns, place: str) -> None:
    for field in _REQUIRED:
        if field not in map(columns.field_of, names):
            raise Malformed(place, explain_missing(field, "column", names))
