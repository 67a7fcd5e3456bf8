"""Report user directories that MIOpen cannot write, or in which SQLite cannot lock files."""

import os
from collections.abc import Iterator
from pathlib import Path

from kdbcheck.model.results.finding import Severity
from kdbcheck.rocm.cache_directories import (
    CACHE_VARIABLE,
    TUNING_VARIABLE,
    get_default_cache_root,
    get_default_tuning_directory,
    has_flat_cache_layout,
    uses_temporary_fallback,
)
from kdbcheck.rocm.filesystem import detect_network_filesystem, is_writable_directory
from kdbcheck.rocm.model import CacheKind
from kdbcheck.tools.doctor import commands
from kdbcheck.tools.doctor.model import DoctorFinding, Inventory


def check(inventory: Inventory) -> Iterator[DoctorFinding]:
    machine = inventory.machine
    has_miopen = bool(inventory.installs or inventory.databases)
    for variable, default, description, name_suffix in (
        (CACHE_VARIABLE, get_default_cache_root(machine), "kernel cache", "cache"),
        (TUNING_VARIABLE, get_default_tuning_directory(machine), "tuning databases", "db"),
    ):
        configured_path = machine.get_path_variable(variable)
        if configured_path or has_miopen:
            move_command = commands.format_relocate_command(machine, variable, name_suffix)
            directories = _list_written_directories(inventory, variable, configured_path or default)
            findings = (
                _check_directory(inventory, path, description, move_command, bool(configured_path))
                for path in directories
            )
            if finding := next(filter(None, findings), None):
                yield finding
    yield from _report_unwritable_files(inventory)
    yield from _report_shared_cache(inventory)


def _list_written_directories(inventory: Inventory, variable: str, root: Path) -> list[Path]:
    if variable != CACHE_VARIABLE:
        return [root]
    return [
        directory.path
        for directory in inventory.folders
        if directory.miopen and directory.in_use and directory.path.parent == root
    ] or [root]


def _check_directory(
    inventory: Inventory, directory: Path, description: str, move_command: str, is_configured: bool
) -> DoctorFinding | None:
    machine = inventory.machine
    network = detect_network_filesystem(machine, directory)
    if not is_configured and uses_temporary_fallback(machine, directory, inventory.installs):
        message = (
            f"{directory} is on a network file system ({network}), so MIOpen keeps its "
            f"{description} in "
            f"{machine.temporary_folder}, which all users and versions share."
        )
        return DoctorFinding("network-folder", Severity.WARNING, message, move_command, directory)
    if not is_writable_directory(directory):
        message = f"MIOpen cannot write its {description} in {directory}, and fails when it tries."
        return DoctorFinding("unwritable-folder", Severity.ERROR, message, move_command, directory)
    if network:
        message = (
            f"{directory} is on a network file system ({network}), where SQLite's locks are "
            f"unreliable: jobs that run at once can damage MIOpen's {description}."
        )
        return DoctorFinding("network-folder", Severity.WARNING, message, move_command, directory)
    return None


def _report_unwritable_files(inventory: Inventory) -> Iterator[DoctorFinding]:
    for database in inventory.databases:
        path = database.path
        is_opened = database.kind is CacheKind.USER and database.in_use and os.path.isfile(path)
        if (
            is_opened
            and is_writable_directory(path.parent)
            and not os.access(path, os.R_OK | os.W_OK)
        ):
            yield DoctorFinding(
                "unwritable-database",
                Severity.ERROR,
                f"{path} is read-only or another user's, and MIOpen must write its user cache.",
                commands.format_relocate_command(inventory.machine, CACHE_VARIABLE, "cache"),
                path,
            )


def _report_shared_cache(inventory: Inventory) -> Iterator[DoctorFinding]:
    configured_path = inventory.machine.get_path_variable(CACHE_VARIABLE)
    shared_directories = (
        directory
        for directory in inventory.folders
        if directory.kind is CacheKind.USER and directory.path == configured_path
    )
    versions = sorted({directory.rocm for directory in shared_directories if directory.rocm})
    # A newer release may create its own subdirectory there, unless an existing file shows that it
    # does not.
    older_versions = list(filter(has_flat_cache_layout, versions))
    if older_versions or not any(
        database.path.parent == configured_path for database in inventory.databases
    ):
        versions = older_versions
    if configured_path and len(versions) > 1:
        yield DoctorFinding(
            "cache-shared-by-versions",
            Severity.WARNING,
            f"{CACHE_VARIABLE} has no folder per version, so ROCm {' and '.join(versions)} would "
            f"load each other's kernels from {configured_path}. Unset it, or give each "
            f"version its own.",
            commands.format_unset_command([CACHE_VARIABLE]),
            configured_path,
        )
