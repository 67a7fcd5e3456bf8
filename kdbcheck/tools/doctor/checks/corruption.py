"""Report files that are not usable databases: Git LFS pointers, and empty or corrupt files."""

import collections
import os
from collections.abc import Iterator
from pathlib import Path

from kdbcheck.kdb.store.database import open_kdb
from kdbcheck.kdb.store.probe import FileInfo, FileKind, get_validation_error
from kdbcheck.model.kdb_name import parse_kdb_name
from kdbcheck.model.results.finding import Severity
from kdbcheck.rocm.machine import resolve_path
from kdbcheck.rocm.model import CacheDirectory, CacheKind
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.escape import format_shell_command
from kdbcheck.tools.doctor import commands, packages
from kdbcheck.tools.doctor.model import DatabaseFile, DoctorFinding, Inventory


def check(inventory: Inventory) -> Iterator[DoctorFinding]:
    for database in inventory.databases:
        if database.probe and (finding := _check_database(inventory, database, database.probe)):
            yield finding


def report_lfs_pointer(
    inventory: Inventory, path: Path, directory: CacheDirectory, severity: Severity
) -> DoctorFinding:
    checkout = next(
        (parent for parent in resolve_path(path).parents if os.path.exists(parent / ".git")), None
    )
    if checkout:
        command = format_shell_command(["git", "-C", checkout, "lfs", "pull"])
    else:
        command = _format_replacement_command(inventory, path, directory)
    message = f"{path} is a Git LFS pointer: it was packaged without the database that it names."
    return DoctorFinding("lfs-pointer", severity, message, command, path)


def _check_database(
    inventory: Inventory, database: DatabaseFile, probe_result: FileInfo
) -> DoctorFinding | None:
    path, severity, result = database.path, database.fault_severity, database.result
    replace_command = _format_replacement_command(inventory, path, database.folder)
    if probe_result.kind is FileKind.LFS_POINTER:
        return report_lfs_pointer(inventory, path, database.folder, severity)
    if os.path.islink(path) and not os.path.exists(path):
        message = f"{path} is a link that leads to no file."
        return DoctorFinding("damaged-database", Severity.WARNING, message, replace_command, path)
    if probe_result.kind is FileKind.UNREADABLE:
        if database.kind is CacheKind.USER and database.in_use:
            return None  # It is also unwritable, and is reported as such.
        chmod_command = "sudo " + format_shell_command(["chmod", "a+r", path])
        message = f"{path} cannot be read: {probe_result.reason}."
        return DoctorFinding("unreadable-database", severity, message, chmod_command, path)
    if probe_result.kind is FileKind.EMPTY or (result and not result.error and not result.rows):
        return _report_empty_database(database, probe_result, replace_command)
    if probe_result.kind is FileKind.BZIP2:
        message = f"{path} is still packed with bzip2, which MIOpen does not read."
        decompress_command = commands.join_commands(
            commands.format_command("mv", path, f"{path}.bz2", modified_path=path),
            commands.format_command("bunzip2", f"{path}.bz2", modified_path=path),
        )
        return DoctorFinding("damaged-database", severity, message, decompress_command, path)
    if validation_error := get_validation_error(path, probe_result):
        return DoctorFinding(
            "damaged-database", severity, f"{validation_error.cause}.", replace_command, path
        )
    if result and result.error:
        if cause := _find_permanent_error(path):
            return DoctorFinding("damaged-database", severity, f"{cause}.", replace_command, path)
        scan_command = format_shell_command(["kdbcheck", "scan", path])
        return DoctorFinding("unchecked-rows", Severity.UNDECIDED, result.error, scan_command, path)
    return None


def _report_empty_database(
    database: DatabaseFile, probe_result: FileInfo, replace_command: str
) -> DoctorFinding:
    path = database.path
    if database.kind is CacheKind.SYSTEM:
        message = f"{path} is empty, so MIOpen compiles every kernel that it should have held."
        return DoctorFinding(
            "empty-database", database.fault_severity, message, replace_command, path
        )
    if probe_result.kind is FileKind.EMPTY:
        message = f"{path} has no bytes: a full disk, a quota or a killed job cut off its making."
        return DoctorFinding("empty-database", Severity.WARNING, message, replace_command, path)
    message = f"{path} has no rows, as is usual until MIOpen has had to compile a kernel."
    return DoctorFinding("empty-database", Severity.NOTE, message, path=path)


def _find_permanent_error(path: Path) -> str | None:
    """Return why `path` cannot be read.

    Return None for a transient failure: a lock, a full disk or a lost worker.
    """
    try:
        with open_kdb(path) as kdb:
            collections.deque(kdb.iter_rows(), maxlen=0)
    except KdbcheckError as error:
        is_locked = error.cause.startswith(f"{path} is locked")
        is_transient = is_locked or isinstance(error.__cause__, OSError)
        return None if is_transient else error.cause
    return None


def _format_replacement_command(inventory: Inventory, path: Path, directory: CacheDirectory) -> str:
    """Return a command that renames `path`, which is sufficient, and then fetches a new file."""
    name = parse_kdb_name(path.name)
    owner = next(
        (install for install in directory.installs if install.db_folder == directory.path), None
    )
    fetch_command = None
    has_package = owner and not packages.explain_missing_package(inventory.machine, owner)
    if has_package and owner and name and packages.is_published(name, owner.rocm):
        fetch_command = packages.format_install_command(
            inventory.machine, owner, name.arch, reinstall=True
        )
    return commands.join_commands(commands.format_quarantine_command(path), fetch_command)
