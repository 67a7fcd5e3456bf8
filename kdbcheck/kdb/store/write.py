"""Write a new KDB from rows that are copied and rows that are added."""

import bz2
import contextlib
import itertools
import shutil
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy.exc import DBAPIError

from kdbcheck.kdb.store.blob import compress_blob
from kdbcheck.kdb.store.connect import open_connection
from kdbcheck.kdb.store.database import TABLE, Kdb
from kdbcheck.support.atomic import make_write_error, open_atomic_output, reserve_temporary_path

_COLUMNS = "kernel_name, kernel_args, kernel_blob, kernel_hash, uncompressed_size"
_MIOPEN_SCHEMA = (
    f"CREATE TABLE `{TABLE}` (`id` INTEGER PRIMARY KEY ASC,`kernel_name` TEXT NOT NULL,"
    "`kernel_args` TEXT NOT NULL,`kernel_blob` BLOB NOT NULL,`kernel_hash` TEXT NOT NULL,"
    "`uncompressed_size` INT NOT NULL)",
    f"CREATE UNIQUE INDEX `idx_{TABLE}` ON {TABLE}(kernel_name, kernel_args)",
)
_READ_SCHEMA = f"""
    SELECT sql FROM sqlite_master
    WHERE lower(tbl_name) = '{TABLE}' AND type IN ('table', 'index') AND sql IS NOT NULL
    ORDER BY type DESC, name
"""
_INSERT_BATCH_SIZE = 64


class _RawText(bytes):
    """A text value as it is stored, which need not be UTF-8."""


class KdbWriter:
    """The rows of a new KDB. As in MIOpen, a row replaces an earlier one with its key."""

    def __init__(self, connection: sqlalchemy.Connection, template: Kdb | None) -> None:
        self._execute = connection.exec_driver_sql
        self._template = template
        schema = (
            template.connection.exec_driver_sql(_READ_SCHEMA).scalars()
            if template
            else _MIOPEN_SCHEMA
        )
        for statement in list(schema):
            self._execute(statement)

    def copy_rows(self, kdb: Kdb, row_ids: Iterable[int]) -> None:
        """Copy rows byte for byte. Rows of the template KDB keep their ids."""
        columns, target = (
            ("*", TABLE) if kdb is self._template else (_COLUMNS, f"{TABLE} ({_COLUMNS})")
        )
        with contextlib.closing(_iter_raw_rows(kdb, columns, row_ids)) as rows:
            for is_text, same_type_rows in itertools.groupby(rows, _get_text_column_mask):
                placeholders = ", ".join("CAST(? AS TEXT)" if text else "?" for text in is_text)
                while batch := list(itertools.islice(same_type_rows, _INSERT_BATCH_SIZE)):
                    self._execute(f"INSERT OR REPLACE INTO {target} VALUES ({placeholders})", batch)

    def add_row(
        self, object_name: str, options: str, binary: bytes, row_id: int | None = None
    ) -> None:
        """Store an uncompressed `binary` under a key. `object_name` includes the `.o` suffix."""
        stored = compress_blob(binary)
        self._execute(
            f"INSERT OR REPLACE INTO {TABLE} (_rowid_, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)",
            (row_id, object_name, options, stored.blob, stored.md5, stored.unpacked_size),
        )


@contextlib.contextmanager
def create_kdb(output: Path, template: Kdb | None = None) -> Iterator[KdbWriter]:
    """Write `output` atomically when the block ends. A `.bz2` name is compressed.

    The schema is that of `template`, or else MIOpen's own.
    """
    with open_atomic_output(output) as target, reserve_temporary_path(output) as temporary_path:
        try:
            with temporary_path.open("x+b") as database_file:
                with open_connection(temporary_path, "mode=rw") as connection:
                    # An unlinked file is freed if the process is killed. Windows does not allow
                    # this.
                    with contextlib.suppress(OSError):
                        temporary_path.unlink()
                    # The file is discarded on failure, so it needs no rollback.
                    for setting in ("journal_mode", "synchronous"):
                        connection.exec_driver_sql(f"PRAGMA {setting} = OFF")
                    connection.exec_driver_sql("BEGIN")
                    yield KdbWriter(connection, template)
                    connection.exec_driver_sql("COMMIT")
                is_bzip2 = output.suffix.lower() == ".bz2"
                with bz2.open(target, "wb") if is_bzip2 else contextlib.nullcontext(target) as sink:
                    shutil.copyfileobj(database_file, sink, 2**20)
        except DBAPIError as error:
            raise make_write_error(output, str(error.orig)) from error


def write_copy(kdb: Kdb, row_ids: Iterable[int], output: Path) -> None:
    """Copy the schema and these rows as they are."""
    with create_kdb(output, template=kdb) as writer:
        writer.copy_rows(kdb, row_ids)


def _get_text_column_mask(row: tuple[object, ...]) -> list[bool]:
    return [isinstance(value, _RawText) for value in row]


def _iter_raw_rows(kdb: Kdb, columns: str, row_ids: Iterable[int]) -> Generator[tuple[object, ...]]:
    """Yield each row as stored. Seeking by id also skips corrupt pages."""
    driver: Any = kdb.connection.connection.driver_connection
    original_factory, driver.text_factory = driver.text_factory, _RawText
    try:
        for row_id in row_ids:
            query = f"SELECT {columns} FROM {TABLE} WHERE _rowid_ = ?"
            yield from map(tuple, kdb.connection.exec_driver_sql(query, (row_id,)))
    finally:
        driver.text_factory = original_factory
