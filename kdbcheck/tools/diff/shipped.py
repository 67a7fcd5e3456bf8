"""`diff --kdb`: find the rows that each change affects, and adjust its finding accordingly."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kdbcheck.check.changes.contracts import ContractDiff
from kdbcheck.check.changes.model import Change, ChangeKind, CheckedChange, ShippedRow
from kdbcheck.check.changes.orphans import build_key_format_change
from kdbcheck.check.host.model import Host
from kdbcheck.check.rules import (
    arguments_changed,
    arguments_reordered,
    change_undecided,
    kernel_added,
    kernel_source_changed,
    rows_orphaned,
)
from kdbcheck.check.rules.contexts import BinaryContext, RowContext, ScanContext
from kdbcheck.check.scan.row_checker import RowChecker
from kdbcheck.kdb.decode.reading import read_kdb
from kdbcheck.kdb.decode.row import DecodedRow
from kdbcheck.kdb.store.keys import parse_options, split_object_name
from kdbcheck.model.contract.options import can_produce_defines
from kdbcheck.model.kdb_name import parse_kdb_name
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.patterns import PatternTable, is_match_either_way, is_pattern_match
from kdbcheck.tools.diff.disagreements import make_mismatch_change
from kdbcheck.tools.diff.findings import make_change_finding

# These rules assume that a row was built from OLD. The other rules check its binary.
_SOURCE_COMPARISON_RULES = {
    module.RULE.id
    for module in (
        arguments_changed,
        arguments_reordered,
        change_undecided,
        kernel_source_changed,
        rows_orphaned,
    )
}
_UNREADABLE = "a row of a changed kernel file cannot be read"


def attach_shipped_rows(
    checked: Sequence[CheckedChange],
    diff: ContractDiff,
    kdbs: Sequence[Path],
    cache: Cache,
) -> list[CheckedChange]:
    """Attach the affected rows of `kdbs` to each finding, and escalate or drop it accordingly."""
    rows: dict[CheckedChange, list[ShippedRow]] = defaultdict(list)
    for path in kdbs:
        finder = _RowChangeMatcher(checked, diff, path)
        is_empty = True
        with contextlib.closing(read_kdb(path, cache=cache)) as stream:
            for row in stream:
                is_empty = False
                for item in finder.find_affecting_changes(row):
                    rows[item].append(ShippedRow(str(path), row.id))
        if is_empty:
            raise KdbcheckError(f"{path} has no rows", "Give --kdb a KDB that holds kernels")
    # Orphans are detected per row, which is more precise than comparing the options.
    changes = (item for item in checked if item.change.kind is not ChangeKind.OPTIONS)
    return [
        _adjust_severity(item, tuple(rows.get(item, ())))
        for item in dict.fromkeys([*changes, *rows])
    ]


def _adjust_severity(checked: CheckedChange, rows: tuple[ShippedRow, ...]) -> CheckedChange:
    change, finding, _ = checked
    if finding is None or not change.needs_rebuild:
        return CheckedChange(change, finding, rows)
    if not rows:
        kind = ChangeKind.CHANGED if change.kind is ChangeKind.UNDECIDED else change.kind
        return CheckedChange(replace(change, kind=kind, breaking=False), None, rows)
    if change.kind in (ChangeKind.CODE, ChangeKind.OPTIONS):
        finding = replace(finding, severity=Severity.ERROR, remedy=Remedy.REGENERATE)
        return CheckedChange(change.as_breaking(), finding, rows)
    return CheckedChange(change, finding, rows)


class _RowChangeMatcher:
    """Scans the rows of one KDB against both versions, to find the changes that affect each row."""

    def __init__(self, checked: Sequence[CheckedChange], diff: ContractDiff, path: Path) -> None:
        self._diff = diff
        self._keys_differ = diff.old.contract.key_rules != diff.new.contract.key_rules
        self._changes_by_file = PatternTable(
            (item.change.kernel_file, item) for item in checked if item.finding
        )
        old, new = (
            Host(contract, embedded=contract if contract.kernels_only else None)
            for contract in (diff.old.contract, diff.new.contract)
        )
        name = parse_kdb_name(path.name)
        self._old_checker = RowChecker(ScanContext(str(path), name, old))
        self._new_checker = RowChecker(ScanContext(str(path), name, new, built_from=old))

    def find_affecting_changes(self, row: DecodedRow) -> list[CheckedChange]:
        file = split_object_name(row.kernel_name)[0]
        changes = self._changes_by_file.find_items(file)
        if not (changes or self._keys_differ or self._diff.differs(file)):
            return []
        (_, old_findings), (context, new_findings) = (
            self._old_checker.check_row(row),
            self._new_checker.check_row(row),
        )
        old_verdict, new_verdict = (
            self._new_checker.decide_verdict(findings)[0]
            for findings in (old_findings, new_findings)
        )
        if orphaned := [
            finding for finding in new_findings if finding.rule == rows_orphaned.RULE.id
        ]:
            return [] if old_verdict is Verdict.UNUSED else [_make_orphan_change(file, orphaned[0])]
        if new_verdict is Verdict.UNUSED:
            file_exists = self._diff.get_file_sources(file)[1] is not None
            return (
                [_make_checked_change(build_key_format_change(file))]
                if file_exists and old_verdict is not Verdict.UNUSED
                else []
            )
        if new_verdict is Verdict.UNREADABLE:
            unreadable = Change(file, "*", ChangeKind.CHANGED).as_undecided(_UNREADABLE)
            return [_make_checked_change(unreadable)] if changes else []
        old_errors, new_errors = (
            self._select_stale_findings(old_findings),
            self._select_stale_findings(new_findings),
        )
        if not new_errors and any(finding.remedy is Remedy.REGENERATE for finding in old_errors):
            return []  # Its binary shows that it was built from NEW.
        affecting = list(self._filter_affecting_changes(changes, context, new_findings))
        if any(item.change.breaking for item in affecting):
            return [item for item in affecting if item.change.kind is not ChangeKind.CODE]
        # The row may be older than OLD, and fail in a way that the two sources do not show.
        old_keys = {(finding.rule, finding.kernel) for finding in old_errors}
        introduced = (
            replace(f, kernel_file=file) for f in new_errors if (f.rule, f.kernel) not in old_keys
        )
        return [
            *affecting,
            *(CheckedChange(make_mismatch_change(finding), finding) for finding in introduced),
        ]

    def _select_stale_findings(self, findings: Sequence[Finding]) -> list[Finding]:
        binary_findings = (
            finding for finding in findings if finding.rule not in _SOURCE_COMPARISON_RULES
        )
        return [
            finding
            for finding in binary_findings
            if self._new_checker.get_verdict(finding) is Verdict.STALE
        ]

    def _filter_affecting_changes(
        self, changes: Sequence[CheckedChange], row: RowContext, findings: Sequence[Finding]
    ) -> Iterator[CheckedChange]:
        kernels = row.content.kernels if isinstance(row.content, BinaryContext) else None
        for checked in changes:
            change = checked.change
            if change.kind in (ChangeKind.CODE, ChangeKind.UNDECIDED):
                yield checked
            elif change.kind is ChangeKind.OPTIONS or not self._may_launch_kernel(change, row):
                continue
            elif kernels is None:
                yield checked
            elif checked.finding and checked.finding.rule == kernel_added.RULE.id:
                if not any(is_pattern_match(change.kernel, kernel.name) for kernel in kernels):
                    yield (
                        _make_checked_change(change.as_breaking())
                        if self._is_certainly_launched(change, row)
                        else checked
                    )
            elif any(_is_finding_for_change(finding, change) for finding in findings):
                yield checked

    def _may_launch_kernel(self, change: Change, row: RowContext) -> bool:
        """Return whether the key of `row` may be for the changed kernel, not just its siblings."""
        defines = parse_options(row.options).defines
        launches = self._diff.new.find_file_launches(row.kernel_file).launches
        matching = [launch for launch in launches if can_produce_defines(launch.options, defines)]
        return not matching or any(
            is_match_either_way(launch.kernel, change.kernel) for launch in matching
        )

    def _is_certainly_launched(self, change: Change, row: RowContext) -> bool:
        """Return whether a launch with the key of `row` certainly requests exactly this kernel."""
        defines = parse_options(row.options).defines
        return any(
            launch.kernel == change.kernel
            and launch.options.complete
            and not launch.doubt
            and can_produce_defines(launch.options, defines)
            for launch in self._diff.new.find_file_launches(row.kernel_file).launches
        )


def _is_finding_for_change(finding: Finding, change: Change) -> bool:
    is_as_severe = finding.severity is not Severity.WARNING or not change.breaking
    return (
        is_as_severe
        and finding.kernel is not None
        and is_pattern_match(change.kernel, finding.kernel)
    )


def _make_orphan_change(kernel_file: str, finding: Finding) -> CheckedChange:
    change = replace(
        build_key_format_change(kernel_file), reason=finding.cause, source=finding.source
    )
    return _make_checked_change(replace(change, solvers=finding.solvers))


def _make_checked_change(change: Change) -> CheckedChange:
    return CheckedChange(change, make_change_finding(change))
