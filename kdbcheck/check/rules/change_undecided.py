"""Report a change between two versions that could not be compared."""

from collections.abc import Iterable

from kdbcheck.check.changes.model import Change
from kdbcheck.check.rules.change_messages import build_change_finding
from kdbcheck.check.rules.contexts import RowContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict


def report_change(change: Change) -> Finding:
    message = f"Whether this change breaks cached kernels cannot be decided: {change.reason}."
    return build_change_finding(RULE, change, message, change.reason)


def check_row(context: RowContext) -> Iterable[Finding]:
    diff = context.scan.since_built
    # A launch that the host's own source leaves unresolved has the rule `undecided`.
    if diff is None or context.scan.host.index.find_file_launches(context.kernel_file).unresolved:
        return ()
    return map(report_change, diff.list_undecided_changes(context.kernel_file))


RULE = Rule(
    id="change-undecided",
    severity=Severity.UNDECIDED,
    remedy=Remedy.REVIEW,
    verdict=Verdict.UNDECIDED,
    summary="Something changed that could not be compared",
    explanation=(
        "Between two sources: a launch that is not resolved has changed, appeared or gone. One "
        "that is the same in both is not reported, nor is one whose kernel file exists in only "
        "one of them. A launch whose kernel file is unknown counts only if it is new, if its own "
        "function changed, or if a kernel's name or signature changed. Or a change can be "
        "read in two ways, such as a single name that moves in "
        "both host and kernel, or other arguments under options that changed but are partly "
        "unknown. Between two KDBs: a row cannot be read or does not list its "
        "kernels' arguments, or one key has rows that differ.\n\n"
        "With no breaking change beside it, the exit status is 3."
    ),
    advice=(
        "For a launch, read its change: if the kernel's arguments changed, regenerate its rows or "
        "rename its file. For a row, `kdbcheck show` says what it holds. "
        "`--allow-undecided` turns status 3 into 0."
    ),
    needs_built_from=True,
    check_row=check_row,
)
