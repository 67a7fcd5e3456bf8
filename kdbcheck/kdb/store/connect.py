"""Open a consistent snapshot of a database without modifying its file or directory.

SQLite's read-only mode is not enough. On a WAL database it creates `-wal` and `-shm` files, and
`immutable=1` ignores the rows in the log. If SQLite cannot read the original, it reads a private
copy.
"""

import contextlib
import functools
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy
from sqlalchemy.exc import DBAPIError

from kdbcheck.kdb.store.archive import DecompressionOptions, decompress_archive
from kdbcheck.kdb.store.dvc import require_pulled
from kdbcheck.kdb.store.probe import (
    FileInfo,
    FileKind,
    get_sidecar_path,
    get_validation_error,
    probe_file,
)
from kdbcheck.kdb.store.raw_connection import POLL_INTERVAL_SECONDS, LockedFile, open_sqlite
from kdbcheck.support.errors import KdbcheckError

LOCK_TIMEOUT_SECONDS = 5.0
_LOG_SUFFIXES = ("-wal", "-journal")


def get_locked_file(connection: sqlalchemy.Connection) -> LockedFile | None:
    """Return the connection's file; None for a WAL database, whose rows may be in the log."""
    if connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal":
        return None
    locked_file: LockedFile | None = connection.info["file"]
    return locked_file


def open_connection(path: Path, query: str) -> sqlalchemy.Connection:
    """Open a SQLAlchemy connection through `open_sqlite`."""
    create = functools.partial(open_sqlite, path, query)
    engine = sqlalchemy.create_engine("sqlite://", creator=create, poolclass=sqlalchemy.NullPool)
    connection = engine.connect()
    connection.info["file"] = LockedFile.from_path(path)
    return connection


@contextlib.contextmanager
def open_snapshot(
    path: Path, decompression: DecompressionOptions
) -> Iterator[sqlalchemy.Connection]:
    """Open a connection in a read transaction, which isolates it from concurrent writers."""
    with contextlib.ExitStack() as cleanup:
        try:
            connection = _open_with_retry(path, cleanup, decompression)
        except (DBAPIError, UnicodeDecodeError) as error:
            # SQLite quotes the corrupt text, and Python may fail to decode that message.
            reason = error.orig if isinstance(error, DBAPIError) else "malformed database schema"
            raise KdbcheckError(
                f"{path} is a damaged database: {reason}", "Copy or download it again"
            ) from error
        except OSError as error:
            raise KdbcheckError(
                f"cannot make a temporary copy of {path}: {error.strerror}",
                "Check its permissions, or set TMPDIR to a folder with room for it",
            ) from error
        yield cleanup.enter_context(connection)


def _open_with_retry(
    path: Path, cleanup: contextlib.ExitStack, decompression: DecompressionOptions
) -> sqlalchemy.Connection:
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while True:
        with contextlib.ExitStack() as attempt:
            if connection := _try_open(path, attempt, decompression):
                cleanup.push(attempt.pop_all())
                return connection
        if time.monotonic() > deadline:
            raise KdbcheckError(
                f"{path} is locked by a program that is writing to it",
                "Wait for that program to finish, or scan a copy",
            )
        time.sleep(POLL_INTERVAL_SECONDS / 10)


def _try_open(
    path: Path, cleanup: contextlib.ExitStack, decompression: DecompressionOptions
) -> sqlalchemy.Connection | None:
    """Open the file or a private copy; return None if a writer blocks it."""
    file_info = probe_file(path)
    if file_info.kind not in (FileKind.MISSING, FileKind.UNREADABLE, FileKind.NOT_A_FILE):
        require_pulled(path)
    if error := get_validation_error(path, file_info):
        raise error
    if file_info.kind is FileKind.BZIP2:
        copy = _make_temporary_path(cleanup)
        decompress_archive(path, copy, decompression)
        _require_database(f"the content of {path}", probe_file(copy))
        return _begin_read_transaction(copy, "mode=rw")
    uses_wal = file_info.wal_mode or file_info.wal_bytes is not None
    if not uses_wal or (file_info.has_shm and file_info.wal_bytes is not None):
        try:
            return _begin_read_transaction(path, "mode=ro&readonly_shm=1")
        except DBAPIError:
            # Crash recovery has to write, so it runs on the copy.
            if not (uses_wal or file_info.journal_bytes):
                raise
    copy = _make_temporary_path(cleanup)
    return _begin_read_transaction(copy, "mode=rw") if _copy_if_unchanged(path, copy) else None


def _require_database(name: str, file_info: FileInfo) -> None:
    is_nested_bzip2 = file_info.kind is FileKind.BZIP2
    if error := get_validation_error(
        name, FileInfo(FileKind.OTHER) if is_nested_bzip2 else file_info
    ):
        raise error


def _begin_read_transaction(path: Path, query: str) -> sqlalchemy.Connection | None:
    with contextlib.ExitStack() as on_failure:
        try:
            connection = on_failure.enter_context(open_connection(path, query))
            connection.exec_driver_sql("BEGIN")
            connection.exec_driver_sql("SELECT count(*) FROM sqlite_master").all()
        except DBAPIError as error:
            if str(error.orig) in ("database is locked", "locking protocol"):
                return None
            raise
        on_failure.pop_all()
    return connection


def _make_temporary_path(cleanup: contextlib.ExitStack) -> Path:
    return Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="kdbcheck-")), "copy.kdb")


def _copy_if_unchanged(path: Path, copy: Path) -> bool:
    """Copy the database and its logs; return False if they changed meanwhile."""
    sources = {suffix: get_sidecar_path(path, suffix) for suffix in ("", *_LOG_SUFFIXES)}
    before = [_get_stat_signature(source) for source in sources.values()]
    for suffix, source in sources.items():
        with contextlib.suppress(FileNotFoundError):
            shutil.copyfile(source, get_sidecar_path(copy, suffix))
    return before == [_get_stat_signature(source) for source in sources.values()]


def _get_stat_signature(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_size, status.st_mtime_ns
