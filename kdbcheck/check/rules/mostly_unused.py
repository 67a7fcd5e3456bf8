"""Report a KDB most of whose rows are never looked up."""

from collections.abc import Iterator

from kdbcheck.check.rules.contexts import FileContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict


def check_file(context: FileContext) -> Iterator[Finding]:
    unused = sum(row.verdict is Verdict.UNUSED for row in context.rows)
    if unused * 2 > len(context.rows) and not context.misnamed:
        yield RULE.build_finding(
            f"{unused:,} of the {len(context.rows):,} rows are never looked up, so their kernels "
            "are compiled at run time.",
            cause="most rows are never looked up",
        )


RULE = Rule(
    id="mostly-unused",
    severity=Severity.ERROR,
    remedy=Remedy.REGENERATE,
    summary="More than half of a file's rows are never looked up",
    explanation=(
        "Such a file takes its full space, hundreds of megabytes for a system KDB, and MIOpen "
        "still compiles most kernels on first use. It usually means that the file was built for "
        "another version, or with other build settings. The `unused-row` findings give the "
        "reasons."
    ),
    advice="Check that the host is the one that the file ships with, then regenerate the file.",
    check_file=check_file,
)
