"""Report the findings of a source alone, without a KDB."""

from dataclasses import replace

from kdbcheck.check.matching.lint import lint_launches
from kdbcheck.check.rules.registry import load_rules
from kdbcheck.model.contract.lookup import LaunchIndex
from kdbcheck.model.contract.model import Contract
from kdbcheck.model.results.finding import Finding, Severity
from kdbcheck.support.patterns import is_match_either_way


def lint_contract(contract: Contract, kernel: str | None = None) -> tuple[Finding, ...]:
    """Check launches against kernel sources.

    All findings are warnings, since there is no row to show that a launch is ever executed.
    """
    checks = [rule.check_launches for rule in load_rules() if rule.check_launches]
    findings = (
        replace(finding, severity=Severity.WARNING, kernel_file=kernel_file)
        for kernel_file, result in lint_launches(LaunchIndex(contract))
        for check in checks
        for finding in check(result)
        if kernel is None or is_match_either_way(finding.kernel or "*", kernel)
    )
    return tuple(
        sorted(
            findings,
            key=lambda finding: (
                finding.source,
                finding.kernel_file,
                finding.kernel,
                finding.message,
            ),
        )
    )
