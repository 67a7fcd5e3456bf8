"""Open a KDB and stream its rows."""

import contextlib
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy.exc import DBAPIError

from kdbcheck.kdb.store.archive import DecompressionOptions
from kdbcheck.kdb.store.connect import get_locked_file, open_snapshot
from kdbcheck.kdb.store.integrity import run_integrity_check
from kdbcheck.kdb.store.row import (
    MAX_BLOB_BYTES,
    READ_ERRORS,
    CorruptPagesError,
    Row,
    iter_ordered_rows,
    parse_row,
)
from kdbcheck.support.errors import KdbcheckError

TABLE = "kern_db"
_REQUIRED_COLUMNS = ("kernel_name", "kernel_args", "kernel_blob")
_SINCE_ROCM_3_5 = ("kernel_hash", "uncompressed_size")
_ROW_ID = sqlalchemy.literal_column("_rowid_", sqlalchemy.Integer)
_FIRST_ID, _LAST_ID = -(2**63), 2**63 - 1
_READ_ERRORS = (DBAPIError, *READ_ERRORS)


@contextlib.contextmanager
def open_kdb(path: Path, decompression: DecompressionOptions | None = None) -> Iterator[Kdb]:
    with open_snapshot(path, decompression or DecompressionOptions()) as connection:
        yield Kdb(path, connection)


class Kdb:
    """An open database, with its rows as they were when the file was opened."""

    def __init__(self, path: Path, connection: sqlalchemy.Connection) -> None:
        self.path = path
        self.connection = connection
        self.has_hashes = _SINCE_ROCM_3_5[0] in _read_and_check_columns(path, connection)
        self.held = get_locked_file(connection)
        self._select = _build_rows_query(self.has_hashes)

    def count_rows(self) -> int | None:
        """Return the number of rows, or None if corruption prevents counting them."""
        query = sqlalchemy.select(sqlalchemy.func.count()).select_from(sqlalchemy.table(TABLE))
        try:
            return self.connection.scalar(query)
        except _READ_ERRORS:
            return None

    @property
    def rows_query(self) -> str:
        """The SQL for `iter_ordered_rows`, for a process that reads the locked file."""
        return str(self._select.compile(self.connection, compile_kwargs={"literal_binds": True}))

    def iter_rows(self) -> Generator[Row]:
        """Yield rows by id. Raise CorruptPagesError after the last, if any page is corrupt."""
        last_id, row_count = None, 0
        with (
            contextlib.suppress(CorruptPagesError, *_READ_ERRORS),
            self.start_integrity_check() as is_intact,
        ):
            # The driver's own cursor, since wrapping each row would slow a cached scan.
            cursor: Any = self.connection.execute(self._select).cursor
            for row in iter_ordered_rows(cursor, self.has_hashes):
                yield row
                last_id, row_count = row.id, row_count + 1
            if is_intact():
                return
        yield from self.salvage_rows(last_id, row_count)

    def start_integrity_check(self) -> contextlib.AbstractContextManager[Callable[[], bool]]:
        return run_integrity_check(self.connection, self.held)

    def salvage_rows(self, last_id: int | None, row_count: int) -> Generator[Row]:
        """Yield the readable rows after `last_id`, then raise CorruptPagesError.

        `row_count` is the number of rows that were already read in order.
        """
        for row in self._seek_remaining_rows(_FIRST_ID if last_id is None else last_id + 1):
            yield row
            row_count += 1
        raise self._make_corruption_error(row_count)

    def read_row(self, row_id: int) -> Row | None:
        """Return the row `row_id`, or None if it is absent or corruption makes it unreadable."""
        try:
            values = self.connection.execute(self._select.where(_ROW_ID.is_(row_id))).first()
        except _READ_ERRORS:
            return None
        return None if values is None else parse_row(values, self.has_hashes)

    def _seek_remaining_rows(self, next_id: int) -> Iterator[Row]:
        """Seek each row from the root, in steps that grow with the size of the corrupt range."""
        seek = self._select.where(sqlalchemy.bindparam("first") <= _ROW_ID).limit(1)
        skipped = 0
        while next_id <= _LAST_ID:
            try:
                values = self.connection.execute(seek, {"first": next_id}).first()
                if values is None:
                    return
            except _READ_ERRORS:
                values = None
            if values is not None and values[0] >= next_id:
                yield parse_row(values, self.has_hashes)
                next_id, skipped = values[0] + 1, 0
            else:
                step = 1 + skipped // 100
                next_id, skipped = max(next_id + step, 0), skipped + step

    def _make_corruption_error(self, row_count: int) -> CorruptPagesError:
        total = self.count_rows()
        fraction_text = (
            f"{row_count:,} of its {total:,}"
            if total and total >= row_count
            else f"{row_count:,} of its"
        )
        return CorruptPagesError(
            f"{self.path} has damaged pages; {fraction_text} rows could be read",
            "Copy or download it again, or keep its readable rows with `kdbcheck prune`",
        )


def _read_and_check_columns(path: Path, connection: sqlalchemy.Connection) -> set[str]:
    try:
        table_query = connection.exec_driver_sql(
            "SELECT name FROM sqlite_master WHERE type = 'table'"
        )
        tables = {str(name).lower() for name in table_query.scalars()}
        if TABLE not in tables:
            raise _make_missing_table_error(path, tables)
        table_info = connection.exec_driver_sql(f"PRAGMA table_info({TABLE})")
        columns = {column.name.lower() for column in table_info}
        is_first_schema = columns.isdisjoint(_SINCE_ROCM_3_5)
        required = _REQUIRED_COLUMNS if is_first_schema else _REQUIRED_COLUMNS + _SINCE_ROCM_3_5
        if missing := [name for name in required if name not in columns]:
            raise _make_schema_error(path, f"it has no column {', '.join(missing)}")
        connection.execute(_build_rows_query(not is_first_schema).limit(0))
    except _READ_ERRORS as error:
        raise _make_schema_error(
            path, str(getattr(error, "orig", "its schema is damaged"))
        ) from error
    return columns


def _make_missing_table_error(path: Path, tables: set[str]) -> KdbcheckError:
    if "perf_db" in tables:
        description = "a performance database, which holds tuning values and no kernels"
    else:
        table_names = ", ".join(sorted(tables)[:5]) or "none"
        description = (
            f"a SQLite database, but no KDB: it has no table {TABLE} (tables: {table_names})"
        )
    return KdbcheckError(f"{path} is {description}", "Name a .kdb, .ukdb or .kdb.bz2 file")


def _make_schema_error(path: Path, reason: str) -> KdbcheckError:
    return KdbcheckError(
        f"the table {TABLE} of {path} is not MIOpen's: {reason}", "Build the KDB again with MIOpen"
    )


def _build_rows_query(has_hashes: bool) -> sqlalchemy.Select[Any]:
    blob = sqlalchemy.column("kernel_blob", sqlalchemy.BLOB)
    length = sqlalchemy.func.length(blob)
    md5: Any = sqlalchemy.cast(sqlalchemy.column("kernel_hash"), sqlalchemy.Text)
    size: Any = sqlalchemy.column("uncompressed_size")
    columns: list[Any] = [
        _ROW_ID,
        sqlalchemy.column("kernel_name"),
        sqlalchemy.column("kernel_args"),
        # A blob over the limit is never loaded: the query returns its length instead.
        sqlalchemy.case(
            (length > MAX_BLOB_BYTES, length), else_=sqlalchemy.cast(blob, sqlalchemy.BLOB)
        ),
        md5 if has_hashes else sqlalchemy.null(),
        size if has_hashes else sqlalchemy.literal(0),
    ]
    return sqlalchemy.select(*columns).select_from(sqlalchemy.table(TABLE)).order_by(_ROW_ID)
