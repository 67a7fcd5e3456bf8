"""The rows of a dry run: those of the input KDB, and those that MIOpen compiles."""

import contextlib
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kdbcheck.kdb.decode.row import decode_blobs
from kdbcheck.kdb.store.connect import open_connection
from kdbcheck.kdb.store.database import TABLE, Kdb, open_kdb
from kdbcheck.kdb.store.write import create_kdb
from kdbcheck.model.results.decode_error import DecodeError
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.dry_run.recording import CacheKey

_SELECT_KEYS = f"SELECT kernel_name, kernel_args, _rowid_ FROM {TABLE}"


def copy_kdb(kdb: Path, destination: Path) -> None:
    """Copy `kdb` page by page for MIOpen to open, decompressed and with its WAL applied."""
    destination.touch()
    with open_kdb(kdb) as source, open_connection(destination, "mode=rw") as target:
        if not source.has_hashes:
            raise KdbcheckError(
                f"{kdb} has the table of ROCm 3.3 and earlier, which this MIOpen cannot read",
                "Make a new one with --save, and no --kdb",
            )
        drivers: list[Any] = [
            database.connection.driver_connection for database in (source.connection, target)
        ]
        try:
            drivers[1].execute("PRAGMA synchronous = OFF")
            drivers[0].backup(drivers[1])
            drivers[1].execute("PRAGMA journal_mode = DELETE")
            check_result = drivers[1].execute("PRAGMA quick_check(1)").fetchone()[0]
        except sqlite3.Error as error:
            check_result = str(error)
    if check_result != "ok":
        raise KdbcheckError(
            f"cannot make a sound copy of {kdb}: {check_result.splitlines()[-1]}",
            "Check it with `kdbcheck scan`, and that TMPDIR has room for it",
        )


def read_row_ids(path: Path) -> dict[CacheKey, int]:
    with open_kdb(path) as kdb:
        return _query_row_ids(kdb)


def _query_row_ids(kdb: Kdb) -> dict[CacheKey, int]:
    return {
        CacheKey(row[0], row[1]): row[2] for row in kdb.connection.exec_driver_sql(_SELECT_KEYS)
    }


def read_compiled_keys(caches: Iterable[Path]) -> dict[CacheKey, Path]:
    """Map each key to the user cache that has it. A killed run's cache may have no table yet."""
    cache_by_key: dict[CacheKey, Path] = {}
    for cache in caches:
        with contextlib.suppress(KdbcheckError):
            cache_by_key |= dict.fromkeys(read_row_ids(cache), cache)
    return cache_by_key


def find_decode_errors(path: Path, row_ids: Iterable[int]) -> dict[int, DecodeError]:
    with open_kdb(path) as kdb:
        stored = {row.id: row.stored for row in map(kdb.read_row, row_ids) if row}
    contents = zip(stored, decode_blobs(stored.values()), strict=True)
    return {row: content for row, content in contents if isinstance(content, DecodeError)}


def save_rows(input_kdb: Path | None, added: dict[CacheKey, Path], output: Path) -> None:
    """Write the rows of `input_kdb` to `output`, then the `added` rows in key order."""
    with contextlib.ExitStack() as stack:
        template = stack.enter_context(open_kdb(input_kdb)) if input_kdb else None
        writer = stack.enter_context(create_kdb(output, template))
        if template:
            writer.copy_rows(
                template,
                sorted(row[2] for row in template.connection.exec_driver_sql(_SELECT_KEYS)),
            )
        for path in sorted(set(added.values())):
            with open_kdb(path) as cache:
                rows = sorted(_query_row_ids(cache).items())
                writer.copy_rows(cache, [row for key, row in rows if added.get(key) == path])
