"""The launches that disagree with their kernel's source after a change, and did not before."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from kdbcheck.check.changes.contracts import ContractDiff
from kdbcheck.check.changes.model import Change, ChangeKind, CheckedChange
from kdbcheck.check.matching.lint import lint_launches
from kdbcheck.check.rules.registry import load_rules
from kdbcheck.model.contract.lookup import LaunchIndex
from kdbcheck.model.location import Location
from kdbcheck.model.results.finding import Finding, Severity
from kdbcheck.support.patterns import filter_matching_names


def find_new_disagreements(diff: ContractDiff) -> Iterator[CheckedChange]:
    locations, files = _find_affected_launches(diff)
    new_findings = [
        finding for finding in _lint_launches(diff.new, files) if finding.source in locations
    ]
    old_findings = _lint_launches(diff.old, files) if new_findings else []
    remaining = {(finding.kernel_file, finding.kernel) for finding in new_findings}
    for finding in new_findings:
        # An old finding must be for the same kernel, unless that was renamed or moved to another
        # file.
        key = (finding.kernel_file, finding.kernel)
        candidates = (
            old_finding
            for old_finding in old_findings
            if (old_key := (old_finding.kernel_file, old_finding.kernel)) == key
            or (old_key not in remaining and _may_be_predecessor(old_finding, finding))
        )
        if not any(_is_same_defect(finding, old_finding) for old_finding in candidates):
            yield CheckedChange(make_mismatch_change(finding), finding)


def make_mismatch_change(finding: Finding) -> Change:
    """Return the change that represents `finding`, which concerns only the new version."""
    return Change(
        finding.kernel_file or "*",
        finding.kernel or "*",
        ChangeKind.UNDECIDED if finding.severity is Severity.UNDECIDED else ChangeKind.MISMATCH,
        breaking=finding.severity is Severity.ERROR,
        before=finding.cached,
        after=finding.expected,
        source=finding.source,
        solvers=finding.solvers,
    )


def _find_affected_launches(diff: ContractDiff) -> tuple[set[Location], set[str]]:
    """Return the locations that launch from a changed file, and every file that they name."""
    contract = diff.new.contract
    sites = {diff.new.find_file_launches(name) for name in diff.touched}
    locations = {launch.source for site in sites for launch in site.launches}
    patterns = {launch.kernel_file for launch in contract.launches if launch.source in locations}
    matching_files = (
        filter_matching_names(pattern, contract.kernel_files or ()) for pattern in patterns
    )
    return locations, set(diff.touched).union(*matching_files)


def _lint_launches(index: LaunchIndex, kernel_files: Collection[str]) -> list[Finding]:
    checks = [rule.check_launches for rule in load_rules() if rule.check_launches]
    return [
        replace(finding, kernel_file=kernel_file)
        for kernel_file, result in (lint_launches(index, kernel_files) if kernel_files else ())
        for check in checks
        for finding in check(result)
    ]


def _may_be_predecessor(before: Finding, now: Finding) -> bool:
    """Return whether the findings share a kernel file, a kernel name or a host file."""
    host_paths = {finding.source and finding.source.path for finding in (before, now)}
    return (
        before.kernel_file == now.kernel_file or before.kernel == now.kernel or len(host_paths) == 1
    )


def _is_same_defect(new_finding: Finding, old_finding: Finding) -> bool:
    """Return whether two findings report one defect, despite other changed or renamed arguments."""
    kernel_layout, launch_layout = _get_layouts(new_finding)
    has_same_bytes = (
        kernel_layout != launch_layout
        and None not in (kernel_layout, launch_layout)
        and _get_layouts(old_finding) == [kernel_layout, launch_layout]
    )
    return new_finding.rule == old_finding.rule and (
        new_finding.cause == old_finding.cause or has_same_bytes
    )


def _get_layouts(finding: Finding) -> list[object]:
    return [signature and signature.layout for signature in (finding.cached, finding.expected)]
