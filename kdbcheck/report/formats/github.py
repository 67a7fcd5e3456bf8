"""GitHub Actions: annotations as workflow commands, and the job's summary."""

import os
from typing import TextIO

from kdbcheck.model.results.status import Status
from kdbcheck.report.github_summary import format_job_summary
from kdbcheck.report.groups import FindingGroup
from kdbcheck.report.model import Report, iter_assumptions
from kdbcheck.report.paragraph import format_brief_lines
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.escape import escape_unprintable

# GitHub shows 50 annotations of a job; the summary and the other formats contain the rest.
_MAX_ANNOTATIONS = 50


def write(report: Report, stream: TextIO) -> None:
    # Write every line that contains a name as a command: the runner would search any other line for
    # one.
    for file in report.result.files:
        if file.error:
            stream.write(
                _format_workflow_command("error", [file.error], title=f"kdbcheck: {file.path}")
            )
    for group in report.groups[:_MAX_ANNOTATIONS]:
        stream.write(_format_annotation(report, group))
    for file in report.result.files:
        if file.notes or file.fits_releases is not None:
            lines = [f"{label}: {text}" for label, text in iter_assumptions(file)]
            stream.write(_format_workflow_command("notice", lines, title=f"kdbcheck: {file.path}"))
    stream.write(f"kdbcheck {report.command}. {report.outcome}: {report.tally}\n")
    if summary_path := os.environ.get("GITHUB_STEP_SUMMARY"):
        _append_job_summary(summary_path, format_job_summary(report))


def _format_annotation(report: Report, group: FindingGroup) -> str:
    finding = group.example
    if finding.accepted:
        kind = "notice"
    else:
        kind = (
            "error" if report.policy.compute_status([finding]) is Status.ERROR_FOUND else "warning"
        )
    location = (
        {"file": finding.source.path, "line": str(finding.source.line)} if finding.source else {}
    )
    return _format_workflow_command(
        kind, format_brief_lines(report, group), **location, title=group.heading
    )


def _format_workflow_command(kind: str, lines: list[str], **properties: str) -> str:
    settings = ",".join(
        f"{key}={_escape_value(value).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
    )
    return f"::{kind} {settings}::{'%0A'.join(map(_escape_value, lines))}\n"


def _escape_value(text: str) -> str:
    return escape_unprintable(text).replace("%", "%25")


def _append_job_summary(path: str, summary: str) -> None:
    try:
        with open(path, "a", encoding="utf-8", newline="\n") as file:
            file.write(summary)
    except OSError as error:
        raise KdbcheckError(
            f"cannot write the job summary to {path}: {error.strerror}",
            "Point GITHUB_STEP_SUMMARY at a writable file, or unset it",
        ) from error
