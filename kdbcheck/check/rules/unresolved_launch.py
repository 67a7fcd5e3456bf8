"""Report a launch site whose kernel file is unknown."""

from collections.abc import Iterator

from kdbcheck.check.rules.contexts import FileContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity


def check_sites(context: FileContext) -> Iterator[Finding]:
    sites = {site.source: site for site in context.scan.host.index.unknown_file_sites}
    for source, site in sites.items():
        yield RULE.build_finding(
            f"The kernel file of this launch is unknown: {site.reason}. Its arguments were not "
            "checked, so rows were compared with their kernel source.",
            cause=site.reason,
            kernel=site.kernel,
            source=source,
            solvers=site.solvers,
        )


RULE = Rule(
    id="unresolved-launch",
    severity=Severity.WARNING,
    remedy=Remedy.REVIEW,
    summary="The kernel file of a launch is unknown",
    explanation=(
        "The host reader could not derive which kernel file this launch loads, so it may load "
        "any row. A row whose kernels have the names, arguments and workgroup limits that its "
        "source defines is not affected: MIOpen would compile the same interface. Any other row "
        "is stale or undecided, with its own finding.\n\n"
        "What remains unchecked is the launch itself. If it passes the wrong arguments, it fails "
        "with or without a KDB."
    ),
    advice=(
        "Run the operation with `kdbcheck dry-run` to check the launch itself, or record the "
        "site in an accept list."
    ),
    check_file=check_sites,
)
