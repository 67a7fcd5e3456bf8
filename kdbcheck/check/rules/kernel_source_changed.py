"""Report a row whose kernel source was edited after it was built."""

from kdbcheck.check.changes.model import Change
from kdbcheck.check.changes.versions import have_same_code
from kdbcheck.check.rules.change_messages import build_change_finding
from kdbcheck.check.rules.contexts import RowContext
from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.location import Location
from kdbcheck.model.results.finding import Finding, Remedy, Severity


def report_change(change: Change) -> Finding:
    message = (
        f"The code of {change.kernel_file}, or of a file that it includes, changed under the same "
        "key. Rows that were built before go on running the old code."
    )
    return build_change_finding(RULE, change, message)


def check_row(context: RowContext) -> tuple[Finding, ...]:
    diff = context.scan.since_built
    if diff is None:
        return ()
    before, after = diff.get_file_sources(context.kernel_file)
    if after is None or have_same_code(before, after):
        return ()
    if before is None:
        cause = "the kernel file is not in the revision that is said to have built the row"
    elif before.digest and after.digest:
        cause = "the kernel's source, or a file that it includes, changed after the row was built"
    else:
        cause = "the kernel's source cannot be read in both revisions"
    message = f"The row may not be what a build would give today: {cause}."
    return (RULE.build_finding(message, cause=cause, source=Location(after.path, 1)),)


RULE = Rule(
    id="kernel-source-changed",
    severity=Severity.WARNING,
    remedy=Remedy.REVIEW,
    summary="A kernel's code changed after its rows were built",
    explanation=(
        "A row's key does not depend on the kernel's text, so a fix to a kernel never reaches "
        "those who have it cached. `kdbcheck diff` and `scan --built-from` compare each kernel "
        "file, with every file that it may include, between two sources. Comments, spacing and "
        "the names of parameters do not count. Any other edit does, though it may leave the "
        "machine code as it was, which is why this is a warning.\n\n"
        "With `diff --kdb` it is an error where rows of the file ship, and passes where none does."
    ),
    advice=(
        "If the edit alters what the kernel computes, regenerate this file's rows or give it a "
        "new key. If it does not, nothing needs doing; an accept list lets it through a gate."
    ),
    needs_built_from=True,
    check_row=check_row,
)
