"""Content ids of a checkout's files from earlier runs, validated by `stat` as git's index is.

A content id is git's blob id. It is cached by the file's size, timestamps and inode, except on
Windows and for a file that was modified within `RACY_WINDOW_NS`.
"""

import os
import pickle
import time
from pathlib import Path

from kdbcheck.support.cache import Cache

# A file can change again within one timestamp tick, which is two seconds on FAT.
RACY_WINDOW_NS = 2 * 10**9


class StatCache:
    """Content ids by path, each valid while its file's size, times and inode stay the same."""

    def __init__(self, root: Path, cache: Cache) -> None:
        self._cache, self._key = cache, f"content ids {root.resolve()}"
        stored = cache.load(self._key)
        self._entries: dict[str, tuple[tuple[int, ...], str]] = (
            pickle.loads(stored) if stored else {}
        )
        self._racy_threshold_ns = time.time_ns() - RACY_WINDOW_NS
        self._changed = False

    def get_content_id(self, path: str, file_stat: os.stat_result) -> str | None:
        entry = self._entries.get(path)
        return entry[1] if entry and entry[0] == _get_stat_signature(file_stat) else None

    def store_content_id(self, path: str, file_stat: os.stat_result, content_id: str) -> None:
        """Cache `content_id` for `path`. `file_stat` must be from before the file was read."""
        is_stable = max(file_stat.st_mtime_ns, file_stat.st_ctime_ns) < self._racy_threshold_ns
        if is_stable and self.get_content_id(path, file_stat) != content_id:
            self._entries[path] = _get_stat_signature(file_stat), content_id
            self._changed = True

    def save(self) -> None:
        if self._changed:
            self._cache.save(self._key, pickle.dumps(self._entries))


def _get_stat_signature(file_stat: os.stat_result) -> tuple[int, ...]:
    return file_stat.st_size, file_stat.st_mtime_ns, file_stat.st_ctime_ns, file_stat.st_ino
