"""Report rows that a change of compile options leaves unused."""

from kdbcheck.check.changes.model import Change
from kdbcheck.check.changes.orphans import find_row_orphaning_change
from kdbcheck.check.rules.change_messages import build_change_finding
from kdbcheck.check.rules.contexts import RowContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.kdb.store.keys import parse_options
from kdbcheck.model.results.finding import Finding, Remedy, Severity


def report_change(change: Change) -> Finding:
    message = (
        f"Rows that were built before are no longer looked up: {change.reason}. "
        "MIOpen compiles their kernels at run time instead."
    )
    return build_change_finding(RULE, change, message, change.reason)


def check_row(context: RowContext) -> tuple[Finding, ...]:
    diff, file = context.scan.since_built, context.kernel_file
    if diff is None or not diff.differs(file):
        return ()
    defines = parse_options(context.options).defines
    old, new = diff.old.find_file_launches(file), diff.new.find_file_launches(file)
    change = find_row_orphaning_change(file, context.options, defines, old, new)
    return (report_change(change),) if change else ()


RULE = Rule(
    id="rows-orphaned",
    severity=Severity.WARNING,
    remedy=Remedy.REVIEW,
    summary="Compile options change, so that old rows are no longer looked up",
    explanation=(
        "Keys are compared as exact text. Once a launch gains, loses or changes a word, its old "
        "rows are dead weight: nothing misbehaves, but each user waits for a compilation that "
        "the KDB was meant to spare them.\n\n"
        "`kdbcheck diff` and `scan --built-from` report it. With `diff --kdb` it is an error "
        "where such rows ship, and passes where none does."
    ),
    advice="Regenerate these rows under the new options before the next release.",
    needs_built_from=True,
    check_row=check_row,
)
