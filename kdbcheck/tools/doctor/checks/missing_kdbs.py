"""Report GPUs that have no system KDB."""

import os
from collections.abc import Iterator
from pathlib import Path

from kdbcheck.kdb.store.probe import FileKind, probe_file
from kdbcheck.model.kdb_name import KdbName, parse_kdb_name
from kdbcheck.model.results.finding import Severity
from kdbcheck.rocm.cache_directories import SYSTEM_VARIABLE, find_system_kdbs
from kdbcheck.rocm.machine import glob_sorted
from kdbcheck.rocm.model import CacheDirectory, CacheKind, Packaging, may_be_same_device
from kdbcheck.rocm.versions import is_older_than
from kdbcheck.tools.doctor import commands, packages
from kdbcheck.tools.doctor.checks.corruption import report_lfs_pointer
from kdbcheck.tools.doctor.checks.overrides import describe_override_conflict
from kdbcheck.tools.doctor.model import DoctorFinding, Inventory

ID = "no-system-kdb"
_FIRST_WHEEL_TO_READ_KDBS = (5, 5)


def check(inventory: Inventory) -> Iterator[DoctorFinding]:
    for directory in inventory.folders:
        if directory.kind is not CacheKind.SYSTEM:
            continue
        if inventory.machine.get_variable(SYSTEM_VARIABLE) and not os.path.isdir(directory.path):
            message = f"{SYSTEM_VARIABLE} names {directory.path}, which is no folder."
            command = commands.format_unset_command([SYSTEM_VARIABLE])
            yield DoctorFinding(ID, Severity.WARNING, message, command, directory.path)
            continue
        for gpu in inventory.gpus:
            if not find_system_kdbs(gpu.effective, directory) and not describe_override_conflict(
                inventory, gpu
            ):
                yield _report_missing_kdb(inventory, directory, gpu.effective)
    if not inventory.gpus and (inventory.installs or inventory.databases):
        message = "No GPU was found, so no cache was checked against one. --arch names it."
        yield DoctorFinding("no-gpu", Severity.NOTE, message)


def _report_missing_kdb(
    inventory: Inventory, directory: CacheDirectory, device: KdbName
) -> DoctorFinding:
    summary = f"{directory.path} has no KDB for {device.stem}, so MIOpen compiles each kernel once."
    if archive := _find_archive(device, directory.path):
        if probe_file(archive).kind is FileKind.LFS_POINTER:
            return report_lfs_pointer(inventory, archive, directory, Severity.ERROR)
        decompress_command = commands.format_command(
            "bunzip2", "-k", archive, modified_path=archive
        )
        message = f"{summary} It does not read the packed {archive.name}."
        return DoctorFinding(ID, Severity.WARNING, message, decompress_command, directory.path)
    if any(
        install.db_folder != directory.path and _has_system_kdb(device, install.db_folder)
        for install in directory.installs
    ):
        message = f"{summary} {SYSTEM_VARIABLE} hides the one that is installed."
        return DoctorFinding(
            ID,
            Severity.WARNING,
            message,
            commands.format_unset_command([SYSTEM_VARIABLE]),
            directory.path,
        )
    install = next(iter(directory.installs), None)
    if install and install.packaging is Packaging.PYTORCH_WHEEL:
        if is_older_than(install.rocm, _FIRST_WHEEL_TO_READ_KDBS):
            message = f"{summary} Wheels before ROCm 5.5 read none from disk; a newer wheel does."
            return DoctorFinding(ID, Severity.NOTE, message, path=directory.path)
        if same_release_kdb := _find_same_release_kdb(inventory, directory, device):
            link_command = commands.join_commands(
                commands.format_command(
                    "mkdir",
                    "-p",
                    directory.path,
                    modified_path=directory.path / same_release_kdb.name,
                ),
                commands.format_command(
                    "ln",
                    "-sf",
                    same_release_kdb,
                    directory.path,
                    modified_path=directory.path / same_release_kdb.name,
                ),
            )
            message = f"{summary} The ROCm install of the same release has one."
            return DoctorFinding(ID, Severity.WARNING, message, link_command, directory.path)
    if install and (reason := packages.explain_missing_package(inventory.machine, install)):
        message = f"{summary} {reason}, so nothing needs mending."
        return DoctorFinding(ID, Severity.NOTE, message, path=directory.path)
    if not packages.is_published(device, directory.rocm):
        message = f"{summary} None is published for it, and nothing needs mending."
        return DoctorFinding(ID, Severity.NOTE, message, path=directory.path)
    command = commands.join_commands(
        commands.format_unset_command([SYSTEM_VARIABLE])
        if inventory.machine.get_variable(SYSTEM_VARIABLE)
        else None,
        packages.format_install_command(inventory.machine, install, device.arch)
        if install
        else None,
    )
    return DoctorFinding(ID, Severity.WARNING, summary, command, directory.path)


def _find_archive(device: KdbName, directory: Path) -> Path | None:
    archives = glob_sorted(directory, "*.kdb.bz2")
    matching = (
        path
        for path in archives
        if (name := parse_kdb_name(path.name)) and may_be_same_device(name, device)
    )
    return next(matching, None)


def _has_system_kdb(device: KdbName, db_directory: Path) -> bool:
    return bool(find_system_kdbs(device, CacheDirectory(CacheKind.SYSTEM, db_directory)))


def _find_same_release_kdb(
    inventory: Inventory, directory: CacheDirectory, device: KdbName
) -> Path | None:
    """Find a KDB of the same release, since a KDB of another release causes stale rows."""
    if not directory.rocm:
        return None
    expected_version = (*directory.rocm.split("."), "0")[:3]
    for other in inventory.folders:
        if (
            other.kind is CacheKind.SYSTEM
            and other.rocm
            and tuple(other.rocm.split(".")) == expected_version
        ):
            for path in find_system_kdbs(device, other):
                return path
    return None
