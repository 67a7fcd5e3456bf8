"""The text report: the assumptions, each cause once, and the outcome last."""

from collections.abc import Sequence
from typing import TextIO

from kdbcheck.model.results.finding import Verdict
from kdbcheck.model.results.scan import FileResult
from kdbcheck.model.results.status import Status
from kdbcheck.report.groups import FindingGroup
from kdbcheck.report.model import ListedChange, Report, iter_assumptions, sum_verdict_counts
from kdbcheck.report.paragraph import format_level_tag, write_paragraph
from kdbcheck.support.grouping import group_by
from kdbcheck.support.page import Page, pad_or_truncate
from kdbcheck.support.text_format import format_count

# Limits per level, so that errors cannot displace the other levels.
_MAX_PARAGRAPHS = 12
_MAX_DRAWINGS = 4

_STATUS_STYLES = {
    Status.OK: "bold green",
    Status.ERROR_FOUND: "bold red",
    Status.BAD_INPUT: "bold red",
    Status.UNDECIDED: "bold magenta",
}
_VERDICT_STYLES = {
    Verdict.COMPATIBLE: "green",
    Verdict.STALE: "bold red",
    Verdict.UNREADABLE: "bold red",
    Verdict.UNUSED: "yellow",
    Verdict.UNDECIDED: "magenta",
}
_COUNT_WIDTHS = {verdict: max(len(verdict.value), len("100,000")) + 2 for verdict in Verdict}


def write(report: Report, stream: TextIO) -> None:
    page = Page.from_stream(stream)
    _write_files(page, report.result.files)
    if report.verbose:
        _write_changes(page, report.changes)
    write_groups(page, report)
    page.add_blank_line()
    if report.is_scan and len(report.result.files) > 1:
        _write_architectures(page, report)
        page.add_blank_line()
    if report.overview:
        page.add_paragraph(report.overview)
    outcome = (f"{report.outcome}: ", _STATUS_STYLES[report.status])
    page.add_paragraph(f"{report.tally} (exit status {report.status.value})", prefix=outcome)
    stream.write(str(page))


def write_groups(page: Page, report: Report, limit: int | None = _MAX_PARAGRAPHS) -> None:
    for level, groups in group_by(
        report.groups, lambda group: report.get_level(group.findings[0])
    ).items():
        shown = groups if report.verbose else groups[:limit]
        for index, group in enumerate(shown):
            page.add_blank_line()
            write_paragraph(
                page, report, group, show_layouts=report.verbose or index < _MAX_DRAWINGS
            )
        if len(groups) > len(shown):
            page.add_blank_line()
            _write_omitted_groups(page, level, groups[len(shown) :])


def _write_omitted_groups(page: Page, level: str, groups: Sequence[FindingGroup]) -> None:
    """Summarize, by rule, the groups that have no paragraph."""
    for rule, matching in group_by(groups, lambda group: group.findings[0].rule).items():
        findings = format_count(sum(len(group.findings) for group in matching), "more finding")
        families = list(dict.fromkeys(group.family for group in matching if group.family))
        family_text = f" in {format_count(len(families), 'family', 'families')}" if families else ""
        page.add_paragraph(f"{findings}{family_text}", prefix=format_level_tag(level, rule))
    page.add_paragraph("--verbose shows them all.", "dim", indent=2)


def _write_files(page: Page, files: Sequence[FileResult]) -> None:
    """Write what each file was checked against, once for all files with equal assumptions."""
    for (fields, error), group in group_by(
        files, lambda f: (tuple(iter_assumptions(f)), f.error)
    ).items():
        page.add_blank_line()
        for file in group:
            page.add_paragraph(file.path + (f" ({file.arch})" if file.arch else ""), "bold")
        for label, text in fields:
            page.add_field(label, text)
        if error:
            page.add_field("error", error, "red")


def _write_changes(page: Page, changes: Sequence[ListedChange]) -> None:
    """List a diff's changes that have no finding, which its notes only count."""
    harmless = (change for change in changes if change.finding is None)
    for verb, group in group_by(harmless, lambda change: change.verb).items():
        page.add_blank_line()
        page.add_paragraph(verb.capitalize(), "bold")
        for change in group:
            subject = " ".join(filter(None, [change.kernel, change.options]))
            page.add_paragraph(
                f"{change.kernel_file}: {subject}" if subject else change.kernel_file, indent=2
            )


def _write_architectures(page: Page, report: Report) -> None:
    width = min(16, page.width - sum(_COUNT_WIDTHS.values()) - len("  files     rows"))
    headers = "".join(
        verdict.value.rjust(column_width) for verdict, column_width in _COUNT_WIDTHS.items()
    )
    page.add_line((f"{pad_or_truncate('architecture', width)}  files     rows{headers}", "bold"))
    for arch, files in report.group_files_by_arch().items():
        summary = sum_verdict_counts(files)
        counts = [
            (
                f"{summary[verdict]:>{column_width},}",
                _VERDICT_STYLES[verdict] if summary[verdict] else "dim",
            )
            for verdict, column_width in _COUNT_WIDTHS.items()
        ]
        page.add_line(
            (f"{pad_or_truncate(arch, width)}{len(files):>7}{summary.total():>9,}", ""), *counts
        )
        if unread_count := sum(1 for file in files if file.error):
            page.add_paragraph(
                f"{format_count(unread_count, 'file')} could not be read", "red", indent=2
            )
