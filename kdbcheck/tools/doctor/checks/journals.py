"""Report journal files left by a terminated process, and system KDBs in WAL mode."""

import os
from collections.abc import Iterator

from kdbcheck.kdb.store.probe import FileInfo, FileKind, get_sidecar_path
from kdbcheck.model.results.finding import Severity
from kdbcheck.rocm.filesystem import is_locked, is_writable_directory
from kdbcheck.rocm.machine import glob_sorted, resolve_path
from kdbcheck.rocm.model import CacheKind
from kdbcheck.tools.doctor import commands
from kdbcheck.tools.doctor.model import DatabaseFile, DoctorFinding, Inventory

_WHEN_IDLE = "Run this when no job, on any node, is using it."


def check(inventory: Inventory) -> Iterator[DoctorFinding]:
    for database in inventory.databases:
        probe_result = database.probe
        if probe_result and probe_result.kind is FileKind.SQLITE and not probe_result.truncated:
            # A journal file is expected while MIOpen is running.
            if not is_locked(
                inventory.machine, database.path, get_sidecar_path(database.path, "-shm")
            ):
                yield from _report_leftover_journals(database, probe_result)
            if database.kind is CacheKind.SYSTEM and probe_result.wal_mode:
                yield _report_wal_mode(database)
    for directory in inventory.folders:
        for journal in glob_sorted(directory.path, "*kdb-*"):
            database_name, _, kind = journal.name.rpartition("-")
            if kind in ("wal", "journal") and not os.path.lexists(journal.with_name(database_name)):
                message = f"{journal} outlived its database."
                command = commands.format_remove_command(
                    journal, journal.with_name(f"{database_name}-shm")
                )
                yield DoctorFinding(f"leftover-{kind}", Severity.WARNING, message, command, journal)


def _report_leftover_journals(
    database: DatabaseFile, probe_result: FileInfo
) -> Iterator[DoctorFinding]:
    path = database.path
    journal, wal = get_sidecar_path(path, "-journal"), get_sidecar_path(path, "-wal")
    if probe_result.hot_journal:
        # MIOpen opens a system KDB read-only, so it cannot roll back the write itself.
        severity = (
            database.fault_severity if database.kind is CacheKind.SYSTEM else Severity.WARNING
        )
        message = (
            f"{journal} holds a write that was cut off. Deleting it would damage the database, "
            f"and opening the database undoes the write. {_WHEN_IDLE}"
        )
        rollback_command = commands.format_pragma_command(path, "quick_check")
        yield DoctorFinding("leftover-journal", severity, message, rollback_command, journal)
    elif probe_result.journal_bytes is not None:
        message = f"{journal} is left from an earlier write and holds nothing to undo. {_WHEN_IDLE}"
        yield DoctorFinding(
            "leftover-journal",
            Severity.WARNING,
            message,
            commands.format_remove_command(journal),
            journal,
        )
    if probe_result.wal_bytes:
        message = (
            f"{wal} holds {probe_result.wal_bytes:,} bytes from a process that did not close the "
            f"database. Deleting it would lose those rows; this folds them in. {_WHEN_IDLE}"
        )
        checkpoint_command = commands.format_pragma_command(path, "wal_checkpoint(TRUNCATE)")
        yield DoctorFinding("leftover-wal", Severity.WARNING, message, checkpoint_command, wal)
    elif probe_result.wal_bytes == 0:
        message = f"{wal} is empty, and left from an earlier process. {_WHEN_IDLE}"
        remove_command = commands.format_remove_command(wal, get_sidecar_path(path, "-shm"))
        yield DoctorFinding("leftover-wal", Severity.WARNING, message, remove_command, wal)


def _report_wal_mode(database: DatabaseFile) -> DoctorFinding:
    path = database.path
    read_only = not is_writable_directory(resolve_path(path).parent)
    return DoctorFinding(
        "system-kdb-in-wal-mode",
        database.fault_severity if read_only else Severity.WARNING,
        f"{path} is in WAL mode. For a user who cannot write its folder, MIOpen fails with "
        "`unable to open database file`.",
        commands.format_pragma_command(path, "journal_mode=DELETE"),
        path,
    )
