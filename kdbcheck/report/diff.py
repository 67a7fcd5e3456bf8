"""Report the changes between two versions: a dedicated JSON schema, or a `Report` otherwise."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from kdbcheck.check.changes.model import Change, ChangeKind, CheckedChange, ShippedRow, Side
from kdbcheck.model.json import serialize_location, serialize_signature
from kdbcheck.model.results.finding import Finding, Remedy
from kdbcheck.model.results.scan import FileResult, ScanResult
from kdbcheck.model.results.status import Policy
from kdbcheck.report.destination import Destination
from kdbcheck.report.family import get_kernel_family
from kdbcheck.report.formats.json import serialize_finding
from kdbcheck.report.model import ListedChange, Report
from kdbcheck.report.render import write_report
from kdbcheck.support.grouping import group_by
from kdbcheck.support.json_stream import encode_unclosed_object, stream_array
from kdbcheck.support.text_format import format_count, format_truncated_list
from kdbcheck.support.version import __version__

SCHEMA = 1

# The JSON field `change` keeps its released values, and `rule` distinguishes these kinds.
_KINDS_REPORTED_AS_CHANGED = (
    ChangeKind.WORKGROUP,
    ChangeKind.CODE,
    ChangeKind.OPTIONS,
    ChangeKind.MISMATCH,
)
_HARMLESS = "changed harmlessly"
_VERBS = {
    ChangeKind.ADDED: "added",
    ChangeKind.REMOVED: "removed",
    ChangeKind.ROW_ADDED: "added",
    ChangeKind.ROW_REMOVED: "removed",
    ChangeKind.ROW_REBUILT: "rebuilt",
}
_ROW_KINDS = (ChangeKind.ROW_ADDED, ChangeKind.ROW_REMOVED, ChangeKind.ROW_REBUILT)
_MAX_FAMILIES = 6


def write_diff(
    sides: tuple[str, str],
    checked: Sequence[CheckedChange],
    policy: Policy,
    destination: Destination,
    *,
    kdbs: Sequence[str] = (),
    notes: Sequence[str] = (),
    accept_findings: tuple[Finding, ...] = (),
) -> None:
    """Write the changes. A finding that touches rows of `kdbs` is reported at each of them."""
    findings = tuple(entry.finding for entry in checked if entry.finding and not entry.rows)
    file = FileResult(
        _format_title(sides), findings=findings, notes=(*notes, *_iter_notes(checked))
    )
    files = (file, *(_build_kdb_result(kdb, checked) for kdb in kdbs))
    result = ScanResult(files, accept_findings)
    report = Report(
        result,
        policy,
        "diff",
        headline=_format_summary_line(checked),
        sides=("before", "after"),
        changes=tuple(map(_to_listed_change, checked)),
    )
    if destination.format != "json":
        write_report(report, destination)
        return
    header = {
        "schema": SCHEMA,
        "version": __version__,
        "exit_status": report.status.value,
        "old": sides[0],
        "new": sides[1],
        "kdbs": kdbs,
        "notes": notes,
        "findings": [*map(serialize_finding, accept_findings)],
    }
    with destination.open() as stream:
        stream.write(encode_unclosed_object(header) + ',\n "changes": ')
        stream.writelines(
            stream_array((json.dumps(_to_json(*entry)) for entry in checked), indent=2)
        )
        stream.write("}\n")


def _format_title(sides: tuple[str, str]) -> str:
    """Format `sides` as a git range, unless their own dots or spaces would make it ambiguous."""
    is_unambiguous = all(side == side.strip(".") and " " not in side for side in sides)
    return (".." if is_unambiguous else " to ").join(sides)


def _to_listed_change(checked: CheckedChange) -> ListedChange:
    change, finding, _ = checked
    verb = _describe_action(checked)
    if change.kind is ChangeKind.UNDECIDED:
        verb = "undecided"
    elif finding:
        verb = "breaking" if change.breaking else _VERBS.get(change.kind, "changed")
    return ListedChange(verb, change.kernel_file, change.kernel, change.options or "", finding)


def _build_kdb_result(kdb: str, checked: Sequence[CheckedChange]) -> FileResult:
    findings = tuple(
        replace(finding, row=row.id)
        for _, finding, rows in checked
        for row in rows or ()
        if finding and row.kdb == kdb
    )
    touched = (
        format_count(len({finding.row for finding in findings}), "row") if findings else "no row"
    )
    return FileResult(kdb, findings=findings, notes=(f"The change touches {touched}",))


def _to_json(
    change: Change, finding: Finding | None, rows: Sequence[ShippedRow] | None
) -> dict[str, Any]:
    finding_json = (
        serialize_finding(replace(finding, cached=None, expected=None)) if finding else {}
    )
    return {
        "kernel_file": change.kernel_file,
        "kernel": change.kernel,
        "change": (
            ChangeKind.CHANGED if change.kind in _KINDS_REPORTED_AS_CHANGED else change.kind
        ).value,
        "breaking": change.breaking,
        "side": change.side and change.side.value,
        "options_changed": change.options_changed,
        **{key: finding_json.get(key) for key in ("rule", "severity", "message", "accepted")},
        "remedy": None
        if finding is None or finding.remedy is Remedy.NONE
        else finding.remedy.value,
        "source": change.source and serialize_location(change.source),
        "solvers": change.solvers,
        "old_row": change.old_row,
        "new_row": change.new_row,
        "options": change.options,
        "rows": None if rows is None else [row._asdict() for row in rows],
        "before": change.before and serialize_signature(change.before),
        "after": change.after and serialize_signature(change.after),
    }


def _format_summary_line(checked: Sequence[CheckedChange]) -> str:
    changes = [entry.change for entry in checked]
    if not changes:
        return "No changes to kernels or their launches"
    breaking = [change for change in changes if change.breaking]
    parts = [
        f"{_describe_extent(breaking)} with a breaking change" if breaking else "No breaking change"
    ]
    if undecided := sum(change.kind is ChangeKind.UNDECIDED for change in changes):
        parts.append(f"{format_count(undecided, 'change')} undecided")
    return ", ".join(parts)


def _iter_notes(checked: Sequence[CheckedChange]) -> Iterator[str]:
    """Yield one line for each kind of change that has no finding."""
    harmless = (entry for entry in checked if entry.finding is None)
    by_kind = group_by(
        harmless, lambda entry: (_get_subject_noun(entry.change), _describe_action(entry))
    )
    for (noun, verb), entries in sorted(by_kind.items()):
        changes = [entry.change for entry in entries]
        by_family = group_by(changes, lambda change: get_kernel_family(change.kernel_file))
        kernels = sorted({c.kernel if noun == "kernel" else c.kernel_file for c in changes})
        if len(kernels) <= 3 and noun != "row":
            subjects = ", ".join(kernels)
        else:
            largest = sorted(
                by_family.items(), key=lambda item: (-_count_subjects(item[1]), item[0])
            )
            subjects = format_truncated_list(
                [f"{family} ({_count_subjects(members):,})" for family, members in largest],
                _MAX_FAMILIES,
            )
        yield f"{_describe_extent(changes)} {verb}: {subjects}"


def _describe_action(checked: CheckedChange) -> str:
    change = checked.change
    if change.needs_rebuild and change.options_changed and checked.rows is None:
        return "changed under a new key"
    if change.needs_rebuild:
        return "changed, with no row that this touches"
    if change.kind is ChangeKind.ADDED and change.side is Side.HOST:
        return "launched in one more way"
    return _VERBS.get(change.kind, _HARMLESS)


def _get_subject_noun(change: Change) -> str:
    if change.kind in _ROW_KINDS:
        return "row"
    is_file_level = change.kernel == "*" and change.kind in (ChangeKind.ADDED, ChangeKind.REMOVED)
    is_file_level = is_file_level or change.kind in (ChangeKind.CODE, ChangeKind.OPTIONS)
    return "kernel file" if is_file_level else "kernel"


def _describe_extent(changes: Sequence[Change]) -> str:
    by_noun = sorted(group_by(changes, _get_subject_noun).items())
    return " and ".join(format_count(_count_subjects(group), noun) for noun, group in by_noun)


def _count_subjects(changes: Sequence[Change]) -> int:
    if changes[0].kind in _ROW_KINDS:
        return len(changes)
    return len({(change.kernel_file, change.kernel) for change in changes})
