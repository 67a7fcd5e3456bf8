"""The text report of a bisection."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TextIO

from kdbcheck.model.results.finding import Severity, Verdict
from kdbcheck.model.results.scan import FileResult, ScanResult
from kdbcheck.model.results.status import Policy, Status
from kdbcheck.report.formats.text import write_groups
from kdbcheck.report.model import Report
from kdbcheck.report.phrases import format_row_summary
from kdbcheck.source.repository.commits import Commit
from kdbcheck.support.page import Page
from kdbcheck.support.text_format import format_count
from kdbcheck.tools.bisect.bisection import Bisection

_MAX_CANDIDATES = 20


def compute_bisection_status(bisection: Bisection) -> Status:
    if bisection.candidates:
        return Status.ERROR_FOUND if len(bisection.candidates) == 1 else Status.UNDECIDED
    return Policy().compute_status(bisection.result.findings)


def write_bisection(bisection: Bisection, source: str, stream: TextIO) -> None:
    page = Page.from_stream(stream)
    commit = bisection.candidates[-1] if bisection.candidates else bisection.bad
    if not bisection.candidates:
        page.add_paragraph(
            f"No row of {bisection.result.path} is known to be stale at {commit.short}.", "bold"
        )
    elif len(bisection.candidates) == 1:
        page.add_paragraph(f"{bisection.result.path} turns stale at {commit.id}", "bold red")
        page.add_field("subject", commit.subject)
        page.add_field("author", f"{commit.author}, {commit.date}")
    else:
        _write_candidates(page, bisection)
    if bisection.stale_at_good:
        rows = format_count(bisection.stale_at_good, "row")
        page.add_field("note", f"left out: {rows} already stale at GOOD ({bisection.good.short})")
    host = ("--source", source, "--rev", commit.short)
    write_groups(
        page, Report(ScanResult((_select_relevant_findings(bisection),)), host_arguments=host)
    )
    page.add_blank_line()
    page.add_paragraph(f"At {commit.short}, {format_row_summary(bisection.result.summary)}")
    stream.write(str(page))


def _write_candidates(page: Page, bisection: Bisection) -> None:
    *others, last = bisection.candidates
    page.add_paragraph(f"Undecided: {bisection.result.path} is stale at {last.id}", "bold magenta")
    page.add_field("subject", last.subject)
    page.add_blank_line()
    page.add_paragraph(
        f"It may have been stale before: at the {format_count(len(others), 'commit')} "
        f"below, or at the "
        "first and last of them, the rows in question could not be decided."
    )
    _write_commits(page, others)


def _write_commits(page: Page, commits: Sequence[Commit]) -> None:
    half = _MAX_CANDIDATES // 2
    for index, commit in enumerate(commits):
        if index < half or index >= len(commits) - half:
            page.add_paragraph(commit.subject, indent=2, prefix=(f"{commit.short} ", "yellow"))
        elif index == half:
            page.add_paragraph(f"... {len(commits) - _MAX_CANDIDATES:,} more", "dim", indent=2)


def _select_relevant_findings(bisection: Bisection) -> FileResult:
    """Keep the findings that explain the stale rows or, with none, why the scan does not pass."""
    result = bisection.result
    stale_ids = {row.id for row in result.rows if row.verdict is Verdict.STALE}
    findings = (
        finding
        for finding in result.findings
        if (finding.row in stale_ids and finding.severity is Severity.ERROR)
        or (not stale_ids and finding.severity is not Severity.WARNING)
    )
    return replace(result, findings=tuple(findings))
