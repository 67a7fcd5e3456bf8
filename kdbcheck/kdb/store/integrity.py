"""SQLite's integrity check of the entire file.

MIOpen finds rows through the index, so a readable table is not sufficient.
"""

import contextlib
import sqlite3
import threading
from collections.abc import Callable, Iterator

import sqlalchemy
from sqlalchemy.exc import DBAPIError

from kdbcheck.kdb.store.raw_connection import POLL_INTERVAL_SECONDS, LockedFile
from kdbcheck.kdb.store.row import READ_ERRORS

_CHECK_SQL = "PRAGMA integrity_check(1)"
# The check seeks every row in the index, and takes four times as long if the index exceeds the page
# cache.
_ENLARGE_CACHE_SQL = "PRAGMA cache_size = -32000"


@contextlib.contextmanager
def run_integrity_check(
    connection: sqlalchemy.Connection, locked_file: LockedFile | None
) -> Iterator[Callable[[], bool]]:
    """Start the check on another core, and yield a function that waits for its result."""

    def check_synchronously() -> bool:
        with contextlib.suppress(DBAPIError, *READ_ERRORS):
            connection.exec_driver_sql(_ENLARGE_CACHE_SQL)
            return connection.exec_driver_sql(_CHECK_SQL).scalar() == "ok"
        return False

    thread_connection = None
    if locked_file and locked_file.is_unchanged():
        with contextlib.suppress(sqlite3.Error):
            thread_connection = locked_file.open()
    if thread_connection is None:
        yield check_synchronously
        return
    passed = threading.Event()

    def check_in_thread() -> None:
        with contextlib.suppress(*READ_ERRORS):
            thread_connection.execute(_ENLARGE_CACHE_SQL)
            if thread_connection.execute(_CHECK_SQL).fetchall() == [("ok",)]:
                passed.set()

    def wait_for_result() -> bool:
        thread.join()
        return passed.is_set()

    with contextlib.closing(thread_connection):
        thread = threading.Thread(target=check_in_thread, daemon=True)
        thread.start()
        try:
            yield wait_for_result
        finally:
            while thread.is_alive():  # An interrupt that comes before a statement starts is lost.
                thread_connection.interrupt()
                thread.join(POLL_INTERVAL_SECONDS)
