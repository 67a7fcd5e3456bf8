"""Open a database with only the `sqlite3` driver, which a new process imports quickly."""

import operator
import os
import sqlite3
from dataclasses import dataclass
from pathlib import Path

# SQLite's wait for a lock cannot be interrupted, so it is split into short intervals.
POLL_INTERVAL_SECONDS = 0.1
_LOCK_FREE_QUERY = "mode=ro&immutable=1"


@dataclass(frozen=True)
class LockedFile:
    """A database file that an open read transaction has locked, so other readers need no lock."""

    path: Path
    size: int
    inode: int

    @classmethod
    def from_path(cls, path: Path) -> LockedFile | None:
        try:
            status = path.stat()
        except OSError:
            return None
        return cls(path, status.st_size, status.st_ino)

    def is_unchanged(self) -> bool:
        """Return whether `path` still has the recorded inode and size."""
        return self.from_path(self.path) == self

    def open(self) -> sqlite3.Connection:
        """Open a separate connection, which may be passed to another thread."""
        return open_sqlite(self.path, _LOCK_FREE_QUERY, check_same_thread=False)


def open_sqlite(path: Path, query: str, check_same_thread: bool = True) -> sqlite3.Connection:
    """Open a connection that starts no implicit transaction and tolerates non-UTF-8 text."""
    connection = sqlite3.connect(
        _build_file_uri(path, query),
        uri=True,
        timeout=POLL_INTERVAL_SECONDS,
        isolation_level=None,
        check_same_thread=check_same_thread,
    )
    connection.text_factory = operator.methodcaller("decode", "utf-8", "backslashreplace")
    return connection


def _build_file_uri(path: Path, query: str) -> str:
    """Return SQLite's URI for `path`, with `?`, `#` and `%` escaped."""
    uri = Path(os.path.realpath(path)).as_uri()
    if not uri.startswith("file:///"):  # SQLite parses a Windows share as part of the path.
        uri = "file:////" + uri.removeprefix("file://")
    return f"{uri}?{query}"
