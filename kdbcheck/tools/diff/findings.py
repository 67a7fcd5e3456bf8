"""The changes between two contracts, each with its finding."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from kdbcheck.check.changes.contracts import ContractDiff
from kdbcheck.check.changes.model import Change, ChangeKind, CheckedChange
from kdbcheck.check.rules import (
    arguments_changed,
    arguments_reordered,
    change_undecided,
    invoker_disagrees_with_kernel,
    kernel_added,
    kernel_source_changed,
    rows_orphaned,
    workgroup_too_large,
)
from kdbcheck.check.rules.change_messages import build_breaking_change_finding, build_change_finding
from kdbcheck.model.results.finding import Finding
from kdbcheck.tools.diff.disagreements import find_new_disagreements

_FINDING_FACTORIES = {
    ChangeKind.UNDECIDED: change_undecided.report_change,
    ChangeKind.CODE: kernel_source_changed.report_change,
    ChangeKind.OPTIONS: rows_orphaned.report_change,
}
_RULE_BY_KIND = {
    ChangeKind.WORKGROUP: workgroup_too_large.RULE,
    ChangeKind.MISMATCH: invoker_disagrees_with_kernel.RULE,
}


def check_changes(changes: Iterable[Change]) -> list[CheckedChange]:
    return [CheckedChange(change, make_change_finding(change)) for change in changes]


def check_diff(diff: ContractDiff) -> list[CheckedChange]:
    """Find the effects of `diff` on existing rows, and the defects that it adds to the source."""
    checked = check_changes(diff.list_changes())
    reported = {
        _get_launch_key(change)
        for change, finding, _ in checked
        if finding and not change.needs_rebuild
    }
    mismatches = [
        item
        for item in find_new_disagreements(diff)
        if _get_launch_key(item.change) not in reported
    ]
    explained = {_get_launch_key(item.change) for item in mismatches}
    kept = (
        item for item in checked if item.finding or _get_launch_key(item.change) not in explained
    )
    return [*kept, *mismatches]


def remove_implied_changes(checked: Sequence[CheckedChange]) -> list[CheckedChange]:
    """Remove the code change of each file for which an error is more specific."""
    broken_files = {item.change.kernel_file for item in checked if item.change.breaking}
    return [
        item
        for item in checked
        if item.rows
        or item.change.kind is not ChangeKind.CODE
        or item.change.kernel_file not in broken_files
    ]


def make_change_finding(change: Change) -> Finding | None:
    """Return the finding that reports a change, or None if it needs no action."""
    if change.kind in _FINDING_FACTORIES:
        finding = _FINDING_FACTORIES[change.kind](change)
    elif change.kind in _RULE_BY_KIND:
        message = f"For `{change.kernel}`, {change.reason}."
        finding = build_change_finding(_RULE_BY_KIND[change.kind], change, message, change.reason)
    elif change.kind is ChangeKind.ADDED and change.needs_rebuild:
        finding = kernel_added.report_change(change)
    elif change.breaking:
        module = arguments_reordered if change.kind is ChangeKind.REORDERED else arguments_changed
        finding = build_breaking_change_finding(module.RULE, change)
    else:
        return None
    return replace(finding, row=change.new_row)


def _get_launch_key(change: Change) -> tuple[str, str]:
    return change.kernel_file, change.kernel
