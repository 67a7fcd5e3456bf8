"""Report directories that may contain MIOpen or its kernels, but cannot be listed."""

import os
from collections.abc import Iterator
from pathlib import Path

from kdbcheck.model.results.finding import Severity
from kdbcheck.rocm.machine import glob_sorted
from kdbcheck.rocm.model import CacheKind
from kdbcheck.support.escape import format_shell_command
from kdbcheck.tools.doctor.model import DoctorFinding, Inventory
from kdbcheck.tools.doctor.per_kernel_cache import list_hash_directories


def check(inventory: Inventory) -> Iterator[DoctorFinding]:
    reported: list[Path] = []
    for directory in sorted(set(_iterate_directories(inventory))):
        if not any(map(directory.is_relative_to, reported)) and (
            reason := _find_listing_error(directory)
        ):
            reported.append(directory)
            message = f"{directory} cannot be listed, so nothing in it was checked: {reason}."
            command = format_shell_command(["namei", "-l", directory])
            yield DoctorFinding("unlisted-folder", Severity.UNDECIDED, message, command, directory)


def _iterate_directories(inventory: Inventory) -> Iterator[Path]:
    for searched in inventory.searched:
        if searched.purpose != "GPU topology":
            yield searched.path
        if searched.purpose == "user cache":
            yield from glob_sorted(searched.path, "[0-9]*.*.*")
        elif not searched.found and searched.path.name not in ("usr", "local"):
            yield searched.path / "lib"
    for directory in inventory.folders:
        yield directory.path
        if directory.kind is CacheKind.USER:
            yield from list_hash_directories(directory.path)


def _find_listing_error(directory: Path) -> str | None:
    try:
        # Appending `.` requires search permission on the directory, without which its files cannot
        # be opened.
        os.listdir(os.path.join(directory, os.curdir))
    except FileNotFoundError, NotADirectoryError:
        is_broken = os.path.islink(directory) and not os.path.exists(directory)
        return "it is a broken link" if is_broken else None
    except OSError as error:
        return error.strerror
    return None
