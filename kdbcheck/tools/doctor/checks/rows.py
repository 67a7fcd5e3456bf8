"""Report the scan results: stale, unreadable and unchecked rows, and the rows that they shadow."""

from collections.abc import Iterator, Sequence

from kdbcheck.check.rules.system_kdb_in_wal_mode import RULE as WAL_MODE
from kdbcheck.model.kdb_name import parse_kdb_name
from kdbcheck.model.results.finding import Remedy, Severity, Verdict
from kdbcheck.model.results.scan import FileResult, RowResult
from kdbcheck.rocm.model import CacheKind, may_be_same_device
from kdbcheck.support.escape import format_shell_command
from kdbcheck.support.grouping import group_by
from kdbcheck.support.text_format import format_truncated_list
from kdbcheck.tools.doctor import commands
from kdbcheck.tools.doctor.checks.compiler import find_missing_requirement
from kdbcheck.tools.doctor.model import DatabaseFile, DoctorFinding, Inventory

_BROKEN_VERDICTS = (Verdict.STALE, Verdict.UNREADABLE)


def check(inventory: Inventory) -> Iterator[DoctorFinding]:
    for database in inventory.databases:
        result = database.result
        if result is None or result.error:
            continue
        if database.kind is CacheKind.FILE_PER_KERNEL:
            yield from _report_broken_files(database, result)
        else:
            yield from _report_broken_rows(inventory, database, result)
            yield from _report_incompatible_file(database, result)
        undecided = [row for row in result.rows if row.verdict is Verdict.UNDECIDED]
        if undecided and database.in_use:
            yield _report_unchecked_rows(database, result, undecided)


def _report_broken_rows(
    inventory: Inventory, database: DatabaseFile, result: FileResult
) -> Iterator[DoctorFinding]:
    path = database.path
    broken = [row for row in result.rows if row.verdict in _BROKEN_VERDICTS]
    is_guess = result.host_is_guess and Verdict.STALE in result.summary
    if is_guess:
        releases = ", ".join(result.fits_releases or ())
        compatibility = f"fits only ROCm {releases}" if releases else f"does not fit {result.host}"
        message = f"{path} {compatibility}, and no install says which release reads it."
        yield DoctorFinding(
            "unchecked-rows", Severity.UNDECIDED, message, _format_scan_command(database), path
        )
        broken = [row for row in broken if row.verdict is Verdict.UNREADABLE]
    if not broken:
        return
    source_bug_ids = {
        finding.row for finding in result.findings if finding.remedy is Remedy.FIX_SOURCE
    }
    source_bug_ids -= {
        finding.row
        for finding in result.findings
        if finding.remedy in (Remedy.REGENERATE, Remedy.PRUNE)
    }
    shadowing_ids = {row.id for row in _find_shadowing_rows(inventory, database, broken)}
    # `rebuild` keeps a row that exposes a MIOpen bug, and its exit status 1 would abort the command
    # chain.
    has_bugs = any(
        finding.remedy is Remedy.FIX_SOURCE and finding.severity is Severity.ERROR
        for finding in result.findings
    )
    if result.can_rebuild and not has_bugs and not find_missing_requirement(inventory, database):
        repair_command = commands.format_rebuild_command(path, database.host_arguments)
    else:
        is_undecided = is_guess or result.needs_other_host
        repair_command = commands.format_prune_command(path, database.host_arguments, is_undecided)

    def classify_row(row: RowResult) -> str:
        if row.id in shadowing_ids:
            return "user-row-hides-system-row"
        if row.verdict is Verdict.UNREADABLE:
            return "unreadable-rows"
        return "bug-in-miopen" if row.id in source_bug_ids else "stale-rows"

    rows_by_id = group_by(broken, classify_row)
    descriptions = {
        "user-row-hides-system-row": "that MIOpen loads in place of the good ones in the "
        "system KDB",
        "stale-rows": f"that {result.host} cannot launch correctly",
        "unreadable-rows": "that are damaged, on which MIOpen fails rather than compile",
        "bug-in-miopen": f"that {result.host} launches wrongly even when freshly compiled. "
        "Clearing a cache will not help; this command gives the details for a bug report",
    }
    for finding_id, description in descriptions.items():
        if rows := rows_by_id.get(finding_id):
            command = (
                _format_scan_command(database) if finding_id == "bug-in-miopen" else repair_command
            )
            message = (
                f"{path} has rows {description}: "
                f"{_format_row_list(rows)}.{_format_first_cause(result, rows)}"
            )
            yield DoctorFinding(finding_id, database.fault_severity, message, command, path)


def _find_shadowing_rows(
    inventory: Inventory, user_cache: DatabaseFile, broken: Sequence[RowResult]
) -> list[RowResult]:
    """Return the `broken` rows of a user cache that MIOpen loads instead of valid system rows."""
    name = parse_kdb_name(user_cache.path.name)
    if user_cache.kind is not CacheKind.USER or name is None:
        return []
    valid_keys = {
        (row.kernel_file, row.options)
        for system in inventory.databases
        if system.kind is CacheKind.SYSTEM and system.result
        if not set(system.folder.installs).isdisjoint(user_cache.folder.installs)
        or not inventory.installs
        if (system_name := parse_kdb_name(system.path.name))
        and may_be_same_device(system_name, name)
        for row in system.result.rows
        if row.verdict is Verdict.COMPATIBLE
    }
    return [row for row in broken if (row.kernel_file, row.options) in valid_keys]


def _report_broken_files(database: DatabaseFile, result: FileResult) -> Iterator[DoctorFinding]:
    for finding_id, verdict, description in (
        ("stale-rows", Verdict.STALE, f"that {result.host} cannot launch correctly"),
        ("unreadable-rows", Verdict.UNREADABLE, "that are no readable code objects"),
    ):
        if rows := [row for row in result.rows if row.verdict is verdict]:
            message = (
                f"{database.path} has cached files {description}: "
                f"{_format_row_list(rows, with_ids=False)}."
            )
            command = commands.format_remove_command(
                *(database.path / row.kernel_file for row in rows)
            )
            yield DoctorFinding(
                finding_id, database.fault_severity, message, command, database.path
            )


def _report_incompatible_file(
    database: DatabaseFile, result: FileResult
) -> Iterator[DoctorFinding]:
    """Report the scan's file-level errors, such as a database built for another release."""
    file_findings = [
        finding
        for finding in result.findings
        if finding.row is None and finding.severity is Severity.ERROR
    ]
    file_findings = [
        finding for finding in file_findings if finding.rule != WAL_MODE.id
    ]  # It has a separate check.
    if file_findings and result.rows:
        message = f"{database.path}: {' '.join(finding.message for finding in file_findings)}"
        command = commands.format_quarantine_command(database.path)
        yield DoctorFinding("unfit-database", Severity.WARNING, message, command, database.path)


def _report_unchecked_rows(
    database: DatabaseFile, result: FileResult, rows: Sequence[RowResult]
) -> DoctorFinding:
    per_kernel = database.kind is CacheKind.FILE_PER_KERNEL
    unit = "cached files, whose options their paths do not tell," if per_kernel else "rows"
    message = (
        f"{len(rows):,} of the {len(result.rows):,} {unit} of {database.path} could not be "
        f"checked against {result.host}.{_format_first_cause(result, rows)}"
    )
    # Without a host, a scan would only repeat this finding.
    command = None if per_kernel or result.lacks_host else _format_scan_command(database)
    return DoctorFinding("unchecked-rows", Severity.UNDECIDED, message, command, database.path)


def _format_scan_command(database: DatabaseFile) -> str:
    return format_shell_command(["kdbcheck", "scan", database.path, *database.host_arguments])


def _format_first_cause(result: FileResult, rows: Sequence[RowResult]) -> str:
    row_findings = (
        finding
        for finding in result.findings
        if finding.row == rows[0].id and finding.severity != Severity.WARNING
    )
    return next((f" Row {finding.row}: {finding.message}" for finding in row_findings), "")


def _format_row_list(rows: Sequence[RowResult], with_ids: bool = True) -> str:
    names = [f"{row.id} ({row.kernel_file})" if with_ids else row.kernel_file for row in rows]
    return format_truncated_list(names, 3, slack=0)
