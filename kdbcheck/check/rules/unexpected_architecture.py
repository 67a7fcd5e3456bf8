"""Report a KDB for an architecture that is not expected."""

from collections.abc import Iterator

from kdbcheck.check.rules.contexts import PackageContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity


def check_package(context: PackageContext) -> Iterator[Finding]:
    if context.expected_archs is None:
        return
    for file in context.files:
        if file.arch and file.arch not in context.expected_archs:
            yield RULE.build_finding(
                f"{file.path} is for {file.arch}, which --expect-arch does not list.",
                cause=f"a file is for {file.arch}, which is not expected",
            )


RULE = Rule(
    id="unexpected-architecture",
    severity=Severity.ERROR,
    remedy=Remedy.REVIEW,
    summary="A KDB is for an architecture that --expect-arch does not list",
    explanation=(
        "A file left over from another build makes a package hundreds of megabytes larger, and "
        "serves a device that the release does not claim to support."
    ),
    advice="Take the file out of the package, or add its architecture to `--expect-arch`.",
    check_package=check_package,
)
