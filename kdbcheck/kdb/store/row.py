"""One row of the `kern_db` table."""

import contextlib
import sqlite3
from collections.abc import Generator, Iterable, Sequence
from typing import Any, NamedTuple

from kdbcheck.support.errors import KdbcheckError

MAX_BLOB_BYTES = 128 * 2**20
# A corrupt record can declare any size, and corrupt text can appear in an error message.
READ_ERRORS = (sqlite3.Error, MemoryError, UnicodeDecodeError)


class CorruptPagesError(KdbcheckError):
    """Part of the file is corrupt. Raised after the last row that could be read."""


class StoredBlob(NamedTuple):
    """The columns that store the binary. A row's decoded content depends only on these."""

    blob: bytes
    md5: str | None  # None in the first schema, which has no such column
    unpacked_size: int  # 0 for a blob that is not compressed
    fault: str | None = None  # why the row's columns cannot be used


class Row(NamedTuple):
    """A row's id and key, with its blob still compressed."""

    id: int
    kernel_name: str  # the source file, with `.o`
    options: str
    stored: StoredBlob


def iter_ordered_rows(cursor: Iterable[Sequence[Any]], has_hashes: bool) -> Generator[Row]:
    """Yield a cursor's rows. Raise CorruptPagesError at an unreadable or out-of-order row."""
    last_id = None
    with contextlib.suppress(*READ_ERRORS):
        for values in cursor:
            if last_id is not None and values[0] <= last_id:
                break
            last_id = values[0]
            yield parse_row(values, has_hashes)
        else:
            return
    raise CorruptPagesError("the rows cannot be read in order", "Seek the rest one by one")


def parse_row(values: Sequence[Any], has_hashes: bool) -> Row:
    row_id, name, options, blob, md5, size = values
    has_valid_types = (
        type(name) is type(options) is str and type(blob) is bytes and type(size) is int
    )
    if has_valid_types and (md5 is not None or not has_hashes):
        return Row(row_id, name, options, StoredBlob(blob, md5, size))
    fault = _describe_invalid_column(name, options, blob, size)
    return Row(row_id, _as_text(name), _as_text(options), StoredBlob(b"", None, 0, fault))


def _describe_invalid_column(name: object, options: object, blob: object, size: object) -> str:
    if isinstance(blob, int):
        return f"its blob has {blob:,} bytes, past the limit of {MAX_BLOB_BYTES:,}"
    for column, value, expected_type, type_description in (
        ("kernel_name", name, str, "text"),
        ("kernel_args", options, str, "text"),
        ("kernel_blob", blob, bytes, "a blob"),
        ("uncompressed_size", size, int, "an integer"),
    ):
        if not isinstance(value, expected_type):
            return f"its {column} is {'NULL' if value is None else f'not {type_description}'}"
    return "its kernel_hash is NULL"


def _as_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value)
