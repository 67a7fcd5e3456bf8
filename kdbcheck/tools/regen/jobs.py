"""Select the rows of a scan that a rebuild would repair."""

from dataclasses import dataclass

from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict
from kdbcheck.model.results.scan import FileResult, RowResult
from kdbcheck.support.grouping import group_by


@dataclass(frozen=True)
class RebuildJob:
    """A row to rebuild, with the findings that require it."""

    row: RowResult
    findings: tuple[Finding, ...]


def list_rebuild_jobs(result: FileResult) -> list[RebuildJob]:
    """Return the stale and unreadable rows that have an error not caused by the source."""
    errors = (f for f in result.findings if f.severity is Severity.ERROR)
    by_row = group_by((f for f in errors if f.remedy is not Remedy.FIX_SOURCE), lambda f: f.row)
    return [
        RebuildJob(row, tuple(by_row[row.id]))
        for row in result.rows
        if row.verdict in (Verdict.STALE, Verdict.UNREADABLE) and row.id in by_row
    ]
