"""Write a file atomically."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from kdbcheck.support.errors import KdbcheckError

_FD_DIRECTORY = "/proc/self/fd"


@contextlib.contextmanager
def open_atomic_output(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` when the block completes.

    On Linux the file is unnamed until then, so even `kill -9` leaves no temporary file.
    """
    try:
        with reserve_temporary_path(path) as temporary_path:
            unnamed_file = _open_unnamed_file(path.parent)
            with unnamed_file or temporary_path.open("xb") as file:
                _copy_permissions(path, file)
                yield file
                file.flush()
                os.fsync(file.fileno())
                if unnamed_file:
                    _link_unnamed_file(file, temporary_path)
            os.replace(temporary_path, path)
    except OSError as error:
        raise make_write_error(path, error.strerror or str(error)) from error


@contextlib.contextmanager
def reserve_temporary_path(sibling: Path) -> Iterator[Path]:
    """Yield an unused path in the directory of `sibling`, and remove its file on exit.

    The path is on the same file system, and no scan mistakes its name for a KDB's.
    """
    temporary_path = sibling.parent / f".kdbcheck-{os.urandom(6).hex()}.tmp"
    try:
        yield temporary_path
    finally:
        with contextlib.suppress(OSError):
            temporary_path.unlink()


def make_write_error(path: Path, reason: str) -> KdbcheckError:
    return KdbcheckError(
        f"cannot write {path}: {reason}", "Check that its folder exists, is writable and has room"
    )


def _copy_permissions(old_path: Path, new_file: BinaryIO) -> None:
    """Copy the mode and owner of `old_path` to `new_file`, so that a private file stays private."""
    if not (hasattr(os, "fchown") and os.path.isfile(old_path)):
        return
    status = old_path.stat()
    mode = status.st_mode & 0o777
    with contextlib.suppress(OSError):  # Only root may change the owner.
        os.fchown(new_file.fileno(), status.st_uid, -1)
    try:
        os.fchown(new_file.fileno(), -1, status.st_gid)
    except OSError:
        mode &= ~0o070  # The group permissions applied to a different group.
    with contextlib.suppress(OSError):  # Not every file system has modes.
        os.fchmod(new_file.fileno(), mode)


def _open_unnamed_file(directory: Path) -> BinaryIO | None:
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_FD_DIRECTORY):
        with contextlib.suppress(OSError):  # Not every file system supports O_TMPFILE.
            return os.fdopen(os.open(directory, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def _link_unnamed_file(file: BinaryIO, path: Path) -> None:
    # `os.link` follows the link in /proc only if a directory descriptor is passed.
    directory_fd = os.open(_FD_DIRECTORY, os.O_RDONLY)
    try:
        os.link(str(file.fileno()), path, src_dir_fd=directory_fd)
    finally:
        os.close(directory_fd)
