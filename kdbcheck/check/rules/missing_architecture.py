"""Report an expected architecture that has no KDB."""

from collections.abc import Iterator

from kdbcheck.check.rules.contexts import PackageContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity


def check_package(context: PackageContext) -> Iterator[Finding]:
    present = {file.arch for file in context.files}
    for arch in context.expected_archs or ():
        if arch not in present:
            yield RULE.build_finding(
                f"--expect-arch lists {arch}, but no scanned file is for it.",
                cause=f"no file is for {arch}",
            )


RULE = Rule(
    id="missing-architecture",
    severity=Severity.ERROR,
    remedy=Remedy.REVIEW,
    summary="An architecture in --expect-arch has no KDB",
    explanation=(
        "MIOpen says nothing, at its default log level, when a device has no system KDB. It "
        "compiles every kernel on first use. A file counts for the architecture in its name or, "
        "if its name has none, for that of most of its rows."
    ),
    advice="Add the file to the package, or take the architecture out of `--expect-arch`.",
    check_package=check_package,
)
