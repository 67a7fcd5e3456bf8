"""A cache of decoded rows keyed by their stored bytes, so that a scan decodes only changed rows.

One SQLite file serves every KDB, since a rebuilt or copied KDB shares most rows with the previous
one. On any error with that file, the scan falls back to uncached decoding.

The key is a SHA-256 digest of the stored blob, its declared hash and size, and kdbcheck's own
version and code. Verdicts are not cached, so an entry is valid for any host.
"""

import contextlib
import hashlib
import sqlite3
import zlib
from collections.abc import Iterator, Sequence

from kdbcheck.kdb.store.row import StoredBlob
from kdbcheck.support.cache import Cache, compute_code_fingerprint

FILE_NAME = "rows.sqlite"
_KEY_BYTES = 16
_LOCK_TIMEOUT_SECONDS = 0.25
_MAX_LOCK_TIMEOUTS = 8
_MAX_UNSAVED_BYTES = 4 * 2**20
_SETUP_SQL = """
    PRAGMA synchronous = OFF;
    PRAGMA cache_size = -16000;
    CREATE TABLE IF NOT EXISTS records (key BLOB NOT NULL UNIQUE, checksum INT, record BLOB);
"""


class DecodeCache:
    """The on-disk records of decoded rows, keyed by a hash of the stored columns."""

    def __init__(self, cache: Cache) -> None:
        self._max_bytes = cache.max_bytes
        self._unsaved: list[tuple[bytes, int, bytes]] = []
        self._unsaved_bytes = 0
        self._failure_count = 0
        self._connection: sqlite3.Connection | None = None
        if cache.folder is None:
            return
        self._path = cache.folder / FILE_NAME
        self._version = compute_code_fingerprint()
        with self._handle_errors():
            cache.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self._path, timeout=_LOCK_TIMEOUT_SECONDS)
            self._connection.executescript(_SETUP_SQL)

    def compute_keys(self, batch: Sequence[StoredBlob]) -> list[bytes]:
        if self._connection is None:
            return [b""] * len(batch)
        return [self._compute_key(stored) for stored in batch]

    def _compute_key(self, stored: StoredBlob) -> bytes:
        # The declared hash and size are themselves checked, so the key must cover the blob too.
        header = f"{self._version}{stored.md5!r} {stored.unpacked_size} {stored.fault!r}\n"
        digest = hashlib.sha256(header.encode())
        digest.update(stored.blob)
        return digest.digest()[:_KEY_BYTES]

    def load(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        if self._connection is not None and keys:
            # Not IN, which sorts the keys. Rows come in the order in which they were saved.
            key_table = f"(VALUES {','.join(['(?)'] * len(keys))})"
            query = (
                f"SELECT key, checksum, record FROM {key_table} CROSS JOIN records ON key = column1"
            )
            with self._handle_errors():
                return {
                    key: record
                    for key, checksum, record in self._connection.execute(query, keys).fetchall()
                    if type(key) is type(record) is bytes
                    and checksum == _compute_checksum(key, record)
                }
        return {}

    def add(self, key: bytes, record: bytes) -> None:
        if self._connection is not None:
            self._unsaved.append((key, _compute_checksum(key, record), record))
            self._unsaved_bytes += len(record)
            if self._unsaved_bytes > _MAX_UNSAVED_BYTES:
                self._flush_records()

    def close(self) -> None:
        self._flush_records()
        self._disconnect()

    def _flush_records(self) -> None:
        unsaved, self._unsaved, self._unsaved_bytes = self._unsaved, [], 0
        if self._connection is not None and unsaved:
            with self._handle_errors(), self._connection as connection:
                connection.executemany("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", unsaved)
                self._evict(connection)

    def _evict(self, connection: sqlite3.Connection) -> None:
        """Delete the oldest records. Tracking each use would make every cached scan write."""
        drop_oldest_quarter = """
            DELETE FROM records WHERE rowid <=
                (SELECT (3 * min(rowid) + max(rowid)) / 4 FROM records)
        """
        while _query_used_bytes(connection) > self._max_bytes:
            if not connection.execute(drop_oldest_quarter).rowcount:
                return

    @contextlib.contextmanager
    def _handle_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, UnicodeDecodeError) as error:
            is_busy = "locked" in str(error)
            self._failure_count += 1
            if is_busy and self._failure_count < _MAX_LOCK_TIMEOUTS:
                return
            self._disconnect()
            if not is_busy:  # Corrupt file or full disk. The next scan recreates the cache.
                with contextlib.suppress(OSError):
                    self._path.unlink()

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None


def _compute_checksum(key: bytes, record: bytes) -> int:
    return zlib.crc32(record, zlib.crc32(key))


def _query_used_bytes(connection: sqlite3.Connection) -> int:
    page_count, free_page_count, page_size = (
        int(connection.execute(f"PRAGMA {name}").fetchone()[0])
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (page_count - free_page_count) * page_size
