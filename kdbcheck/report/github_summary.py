"""The summary of a GitHub Actions job, in Markdown."""

import html
import re
from collections.abc import Iterable, Iterator

from kdbcheck.model.results.finding import Severity, Verdict
from kdbcheck.report.groups import FindingGroup
from kdbcheck.report.model import Report, iter_assumptions
from kdbcheck.report.paragraph import format_unstyled_paragraph
from kdbcheck.support.escape import escape_unprintable
from kdbcheck.support.text_format import format_count

# GitHub drops a summary of more than 1 MiB.
_MAX_BYTES = 500_000
_MAX_GROUPS = 50
_MAX_FILES = 100
# An underscore inside a word is no emphasis.
_MARKDOWN = re.compile(r"[\\`*\[\]|~$@<>&]|(?<![^\W_])_|_(?![^\W_])")


def format_job_summary(report: Report) -> str:
    blocks = [
        f"## kdbcheck {report.command}: {report.outcome.lower()}",
        _escape_markdown("; ".join(filter(None, [report.overview, report.tally]))) + ".",
    ]
    if report.is_scan:
        blocks.append("\n".join(_format_table(report)))
    blocks.append("\n".join(_format_notes(report)))
    size = sum(len(block.encode()) for block in blocks)
    for index, group in enumerate(report.groups):
        details = _format_details(report, group)
        size += len(details.encode())
        if index == _MAX_GROUPS or size > _MAX_BYTES:
            remainder = format_count(len(report.groups) - index, "more cause")
            blocks.append(f"And {remainder}: `--format json` lists every finding.")
            break
        blocks.append(details)
    return "\n\n".join(filter(None, blocks)) + "\n\n"


def _format_table(report: Report) -> Iterator[str]:
    yield _format_table_row(
        ["Architecture", "File", "Rows", *(key.value.title() for key in Verdict)]
    )
    yield _format_table_row(["---", "---", *["--:"] * (1 + len(Verdict))])
    files = [(arch, file) for arch, group in report.group_files_by_arch().items() for file in group]
    for arch, file in files[:_MAX_FILES]:
        summary = file.summary
        counts = [len(file.rows), *(summary[verdict] for verdict in Verdict)]
        yield _format_table_row(
            [
                _escape_markdown(arch),
                _escape_markdown(file.path),
                *(f"{count:,}" for count in counts),
            ]
        )
    if len(files) > _MAX_FILES:
        yield _format_table_row(["", f"and {format_count(len(files) - _MAX_FILES, 'more file')}"])


def _format_table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _format_notes(report: Report) -> Iterator[str]:
    files = report.result.files
    for file in [file for file in files if file.error][:_MAX_FILES]:
        yield f"- **Error:** {_escape_markdown(file.error or '')}"
    entries = dict.fromkeys(pair for file in files for pair in iter_assumptions(file))
    for label, text in list(entries)[:_MAX_FILES]:
        yield f"- {label.title()}: {_escape_markdown(text)}"


def _format_details(report: Report, group: FindingGroup) -> str:
    """Format `group` as a collapsible HTML element.

    Markdown is not parsed in `<pre>`, nor before the first blank line.
    """
    level = report.get_level(group.example)
    open_attribute = " open" if level == Severity.ERROR.value else ""
    return (
        f"<details{open_attribute}><summary><b>{level}</b> "
        f"{html.escape(escape_unprintable(group.heading))}"
        "</summary>\n\n<pre>\n"
        f"{html.escape(format_unstyled_paragraph(report, group), quote=False)}"
        "</pre>\n\n</details>"
    )


def _escape_markdown(text: str) -> str:
    return _MARKDOWN.sub(lambda match: f"&#{ord(match[0])};", escape_unprintable(text))
