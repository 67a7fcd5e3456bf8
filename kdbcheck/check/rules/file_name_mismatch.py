"""Report a KDB that is named for another processor than its rows."""

from collections.abc import Iterator

from kdbcheck.check.rules.contexts import FileContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity
from kdbcheck.support.text_format import format_list


def check_file(context: FileContext) -> Iterator[Finding]:
    name, row_counts = context.scan.name, context.rows_by_processor
    if name and context.misnamed:
        other_archs = sorted(
            row_counts.keys() - {name.arch}, key=lambda arch: (-row_counts[arch], arch)
        )
        other_row_count = sum(row_counts[arch] for arch in other_archs)
        yield RULE.build_finding(
            f"The file is named for {name.arch}, but {other_row_count:,} of its "
            f"{len(context.rows):,} rows "
            f"are for {format_list(other_archs)}.",
            cause=f"a file named for {name.arch} holds rows for {other_archs[0]}",
        )


RULE = Rule(
    id="file-name-mismatch",
    severity=Severity.ERROR,
    remedy=Remedy.REVIEW,
    summary="A file's name says one processor, and most of its rows say another",
    explanation=(
        "A device opens the file that bears its name, and asks for keys that end in its own "
        "`-mcpu`. In a file under the wrong name no key matches, and the devices that the rows "
        "were built for never open it. A few stray rows are only reported as `unused-row`."
    ),
    advice="Rename the file for its rows' processor, and find the file that belongs in its place.",
    check_file=check_file,
)
