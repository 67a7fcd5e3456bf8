"""Report a new kernel name requested from a file whose old rows still load. `diff` detects it."""

from dataclasses import replace

from kdbcheck.check.changes.model import Change
from kdbcheck.check.rules.change_messages import REBUILD_OLD_ROWS_ADVICE, build_change_finding
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity


def report_change(change: Change) -> Finding:
    name = f"`{change.kernel}` is a new name in {change.kernel_file}"
    if change.breaking:
        message = f"{name}. Rows that were built before are still found, and do not hold it."
        return build_change_finding(RULE, change, message)
    message = f"{name}. Rows that were built before may be asked for it, and do not hold it."
    finding = build_change_finding(RULE, change, message, "old rows may be asked for a new name")
    return replace(finding, severity=Severity.WARNING, remedy=Remedy.REVIEW)


RULE = Rule(
    id="kernel-added",
    severity=Severity.ERROR,
    remedy=Remedy.REGENERATE,
    summary="The host asks a file that may be cached for a new or renamed kernel",
    explanation=(
        "Rows are found by file and options alone. An old row still loads, asking it for the new "
        "name fails, and MIOpen does not fall back to compiling. `kdbcheck diff` reports it "
        "between two sources, and `scan` reports such a row as `missing-kernel`.\n\n"
        "It is a warning when the launch may never meet an old row: its options may be new, or "
        "its name is computed and may always be an old one."
    ),
    advice=REBUILD_OLD_ROWS_ADVICE,
)
