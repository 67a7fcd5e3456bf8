"""Report find-dbs and perf-dbs that are corrupt, name unknown solvers, or are not shipped."""

import os
from collections.abc import Iterator

from kdbcheck.kdb.store.probe import FileKind, probe_file
from kdbcheck.kdb.tuning.model import TuningContent, TuningKind
from kdbcheck.model.results.finding import Severity
from kdbcheck.rocm.cache_directories import SYSTEM_VARIABLE
from kdbcheck.rocm.machine import resolve_path
from kdbcheck.rocm.model import CacheDirectory, CacheKind, Gpu
from kdbcheck.support.escape import format_shell_command
from kdbcheck.support.grouping import group_by
from kdbcheck.support.text_format import format_count, format_list
from kdbcheck.tools.doctor import commands
from kdbcheck.tools.doctor.checks.overrides import describe_override_conflict
from kdbcheck.tools.doctor.model import DoctorFinding, Inventory, TuningFile
from kdbcheck.tools.doctor.tuning import list_tuning_files

_CORRUPT_ID = "damaged-tuning-database"
_MAX_LINES_TO_DELETE = 50
_MISSING_FILE_EFFECTS = {
    TuningKind.FIND: ("no-system-find-db", "first runs search, and fill the user's find-db"),
    TuningKind.PERF: ("no-system-perf-db", "solvers use their default parameters until tuned"),
}


def check(inventory: Inventory) -> Iterator[DoctorFinding]:
    for file in inventory.tuning_files:
        if file.content is None:
            yield _report_unreadable_file(file)
            continue
        if file.content.damaged:
            yield _report_corrupt_records(file, file.content)
        if file.absent_solvers:
            yield _report_unknown_solvers(file, file.content)
    for directory in inventory.folders:
        if inventory.machine.get_variable(SYSTEM_VARIABLE) and not os.path.isdir(directory.path):
            continue  # `no-system-kdb` reports the variable.
        for gpu in inventory.gpus if directory.kind is CacheKind.SYSTEM else ():
            if not describe_override_conflict(inventory, gpu):
                yield from _report_missing_files(directory, gpu)


def _report_unreadable_file(file: TuningFile) -> DoctorFinding:
    path, message = file.path, f"{file.error}."
    if probe_file(path).kind is FileKind.UNREADABLE:
        chmod_command = format_shell_command(["sudo", "chmod", "a+r", path])
        return DoctorFinding("unreadable-database", Severity.WARNING, message, chmod_command, path)
    if file.error.startswith(f"{path} is locked"):
        return DoctorFinding("unchecked-rows", Severity.UNDECIDED, message, path=path)
    if not file.name.is_user:
        message += " Install MIOpen again to get it back."
    return DoctorFinding(
        _CORRUPT_ID, Severity.WARNING, message, commands.format_quarantine_command(path), path
    )


def _report_corrupt_records(file: TuningFile, content: TuningContent) -> DoctorFinding:
    path, numbers, unit = file.path, list(content.damaged), "line" if file.name.is_text else "row"
    reasons = "; ".join(
        f"{reason} in {unit}{'s' * (len(group) > 1)} {format_list([*map(str, group)], 10)}"
        for reason, group in group_by(numbers, lambda number: content.damaged[number]).items()
    )
    message = f"{path} has {format_count(len(numbers), f'damaged {unit}')}: {reasons}."
    command = None
    if file.name.is_text and len(numbers) <= _MAX_LINES_TO_DELETE:
        script, target = ";".join(f"{number}d" for number in numbers), resolve_path(path)
        command = commands.format_command("sed", "-i.bad", script, target, modified_path=target)
    elif file.name.is_user:
        command = commands.format_quarantine_command(path)
    else:
        message += " Install MIOpen again."
    return DoctorFinding(_CORRUPT_ID, Severity.WARNING, message, command, path)


def _report_unknown_solvers(file: TuningFile, content: TuningContent) -> DoctorFinding:
    absent = sorted(file.absent_solvers or ())
    records = format_count(sum(content.solvers[solver] for solver in absent), "record")
    message = (
        f"{file.path} has {records} of solvers that this MIOpen lacks: {format_list(absent, 8)}."
    )
    if file.name.is_user and file.name.kind is TuningKind.FIND:
        message += " MIOpen cannot run those, and fills a new find-db by searching."
        command = commands.format_quarantine_command(file.path)
        return DoctorFinding("unknown-solver", Severity.WARNING, message, command, file.path)
    # MIOpen never looks up an absent solver's parameters, and AMD's own files contain such records.
    message += " MIOpen passes over them."
    return DoctorFinding("unknown-solver", Severity.NOTE, message, path=file.path)


def _report_missing_files(directory: CacheDirectory, gpu: Gpu) -> Iterator[DoctorFinding]:
    if os.path.lexists(directory.path) and not os.access(directory.path, os.R_OK | os.X_OK):
        return  # `unlisted-folder` reports this.
    shipped = [pair for pair in list_tuning_files(directory.path) if pair[1].is_main]
    for kind, (rule, effect) in _MISSING_FILE_EFFECTS.items():
        system_files = [
            (path, name) for path, name in shipped if name.kind is kind and not name.is_user
        ]
        if any(gpu.may_open_kdb(name.device) for _, name in system_files):
            continue
        message = f"{directory.path} has no {kind.value} for {gpu.effective.stem}, so {effect}."
        if other_sizes := [
            path.name for path, name in system_files if name.device.arch == gpu.effective.arch
        ]:
            message += f" Some releases take the nearest size instead: {format_list(other_sizes)}."
        yield DoctorFinding(rule, Severity.NOTE, message, path=directory.path)
