"""Detect a file's type and the state of its journal from their first bytes."""

import bz2
import os
import re
import stat
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from kdbcheck.kdb.store import dvc
from kdbcheck.support.errors import KdbcheckError

SQLITE_MAGIC = b"SQLite format 3\0"
_JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")
_HEADER_BYTES = 100
_MIN_DATABASE_BYTES = 512
_LFS_POINTER = re.compile(rb"(?:\xef\xbb\xbf)?version https?://\S*(?:git-lfs|hawser)")
_DVC_POINTER = re.compile(rb"(?:\xef\xbb\xbf)?outs:\s")
_COMPRESSION_BY_MAGIC = {
    b"\x1f\x8b": "gzip",
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
    b"PK\x03\x04": "zip",
    b"7z\xbc\xaf": "7z",
}
_PERF_OR_FIND_LINE = re.compile(rb"[0-9]+[-x][0-9]+[-x][0-9]+[-x][\w-]+(?:=|$)")


class FileKind(StrEnum):
    """The detected type of a path."""

    SQLITE = "sqlite"
    BZIP2 = "bzip2"
    MISSING = "missing"
    UNREADABLE = "unreadable"
    NOT_A_FILE = "not-a-file"
    EMPTY = "empty"
    LFS_POINTER = "lfs-pointer"
    DVC_POINTER = "dvc-pointer"
    OTHERWISE_PACKED = "otherwise-packed"
    TEXT_DATABASE = "text-database"
    OTHER = "other"


@dataclass(frozen=True)
class FileInfo:
    """A file's kind and size, and the state of its logs."""

    kind: FileKind
    size: int = 0
    wal_mode: bool = False
    wal_bytes: int | None = None  # None when there is no such file
    journal_bytes: int | None = None
    hot_journal: bool = False  # a write is in progress, or was interrupted
    has_shm: bool = False
    stated_size: int = 0  # the size that the SQLite header declares
    reason: str = ""  # why it is unreadable, or its type if it is not a regular file

    @property
    def truncated(self) -> bool:
        # During a write, the missing pages are in the log or have yet to be rolled back.
        return self.size < self.stated_size and not (self.wal_bytes or self.hot_journal)


def get_sidecar_path(path: Path, suffix: str) -> Path:
    """Return the path of a `-wal`, `-shm` or `-journal` file, which is beside a link's target."""
    return Path(os.path.realpath(path) + suffix)


def probe_file(path: Path) -> FileInfo:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            return FileInfo(FileKind.NOT_A_FILE, reason="a folder" if path.is_dir() else "")
        head = _read_header(path)
        size = path.stat().st_size  # After the header, so that a growing file is not short.
    except FileNotFoundError, NotADirectoryError:
        return FileInfo(FileKind.MISSING)
    except OSError as error:
        return FileInfo(FileKind.UNREADABLE, reason=error.strerror or str(error))
    kind = _detect_file_kind(head)
    journal = get_sidecar_path(path, "-journal")
    return FileInfo(
        kind,
        size,
        wal_mode=_has_wal_flag(head),
        wal_bytes=_get_file_size(get_sidecar_path(path, "-wal")),
        journal_bytes=_get_file_size(journal),
        hot_journal=_is_hot_journal(journal),
        has_shm=_get_file_size(get_sidecar_path(path, "-shm")) is not None,
        stated_size=_parse_declared_size(head) if kind is FileKind.SQLITE else 0,
        reason=_detect_compression(head),
    )


def is_in_wal_mode(path: Path) -> bool:
    """Return whether the header of a database, compressed or not, declares WAL mode.

    A corrupt database is reported later, when it is opened.
    """
    file_info = probe_file(path)
    if file_info.kind is not FileKind.BZIP2:
        return file_info.wal_mode
    try:
        with bz2.open(path) as stream:
            return _has_wal_flag(stream.read(_HEADER_BYTES))
    except OSError, EOFError:
        return False


def get_validation_error(path: Path | str, file_info: FileInfo) -> KdbcheckError | None:
    """Return the error that explains why `path` cannot be a KDB, or None if it may be one."""
    if file_info.truncated:
        return KdbcheckError(
            f"{path} is a truncated database: it has {file_info.size:,} of its "
            f"{file_info.stated_size:,} bytes",
            "Copy or download it again",
        )
    if file_info.kind is FileKind.MISSING and (pointer := dvc.find_pointer(Path(path))):
        return dvc.make_not_pulled_error(Path(path), pointer)
    if file_info.kind is FileKind.MISSING and os.path.islink(path):
        return KdbcheckError(
            f"{path} is a link to {os.readlink(path)}, which does not exist",
            "Mend or remove the link",
        )
    kdb_hint = "Name a .kdb, .ukdb or .kdb.bz2 file"
    messages = {
        FileKind.MISSING: ("does not exist", "Check the path"),
        FileKind.UNREADABLE: (f"cannot be read: {file_info.reason}", "Check its permissions"),
        FileKind.NOT_A_FILE: (f"is {file_info.reason or 'not a regular file'}", kdb_hint),
        FileKind.EMPTY: ("is an empty file", "Copy or download it again, or delete it"),
        FileKind.LFS_POINTER: (
            "is a Git LFS pointer, not the database itself",
            "Run `git lfs pull` in its checkout",
        ),
        FileKind.DVC_POINTER: (
            "is a DVC pointer, not the database itself",
            "Run `dvc pull` in its checkout, and name the file that it fetches",
        ),
        FileKind.OTHERWISE_PACKED: (
            f"is packed with {file_info.reason}, which neither MIOpen nor kdbcheck reads",
            "Unpack it, and name the result",
        ),
        FileKind.TEXT_DATABASE: (
            "is a performance or find database in text form, which holds no kernels",
            kdb_hint,
        ),
        FileKind.OTHER: ("is not a SQLite database, so it is no KDB", kdb_hint),
    }
    if file_info.kind not in messages:
        return None
    cause, next_step = messages[file_info.kind]
    return KdbcheckError(f"{path} {cause}", next_step)


def _detect_file_kind(head: bytes) -> FileKind:
    if not head:
        return FileKind.EMPTY
    if head.startswith(SQLITE_MAGIC) or SQLITE_MAGIC.startswith(head):
        return FileKind.SQLITE
    if head.startswith(b"BZh"):
        return FileKind.BZIP2
    if _LFS_POINTER.match(head):
        return FileKind.LFS_POINTER
    if _DVC_POINTER.match(head):
        return FileKind.DVC_POINTER
    if _detect_compression(head):
        return FileKind.OTHERWISE_PACKED
    return FileKind.TEXT_DATABASE if _PERF_OR_FIND_LINE.match(head) else FileKind.OTHER


def _detect_compression(head: bytes) -> str:
    return next(
        (name for magic, name in _COMPRESSION_BY_MAGIC.items() if head.startswith(magic)), ""
    )


def _has_wal_flag(head: bytes) -> bool:
    return head.startswith(SQLITE_MAGIC) and head[19:20] == b"\x02"


def _parse_declared_size(head: bytes) -> int:
    # The page count is valid only while the change counter equals its "valid for" copy.
    if len(head) < _HEADER_BYTES or head[24:28] != head[92:96]:
        return _MIN_DATABASE_BYTES
    page_size = int.from_bytes(head[16:18], "big")
    return (65536 if page_size == 1 else page_size) * int.from_bytes(head[28:32], "big")


def _read_header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES)


def _get_file_size(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except OSError:
        return None


def _is_hot_journal(journal: Path) -> bool:
    try:
        return journal.is_file() and _read_header(journal).startswith(_JOURNAL_MAGIC)
    except OSError:
        return False
