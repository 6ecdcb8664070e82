"""Rows in Parquet and Arrow files, as Hugging Face stores them."""

from collections.abc import Iterator
from typing import Any

from squadxl.data.readers.columns import Columns
from squadxl.data.readers.decoding import MEGABYTE
from squadxl.data.readers.formats.json import EXTRA_KEYS, tree_records
from squadxl.data.readers.limits import FILE_SIZE
from squadxl.data.readers.records import Malformed, Record
from squadxl.errors import first_line

_PARQUET, _ARROW_FILE, _ARROW_STREAM = MAGICS = (b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")
_ROWS_AT_ONCE = 64
_LEAST_ROW_BYTES = 64  # so that a billion empty rows count as large too


def arrow_records(shards: list[bytes], columns: Columns) -> Iterator[Record]:
    import pyarrow

    def batches() -> Iterator[Any]:
        for shard in shards:
            yield from _batches(shard, columns)

    try:
        # A value that repeats is stored once, so the true size shows only in reading.
        size = 0
        for batch in batches():
            batch.validate(full=True)  # Arrow trusts a file's offsets
            size += max(batch.nbytes, batch.num_rows * _LEAST_ROW_BYTES)
            _check_size(size)
        rows = (row for batch in batches() for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            yield from tree_records(row, f"row {number}", columns)
    except MemoryError:
        raise Malformed("once unpacked", str(FILE_SIZE.refusal("it"))) from None
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise Malformed(
            "as Parquet" if shards[0].startswith(_PARQUET) else "as Arrow",
            f"it is cut off or damaged ({first_line(error)}). Fetch it again.",
        ) from None


def _batches(content: bytes, columns: Columns) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    def used(schema: Any) -> list[str]:
        """Other columns may be large, as images and embeddings are."""
        return [
            field.name
            for field in schema
            if columns.meaning_of(field.name)
            or field.name in EXTRA_KEYS
            or pyarrow.types.is_struct(getattr(field.type, "value_type", pyarrow.null()))
        ] or schema.names

    if content.startswith(_PARQUET):
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
        _check_size(sum(group.total_byte_size for group in groups))
        _check_size(file.metadata.num_rows * _LEAST_ROW_BYTES)
        return file.iter_batches(_ROWS_AT_ONCE, columns=used(file.schema_arrow), use_threads=False)
    if content.startswith(_ARROW_FILE):
        reader = pyarrow.ipc.open_file(content)
        batches = map(reader.get_batch, range(reader.num_record_batches))
    else:
        reader = batches = pyarrow.ipc.open_stream(content)
    names = used(reader.schema)
    return (batch.select(names) for batch in batches)


def _check_size(size: int) -> None:
    if size > FILE_SIZE.value * MEGABYTE:
        raise Malformed("once unpacked", str(FILE_SIZE.refusal("it")))
