"""The cache of builds without SQLite: one code object per file, under a hash of its options.

The options cannot be recovered from the hash, so a verdict must be valid for every launch of the
file.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from kdbcheck.check.host.model import Host
from kdbcheck.kdb.codeobject.model import Binary, CodeObjectError
from kdbcheck.kdb.codeobject.read import read_binary
from kdbcheck.kdb.store.keys import split_object_name
from kdbcheck.kdb.store.row import MAX_BLOB_BYTES
from kdbcheck.model.contract.compatibility import classify_launch
from kdbcheck.model.results.finding import Verdict
from kdbcheck.model.results.scan import FileResult, RowResult
from kdbcheck.model.signature import Compatibility
from kdbcheck.rocm.machine import glob_sorted

_HASH = re.compile(r"[0-9a-f]{32}")


def list_hash_directories(directory: Path) -> list[Path]:
    return [path for path in glob_sorted(directory, "?" * 32) if _HASH.fullmatch(path.name)]


def list_cached_objects(directory: Path) -> list[Path]:
    return [
        path
        for subdirectory in list_hash_directories(directory)
        for path in glob_sorted(subdirectory, "*")
        if split_object_name(path.name)[1] and os.path.isfile(path)
    ]


def scan_cached_objects(directory: Path, files: Sequence[Path], host: Host | None) -> FileResult:
    """Check each of `files` as a row whose `kernel_file` is its path relative to `directory`."""
    rows = tuple(
        RowResult(
            row_id, path.relative_to(directory).as_posix(), "", _check_cached_object(path, host)
        )
        for row_id, path in enumerate(files, 1)
    )
    return FileResult(str(directory), rows, host=host.description if host else "no contract")


def _check_cached_object(path: Path, host: Host | None) -> Verdict:
    try:
        with path.open("rb") as file:
            binary = read_binary(file.read(MAX_BLOB_BYTES))
    except OSError, CodeObjectError:
        return Verdict.UNREADABLE
    if host is None:
        return Verdict.UNDECIDED
    return _compare_signatures(split_object_name(path.name)[0], binary, host)


def _compare_signatures(kernel_file: str, binary: Binary, host: Host) -> Verdict:
    file_launches = host.index.find_file_launches(kernel_file)
    kernels = [kernel for code in binary.objects for kernel in code.kernels or ()]
    if file_launches.unresolved:
        return Verdict.UNDECIDED
    kernel_matches: list[set[Compatibility | None]] = [
        {
            classify_launch(launch, kernel.signature) if kernel.signature else None
            for launch in launches
        }
        for kernel in kernels
        if (launches := file_launches.find_launches(kernel.name))
    ]
    if {Compatibility.MISMATCH} in kernel_matches:
        return Verdict.STALE
    return (
        Verdict.COMPATIBLE
        if kernel_matches and all(matches == {Compatibility.EXACT} for matches in kernel_matches)
        else Verdict.UNDECIDED
    )
