"""The text report of `rebuild`."""

from collections.abc import Iterator

from kdbcheck.model.results.finding import Severity, Verdict
from kdbcheck.model.results.scan import FileResult
from kdbcheck.report.phrases import format_row_summary, format_rows
from kdbcheck.support.grouping import group_by
from kdbcheck.support.text_format import format_count
from kdbcheck.tools.rebuild.model import RebuiltKdb

_MAX_CAUSES = 20


def format_summary(file: RebuiltKdb) -> Iterator[str]:
    if file.scan.error:
        return
    yield f"Checked {file.scan.path} against {file.scan.host}."
    if file.compiler:
        yield f"Compiled with {file.compiler}."
    if file.output is None:
        yield f"Wrote nothing: {format_count(len(file.unmended), 'row')} could not be mended."
        return
    rebuilt = format_rows(file.rebuilt) if file.rebuilt else "no row"
    yield f"Rebuilt {rebuilt}, and copied {len(file.scan.rows) - len(file.rebuilt):,}."
    yield f"Wrote {file.output}, with {format_row_summary(file.scan.summary)}."


def format_errors(file: RebuiltKdb) -> Iterator[str]:
    if file.scan.error:
        yield file.scan.error
    causes = list(
        group_by(file.unmended, lambda failure: (failure.cause, failure.next_step)).items()
    )
    for (cause, next_step), failures in causes[:_MAX_CAUSES]:
        yield (
            f"did not rebuild {format_rows([failure.row for failure in failures])}: {cause}. "
            f"{next_step}."
        )
    if remaining_rows := [
        failure.row for _, failures in causes[_MAX_CAUSES:] for failure in failures
    ]:
        yield f"did not rebuild {format_rows(remaining_rows)}, for other causes."
    for finding in file.scan.findings:
        if finding.row is None and finding.severity is Severity.ERROR:
            yield f"{finding.rule}: {finding.message}"


def format_notes(file: RebuiltKdb) -> Iterator[str]:
    yield from file.scan.notes
    if file.output is None and not file.scan.error:
        yield (
            "--keep-going writes the copy with such rows as they are, and `kdbcheck prune` then "
            "drops the stale ones. The rows that did build are cached for the next run."
        )
    else:
        yield from format_undecided_rows(file.scan)


def format_undecided_rows(scan: FileResult) -> Iterator[str]:
    """Yield a line for each distinct cause, naming the rows that may still be stale."""
    rows = {row.id: row for row in scan.rows if row.verdict is Verdict.UNDECIDED}
    undecided = (f for f in scan.findings if f.severity is Severity.UNDECIDED and f.row in rows)
    causes = list(group_by(undecided, lambda finding: finding.cause).items())
    for cause, findings in causes[:_MAX_CAUSES]:
        ids = {finding.row for finding in findings}
        row_list = format_rows([row for row in rows.values() if row.id in ids])
        yield f"Left {row_list} undecided, and so perhaps stale: {cause}."
    if causes[_MAX_CAUSES:]:
        yield f"{format_count(len(rows), 'row')} are undecided in all; `kdbcheck scan` lists them."
